"""Run a script as python does, with workers and processes that give what fork gives."""

import argparse
import contextlib
import importlib
import sys

from .._workers.installation import METHODS, install
from .restarting import restart_with_known_seed
from .script import Script, without_our_frames


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--method",
        choices=METHODS,
        help="spawn or forkserver; by default Linux really forks, and other systems spawn",
    )
    Script.add_arguments(parser, "[--method METHOD]")


def execute(options: argparse.Namespace) -> int:
    script = Script.from_options(options)
    if options.is_own_process:
        restart_with_known_seed()
    install(options.method)
    # multiprocessing notes the working directory at import, for workers to find the script by.
    importlib.import_module("multiprocessing")
    try:
        try:
            run = script.prepare()
        except OSError as error:
            options.parser.exit(2, f"error: cannot run {script.name}: {error}\n")
        run()
    except BaseException as error:
        # Python reports the error and chooses the exit status. The hook only hides our frames.
        hook, frames = sys.excepthook, without_our_frames(error.__traceback__)
        sys.excepthook = lambda kind, raised, _: hook(kind, raised.with_traceback(frames), frames)
        raise
    finally:  # Python does this before it waits for the script's processes.
        for stream in filter(None, (sys.stderr, sys.stdout)):
            with contextlib.suppress(Exception):
                stream.flush()
    return 0
