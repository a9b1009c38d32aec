"""A diagnosis from start to end."""

import ast
import dataclasses
import multiprocessing
import pickle
from typing import Any

from ..core.checks import check_number
from ..transport.modules import script_file
from ..transport.unguarded import note_unguarded_code, parse, unguarded_frames
from .cargo import cargo_of
from .report import Finding, Location, Report
from .search import find_culprits
from .trial import run_trial
from .trial_worker import failure


def diagnose(obj: Any, *, timeout: float = 120) -> Report:
    """Everything that stops a DataLoader, a dataset or any object from reaching a spawned worker.

    If it pickles, one fresh process loads it, fetches a batch and sends that back, within
    `timeout` seconds. That process works on copies, so `obj` stays as it was.
    """
    check_number("timeout", timeout, 0)
    unguarded = unguarded_line()
    if unguarded and _mentions_main(unguarded.file):
        unguarded = None  # A script that has a guard may call this outside it, to no harm.
    return examine(obj, timeout, unguarded)


def assert_picklable(obj: Any, *, timeout: float = 120) -> None:
    """Raise `pickle.PicklingError`, with the text of `diagnose(obj)`, if a worker would fail."""
    if not (report := diagnose(obj, timeout=timeout)).ok:
        raise pickle.PicklingError(str(report))


def examine(obj: Any, timeout: float, unguarded: Location | None) -> Report:
    try:
        cargo = cargo_of(obj)
    except Exception as error:
        return Report((failure("sampler", "sampler-failed", "drawing the first indices", error),))
    if cargo.by_value:
        note_unguarded_code()
    findings = [finding for finding, _ in find_culprits(cargo.roots, cargo.by_value)]
    if _will_fork(obj):  # Elsewhere the default context makes them, and makes them right.
        for index, found in enumerate(findings):
            if found.kind == "start-method":
                findings[index] = dataclasses.replace(found, severity="warning")
    if unguarded and not cargo.by_value:
        message = "each worker runs the script again, and would reach this line"
        findings.append(Finding("__main__", "no-guard", message, unguarded))
    process = multiprocessing.current_process()
    can_spawn = not process.daemon and not getattr(process, "_inheriting", False)
    if can_spawn and Report(tuple(findings)).ok:
        failures, reseeded = run_trial(cargo, timeout)
        findings = [found for found in findings if found.path not in reseeded] + failures
    return Report(tuple(sorted(findings, key=lambda found: found.severity)))


def unguarded_line() -> Location | None:
    """The line at the top of the script that is now running, unless a guard protects it."""
    script = script_file()
    frames = (frame for frame in unguarded_frames() if frame.f_globals["__name__"] == "__main__")
    return next((Location(script, frame.f_lineno) for frame in frames if script), None)


def _mentions_main(script: str) -> bool:
    nodes = ast.walk(tree) if (tree := parse(script)) else ()
    return any(getattr(node, "value", None) == "__main__" for node in nodes)


def _will_fork(loader: Any) -> bool:
    if not hasattr(type(loader), "multiprocessing_context"):
        return False
    if context := loader.multiprocessing_context:
        return context.get_start_method() == "fork"
    default = multiprocessing.get_all_start_methods()[0]
    return (multiprocessing.get_start_method(allow_none=True) or default) == "fork"
