"""Find lambdas and other code that workers cannot receive, and repair it. Runs none of it."""

import argparse
import atexit
import errno
import gc
import io
import os
import sys
from typing import TextIO

from .texts import EXIT_STATUS, VERSION

_SWITCHES = {
    "unsafe_fixes": "include fixes that could change behaviour",
    "standalone": "write code that does not import this package",
    "respect_gitignore": "skip what .gitignore lists; on by default",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = EXIT_STATUS
    add = parser.add_argument
    add("paths", nargs="+", metavar="PATH", help="files, notebooks and folders")
    add("--fix", action="store_true", help="rewrite the files")
    add("--diff", action="store_true", help="print what --fix would change, and write nothing")
    for name, about in _SWITCHES.items():
        add(f"--{name.replace('_', '-')}", action=argparse.BooleanOptionalAction, help=about)
    add("--format", choices=("text", "json", "github"), default="text")
    add("--exclude", action="append", default=[], metavar="GLOB", help="skip matching paths")
    add(
        "--sink",
        action="append",
        default=[],
        metavar="NAME",
        help="a class, function, keyword or attribute of yours whose values get pickled",
    )
    add("--version", action="version", version=VERSION)


def execute(options: argparse.Namespace) -> int:
    sys.stdout = sys.stdout or open(os.devnull, "w")  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A Windows code page lacks most letters.
    atexit.register(gc.freeze)  # Freeing the syntax trees one by one would take as long as parsing.
    try:
        status = _run(options)
        sys.stdout.flush()
    except OSError as error:
        # The pipe's reader has gone, as `head` does early. Windows reports that as EINVAL.
        if error.errno not in (errno.EPIPE, errno.EINVAL):
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # For the flush at exit.
        return 1
    return status


def _run(options: argparse.Namespace) -> int:
    from ..codemod.command import run
    from ..codemod.report import printable
    from ..codemod.rules.finding import Options
    from ..codemod.search import Search
    from ..codemod.settings import settings_for

    try:
        settings = settings_for(options.paths[0])
    except ValueError as error:
        print(printable(f"error: {error}"), file=sys.stderr)
        return 2
    switches = {name: getattr(options, name) for name in _SWITCHES}
    settings = settings._replace(**{name: on for name, on in switches.items() if on is not None})
    sinks = frozenset([*settings.sinks, *options.sink])
    is_whole = all(map(os.path.isdir, options.paths))
    report = run(
        options.paths,
        Search(settings, options.exclude),
        Options(settings.unsafe_fixes, settings.standalone, sinks, is_whole),
        options.fix,
        options.diff,
    )
    stream = sys.stderr if options.diff else sys.stdout  # A diff must be fit for `git apply`.
    for line in report.problems():
        print(line, file=sys.stderr)
    if options.format == "text":
        lines = report.as_text(stream.isatty(), _has_colour(stream))
    else:
        lines = report.as_json() if options.format == "json" else report.as_github()
    print(*lines, sep="\n", file=stream)
    return report.exit_status


def _has_colour(stream: TextIO) -> bool:
    if os.environ.get("NO_COLOR"):
        return False
    is_terminal = stream.isatty() and os.environ.get("TERM") != "dumb"
    if is_terminal and sys.platform == "win32":
        os.system("")  # Starting cmd.exe switches escape codes on in the old console.
    return is_terminal or bool(os.environ.get("FORCE_COLOR"))
