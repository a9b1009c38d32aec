"""Find lambdas and other code that workers cannot receive, and repair it. Runs none of it."""

import argparse
import atexit
import errno
import gc
import io
import os
import sys
from typing import TYPE_CHECKING, TextIO

from .texts import EXIT_STATUS, VERSION

if TYPE_CHECKING:
    from ..codemod.settings import Settings

_SWITCHES = {
    "unsafe_fixes": "include fixes that could change behaviour",
    "standalone": "write code that does not import this package",
    "respect_gitignore": "skip what git ignores; on by default",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = EXIT_STATUS
    add = parser.add_argument
    add("paths", nargs="*", metavar="PATH", help="files and folders, or - for stdin; . by default")
    add("--fix", action="store_true", help="rewrite the files")
    add("--diff", action="store_true", help="print what --fix would change, and write nothing")
    for name, about in _SWITCHES.items():
        add(f"--{name.replace('_', '-')}", action=argparse.BooleanOptionalAction, help=about)
    add("--select", action="append", metavar="CODES", help="report only these, as in PKL001,PKL002")
    add(
        "--ignore",
        action="append",
        default=[],
        metavar="CODES",
        help="do not report these; the longer match wins",
    )
    add("--stdin-filename", metavar="PATH", help="read standard input, as this file of the project")
    add("-q", "--quiet", action="store_true", help="print the findings, and no summary")
    add("-e", "--exit-zero", action="store_true", help="exit with 0 even if findings remain")
    add("--format", choices=("text", "json", "github"), default="text", help="text, json or github")
    add(
        "--exclude",
        action="append",
        default=[],
        metavar="GLOB",
        help="skip a path if one of its parts, or several in a row, match; repeatable",
    )
    add(
        "--sink",
        action="append",
        default=[],
        metavar="NAME",
        help="a class, function, keyword or attribute of yours whose values get pickled",
    )
    add("--version", action="version", version=VERSION, help="print the version")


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


def _run(arguments: argparse.Namespace) -> int:
    from ..codemod.command import STDIN, run
    from ..codemod.report import printable
    from ..codemod.rules.finding import Options
    from ..codemod.search import Search

    reads_stdin = bool(arguments.stdin_filename) or STDIN in arguments.paths
    paths = [arguments.stdin_filename or STDIN] if reads_stdin else arguments.paths or ["."]
    try:
        if reads_stdin and (set(arguments.paths) - {STDIN} or os.path.isdir(paths[0])):
            raise ValueError("standard input stands for one file, and takes no other path")
        settings = _settings(arguments, paths[0])
    except ValueError as error:
        print(printable(f"error: {error}"), file=sys.stderr)
        return 2
    sinks, codes = frozenset(settings.sinks), (settings.select, settings.ignore)
    report = run(
        paths,
        Search(settings, arguments.exclude),
        Options(settings.unsafe_fixes, settings.standalone, sinks, *codes),
        arguments.fix,
        arguments.diff,
        sys.stdin.buffer.read() if reads_stdin else None,
    )
    prints_code = arguments.diff or (reads_stdin and arguments.fix)
    stream = sys.stderr if prints_code else sys.stdout
    for line in report.problems():
        print(line, file=sys.stderr)
    if arguments.format == "text":
        lines = [*report.as_text(stream.isatty(), _has_colour(stream))]
    else:
        lines = [*report.as_json()] if arguments.format == "json" else [*report.as_github()]
    if arguments.format != "json" and not arguments.quiet:
        lines += report.summary()
    for line in lines:
        print(line, file=stream)
    return 0 if arguments.exit_zero and not report.errors else report.exit_status


def _settings(arguments: argparse.Namespace, path: str) -> "Settings":
    """The settings that hold for `path`, with the flags on top."""
    from ..codemod.settings import checked_codes, settings_for

    def codes(flags: list[str]) -> list[str]:
        return checked_codes(",".join(flags).replace(",", " ").split())

    settings = settings_for(path)
    if arguments.select:
        settings = settings._replace(select=codes(arguments.select), ignore=[])
    switches = {name: getattr(arguments, name) for name in _SWITCHES}
    return settings._replace(
        sinks=[*settings.sinks, *arguments.sink],
        ignore=[*settings.ignore, *codes(arguments.ignore)],
        **{name: is_on for name, is_on in switches.items() if is_on is not None},
    )


def _has_colour(stream: TextIO) -> bool:
    if os.environ.get("NO_COLOR"):
        return False
    is_terminal = stream.isatty() and os.environ.get("TERM") != "dumb"
    if is_terminal and sys.platform == "win32":
        os.system("")  # Starting cmd.exe switches escape codes on in the old console.
    return is_terminal or bool(os.environ.get("FORCE_COLOR"))
