"""Code that starts workers at its top level, with no guard. A worker must not run it again."""

import ast
import functools
import os
import sys
import threading
import traceback
import warnings
from collections.abc import Iterator
from pathlib import Path
from types import FrameType

from .main_guard import loosely_guarded_lines
from .modules import UNGUARDED, is_library, script_file


def note_unguarded_code() -> None:
    """Add the modules that are running outside any guard to `UNGUARDED`.

    From then on, what they define goes by value, as it would from a notebook.
    """
    UNGUARDED.update(frame.f_globals["__name__"] for frame in unguarded_frames())
    # In a spawned child, the script is named `__mp_main__`.
    is_program = sys.modules["__main__"].__name__ == "__main__"
    script = script_file()
    # A thread may start workers after the script has ended, when none of its frames is left.
    has_ended = is_program and not threading.main_thread().is_alive()
    if has_ended and script and not _guarded_lines(script):
        UNGUARDED.add("__main__")


def unguarded_frames() -> Iterator[FrameType]:
    """The top levels of the script, and of modules being imported, that are outside any guard."""
    frames = {**_stack_of(threading.main_thread()), **_stack_of(threading.current_thread())}
    for frame in filter(_is_users_top_level, frames):
        file = frame.f_globals["__file__"]
        lines = {line for each, line in frames.items() if each.f_globals is frame.f_globals}
        if parse(file) and lines.isdisjoint(_guarded_lines(file)):
            yield frame


def _stack_of(thread: threading.Thread) -> dict[FrameType, int]:
    """The frames of `thread`, each with its current line.

    This module's frames are left out: a frame that held itself would keep its callers' loaders
    alive.
    """
    top = sys._current_frames().get(thread.ident or 0)
    top = top.f_back if top is sys._getframe() else top
    stack = traceback.walk_stack(top) if top else ()
    return {frame: line for frame, line in stack if frame.f_globals is not globals()}


@functools.cache
def parse(file: str) -> ast.Module | None:
    """The syntax tree of a source file, or None if it has none."""
    try:
        with warnings.catch_warnings():  # Python has already shown the warnings about this source.
            warnings.simplefilter("ignore")
            return ast.parse(Path(file).read_bytes())
    # The file is compiled, or was edited since the program started.
    except (OSError, SyntaxError, ValueError):
        return None


@functools.cache
def _guarded_lines(file: str) -> set[int]:
    tree = parse(file)
    return loosely_guarded_lines(tree) if tree else set()


def _is_users_top_level(frame: FrameType) -> bool:
    name, file = frame.f_globals.get("__name__", ""), frame.f_globals.get("__file__")
    if frame.f_code.co_name != "<module>" or not isinstance(file, str) or is_library(name):
        return False
    is_exec = os.path.basename(frame.f_code.co_filename) != os.path.basename(file)
    return not is_exec and getattr(sys.modules.get(name), "__dict__", None) is frame.f_globals
