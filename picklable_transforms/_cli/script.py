"""Running the user's script in this process, as `python` would."""

import argparse
import builtins
import functools
import os
import pkgutil
import sys
from collections.abc import Callable
from importlib.machinery import SourceFileLoader, SourcelessFileLoader
from types import ModuleType, TracebackType
from typing import Any, NamedTuple

from .._compat.cpython import run_module_as_main


class Script(NamedTuple):
    name: str
    arguments: list[str]
    is_module: bool

    @staticmethod
    def add_arguments(parser: argparse.ArgumentParser, own_options: str) -> None:
        parser.usage = f"%(prog)s {own_options} [-m] script [its arguments]"
        parser.add_argument(
            "-m", action="store_true", help="the script is a module, as in python -m"
        )
        # The script and its arguments are one list, or argparse would drop a "--" between them.
        parser.add_argument(
            "command_line",
            metavar="script",
            nargs=argparse.REMAINDER,
            help="our own options go before it, and all that follows is passed to it",
        )

    @classmethod
    def from_options(cls, options: argparse.Namespace) -> "Script":
        given = options.command_line
        command_line = given[1:] if given[:1] == ["--"] else given
        if not command_line:
            options.parser.error("the following arguments are required: script")
        return cls(command_line[0], command_line[1:], options.m)

    def prepare(self) -> Callable[[], object]:
        """Set up `__main__`, argv and sys.path, and return what runs the script.

        Raises OSError or SyntaxError if its file cannot be read.
        """
        main = sys.modules["__main__"] = sys.modules["__mp_main__"] = ModuleType("__main__")
        vars(main)["__builtins__"] = builtins
        sys.argv = ["-m" if self.is_module else self.name, *self.arguments]
        path = os.path.abspath(self.name)
        if self.is_module:
            _set_first_on_path(os.getcwd())
            return functools.partial(run_module_as_main, self.name)
        if pkgutil.get_importer(path):  # A folder or a zip file, with a __main__.py.
            _set_first_on_path(path, always=True)
            return functools.partial(run_module_as_main, "__main__", alter_argv=False)
        loader, code = _load(path)
        vars(main).update(__file__=path, __cached__=None, __loader__=loader)
        _set_first_on_path(os.path.dirname(os.path.realpath(path)))
        return functools.partial(exec, code, vars(main))


def without_our_frames(traceback: TracebackType | None) -> TracebackType | None:
    while traceback and traceback.tb_frame.f_globals.get("__package__") == __package__:
        traceback = traceback.tb_next
    return traceback


def _load(path: str) -> tuple[object, Any]:
    """The script's loader and its code. Unlike an import, this leaves no file in __pycache__."""
    if path.endswith(".pyc"):
        compiled = SourcelessFileLoader("__main__", path)
        return compiled, compiled.get_code("__main__")
    loader = SourceFileLoader("__main__", path)
    return loader, compile(loader.get_data(path), path, "exec", dont_inherit=True)


def _set_first_on_path(folder: str, always: bool = False) -> None:
    """Put `folder` first in sys.path, in place of the one that Python put there for our command.

    Under -P or -I Python puts none there, and then `folder` is added only if `always`.
    """
    if not getattr(sys.flags, "safe_path", sys.flags.isolated):
        sys.path[0] = folder
    elif always:
        sys.path.insert(0, folder)
