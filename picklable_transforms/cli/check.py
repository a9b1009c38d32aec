"""RUN a script until it first iterates a DataLoader, then diagnose its loaders and stop."""

import argparse
import traceback

from .from_lambda import EXIT_STATUS
from .script import Script, without_our_frames


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = EXIT_STATUS
    parser.add_argument("--format", choices=("text", "json"), default="text")
    parser.add_argument(
        "--timeout",
        type=float,
        default=120,
        metavar="SECONDS",
        help="for each loader's trial worker",
    )
    Script.add_arguments(parser, "[--format FORMAT] [--timeout SECONDS]")


def execute(options: argparse.Namespace) -> int:
    """This takes over the process, and ends it."""
    from ..diagnosis.check import Check

    script = Script.from_options(options)
    check = Check(options.timeout, options.format == "json")
    try:
        run = script.prepare()
    except (OSError, SyntaxError, ValueError) as error:
        check.finish([], f"cannot run {script.name}: {error}")
    too_soon = "before it iterated a DataLoader"
    try:
        check.watch_loaders()
        run()
    except SystemExit as error:
        if error.code:
            check.finish([], f"{script.name} exited {too_soon}: {error.code}")
    except Exception as error:
        traceback.print_exception(error.with_traceback(without_our_frames(error.__traceback__)))
        check.finish([], f"{script.name} raised {type(error).__name__} {too_soon}")
    check.diagnose(None)
