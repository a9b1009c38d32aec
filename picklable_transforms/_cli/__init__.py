"""The `picklable-transforms` command. Each file here imports what it needs only when it runs."""

import argparse
from collections.abc import Sequence

from . import check, from_lambda, run
from .texts import VERSION

COMMANDS = {"run": run, "check": check, "from-lambda": from_lambda}


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="picklable-transforms", description="Get datasets to DataLoader workers."
    )
    parser.add_argument("--version", action="version", version=VERSION)
    commands = parser.add_subparsers(required=True, dest="command")
    for name, command in COMMANDS.items():
        about = command.__doc__
        subparser = commands.add_parser(name, help=about, description=about)
        subparser.set_defaults(execute=command.execute, parser=subparser)
        command.add_arguments(subparser)
    parser.set_defaults(is_own_process=arguments is None)
    options = parser.parse_args(arguments)
    return options.execute(options)
