"""Code outside the `__main__` guard, which a worker would run again as it imports its file."""

import functools
import os
import sys
import threading
import traceback
from collections.abc import Iterator
from types import FrameType

from .._workers.program.main_guard import guarded_statements
from .._workers.program.modules import is_library, parse, script_file
from .report import FIXES, Finding, Location
from .search.advice import or_run

_IN_A_MODULE = (
    "Move the code that builds and iterates loaders into a function, and call that under the "
    'script\'s `if __name__ == "__main__":`.'
)


def unguarded_code() -> list[Finding]:
    """A finding for each file whose top level is now running, the innermost first.

    A finding's path is the name of the module. It is reported only if a worker imports that module.
    """
    findings = []
    for frame in _unguarded_frames():
        name, file = frame.f_globals["__name__"], frame.f_globals["__file__"]
        if name != "__main__":
            what, fix = f"imports {name}", _IN_A_MODULE
        elif script_file():
            what, fix = "runs the script", FIXES["no-guard"]
        else:
            continue
        message = f"each worker {what} again, and would reach this line"
        line = Location(file, frame.f_lineno)
        findings.append(Finding(name, "no-guard", message, line, advice=or_run(fix)))
    return findings


def has_a_guard(found: Finding) -> bool:
    """Whether the finding's file has a `__main__` guard anywhere."""
    return bool(found.location and _guarded_lines(found.location.file))


def _unguarded_frames() -> Iterator[FrameType]:
    """The top levels of the script, and of modules being imported, that are outside any guard."""
    frames = {**_stack_of(threading.main_thread()), **_stack_of(threading.current_thread())}
    for frame in filter(_is_users_top_level, frames):
        file = frame.f_globals["__file__"]
        lines = {line for running, line in frames.items() if running.f_globals is frame.f_globals}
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


def _is_users_top_level(frame: FrameType) -> bool:
    name, file = frame.f_globals.get("__name__", ""), frame.f_globals.get("__file__")
    if frame.f_code.co_name != "<module>" or not isinstance(file, str) or is_library(name):
        return False
    is_exec = os.path.basename(frame.f_code.co_filename) != os.path.basename(file)
    return not is_exec and getattr(sys.modules.get(name), "__dict__", None) is frame.f_globals


@functools.cache
def _guarded_lines(file: str) -> set[int]:
    tree = parse(file)
    guarded = guarded_statements(tree) if tree else ()
    return {line for node in guarded for line in range(node.lineno, (node.end_lineno or 0) + 1)}
