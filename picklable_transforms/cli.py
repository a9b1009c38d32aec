"""The `picklable-transforms` command."""

import argparse
import io
import sys
from collections.abc import Sequence

_STATUS = "Exit status: 0 if all is well, 1 if findings remain, 2 on an error."


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A Windows code page lacks most letters.
    return options.run(options)


def _from_lambda(options: argparse.Namespace) -> int:
    from .codemod.command import Run
    from .codemod.findings import Options

    run = Run(
        Options(options.unsafe_fixes, options.standalone, frozenset(options.sink)),
        options.fix,
        options.diff,
    )
    run.process(options.paths, options.exclude)
    return run.report(options.format)


def _check(options: argparse.Namespace) -> int:
    from .diagnosis.check import check_script

    check_script(options.script, options.arguments, options.timeout, options.format == "json")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="picklable-transforms", description="Get datasets to DataLoader workers."
    )
    commands = parser.add_subparsers(required=True, dest="command")

    about = (
        "Find lambdas and other code that workers cannot receive, and repair it. Runs none of it."
    )
    codemod = commands.add_parser("from-lambda", help=about, description=about, epilog=_STATUS)
    codemod.set_defaults(run=_from_lambda)
    add = codemod.add_argument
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

    about = "RUN a script until it first iterates a DataLoader, then diagnose its loaders and stop."
    check = commands.add_parser("check", help=about, description=about, epilog=_STATUS)
    check.set_defaults(run=_check)
    add = check.add_argument
    add("--format", choices=("text", "json"), default="text")
    add(
        "--timeout",
        type=float,
        default=120,
        metavar="SECONDS",
        help="for each loader's trial worker",
    )
    add("script", help="the script to run; our own options go before it")
    add("arguments", nargs=argparse.REMAINDER, help="passed to the script")
    return parser
