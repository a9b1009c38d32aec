"""Find lambdas and other code that workers cannot receive, and repair it. Runs none of it."""

import argparse
import io
import sys

EXIT_STATUS = "Exit status: 0 if all is well, 1 if findings remain, 2 on an error."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = EXIT_STATUS
    add = parser.add_argument
    add("paths", nargs="+", metavar="PATH", help="files and folders")
    add("--fix", action="store_true", help="rewrite the files")
    add("--diff", action="store_true", help="print what --fix would change, and write nothing")
    add("--unsafe-fixes", action="store_true", help="include fixes that could change behaviour")
    add("--standalone", action="store_true", help="write code that does not import this package")
    add("--format", choices=("text", "json", "github"), default="text")
    add("--exclude", action="append", default=[], metavar="GLOB", help="skip matching paths")
    add(
        "--sink",
        action="append",
        default=[],
        metavar="NAME",
        help="a class, function, keyword or attribute of yours whose values get pickled",
    )


def execute(options: argparse.Namespace) -> int:
    from ..codemod.command import Run
    from ..codemod.findings import Options

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A Windows code page lacks most letters.
    run = Run(
        Options(options.unsafe_fixes, options.standalone, frozenset(options.sink)),
        options.fix,
        options.diff,
    )
    run.process(options.paths, options.exclude)
    return run.report(options.format)
