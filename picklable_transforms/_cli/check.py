"""RUN a script until it first iterates a DataLoader, and diagnose its loaders and processes."""

import argparse
import traceback
from typing import NoReturn

from .._diagnosis.script.reporting import Printer
from .._diagnosis.script.stopping import Stopper
from .restarting import restart_with_known_seed
from .script import Script, without_our_frames
from .texts import EXIT_STATUS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = EXIT_STATUS
    parser.add_argument(
        "--format", choices=("text", "json"), default="text", help="text, the default, or json"
    )
    parser.add_argument(
        "--timeout",
        type=float,
        default=120,
        metavar="SECONDS",
        help="how long a worker may take for one step; 120 by default",
    )
    Script.add_arguments(parser, "[--format FORMAT] [--timeout SECONDS]")


def execute(options: argparse.Namespace) -> NoReturn:
    """Run the script in this process, print the report, and end the process."""
    script = Script.from_options(options)
    if options.is_own_process:
        restart_with_known_seed(keeps_variable=False)
    printer = Printer(options.format == "json")
    stopper = Stopper(printer, printer.listen_for_relays(options.timeout), options.timeout)
    try:
        run = script.prepare()
    except (OSError, SyntaxError, ValueError) as error:
        printer.fail(f"cannot run {script.name}: {error}")
    too_soon = "before it iterated a DataLoader"
    try:
        stopper.watch()
        run()
    except SystemExit as error:
        if error.code:
            printer.fail(f"{script.name} exited {too_soon}: {error.code}")
    except Exception as error:
        traceback.print_exception(error.with_traceback(without_our_frames(error.__traceback__)))
        printer.fail(f"{script.name} raised {type(error).__name__} {too_soon}")
    stopper.diagnose_and_exit(None)
