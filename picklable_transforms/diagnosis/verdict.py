"""A diagnosis from start to end: the search names culprits, and a trial gives the verdict."""

import multiprocessing
import pickle
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..core.checks import check_number
from ..culprits import locations
from ..culprits.advice import search
from ..culprits.report import Finding, Location, Report
from ..transport.program.unguarded import note_unguarded_code
from ..upstream.processes import is_still_starting
from . import silent
from .causes import explain
from .guard import has_a_guard, unguarded_code
from .loaders import Subject, loaders_in, subject_of
from .trial import run_trial
from .trial_worker import LOADING, Stage

_SAMPLING = Stage("sampler", "sampler-failed", "drawing the first indices")
# The search can only suspect these, since a worker's import may make the definition after all.
_SUSPICIONS = ("under-guard", "not-importable")


def diagnose(obj: Any, *, timeout: float = 120) -> Report:
    """Everything that stops a DataLoader, a dataset or any object from reaching its workers.

    If it pickles, real workers load it and send back one batch each. They may take `timeout`
    seconds for a step, and work on copies, so that `obj` stays as it was. A loader may be in a
    wrapper, such as Accelerate's. It is tried with its own start method, but with spawn where
    fork is only the default.
    """
    check_number("timeout", timeout, 0)
    unguarded = unguarded_code()
    if all(map(has_a_guard, unguarded)):
        unguarded = []  # A script that has a guard may call this outside it, to no harm.
    caller = locations.of_caller()
    reports = [examine(each, timeout, unguarded, caller) for each in loaders_in(obj) or [obj]]
    return Report(tuple(dict.fromkeys(found for each in reports for found in each.findings)))


def assert_picklable(obj: Any, *, timeout: float = 120) -> None:
    """Raise `pickle.PicklingError`, with the text of `diagnose(obj)`, if a worker would fail."""
    if not (report := diagnose(obj, timeout=timeout)).ok:
        raise pickle.PicklingError(str(report))


def examine(
    obj: Any,
    timeout: float,
    unguarded: Sequence[Finding],
    line: Location | None,
    beside: Any = None,
) -> Report:
    """`line` is for the findings that have no line of their own. For `beside`, see `subject_of`."""
    try:
        subject = subject_of(obj, beside)._replace(unguarded=unguarded)
    except Exception as error:
        findings = [_SAMPLING.failure(error)]
    else:
        if subject.has_threads:  # Nothing is pickled, and a trial could not work on copies.
            return Report(())
        findings = _before_a_trial(subject)
        can_start = not multiprocessing.current_process().daemon and not is_still_starting()
        if can_start and all(it.severity == "warning" or it.kind in _SUSPICIONS for it in findings):
            findings = _after_a_trial(subject, findings, timeout)
    placed = (replace(it, location=locations.as_shown(it.location or line)) for it in findings)
    return Report(tuple(sorted(placed, key=lambda found: found.severity)))


def _before_a_trial(subject: Subject) -> list[Finding]:
    if subject.by_value:
        note_unguarded_code()
    findings = search(subject.roots, subject.by_value)
    if not subject.by_value and any(found.path == "__main__" for found in subject.unguarded):
        findings.append(subject.unguarded[0])
    if subject.forks:
        return [_only_without_fork(found) for found in findings]
    # Where the default is not fork, the default context makes the right kind of lock.
    is_harmless = subject.forks_by_default
    return [
        _only_without_fork(it) if is_harmless and it.kind == "start-method" else it
        for it in findings
    ]


def _only_without_fork(found: Finding) -> Finding:
    message = f"{found.message}; this works only as long as the loader forks"
    return (
        replace(found, message=message, severity="warning") if found.severity == "error" else found
    )


def _after_a_trial(subject: Subject, findings: list[Finding], timeout: float) -> list[Finding]:
    observer = silent.observer_for(subject, findings)
    outcome = run_trial(subject, observer, timeout)
    failure, seen = outcome.failure, outcome.observations
    if failure and failure.stage == LOADING and not Report(tuple(findings)).ok:
        return findings  # The suspicions were right.
    reseeded = silent.reseeded(seen)
    findings = [
        replace(found, severity="warning")  # A worker has another definition of that name.
        for found in findings
        if not (found.kind == "not-importable" and found.severity == "error")
        and not (found.kind == "stored-rng" and (found.path in reseeded or subject.has_one_stream))
    ]
    findings += (
        Finding("dataset", "global-not-sent", it, None, "warning") for it in outcome.warnings
    )
    findings += silent.differing_globals(observer, seen, has_failed=failure is not None)
    if failure:
        errors = explain(failure, outcome, subject, timeout)
        # A torch.Generator that does not arrive needs no word on its draws.
        paths = {found.path for found in errors if found.kind == "temporary-tensor"}
        return errors + [found for found in findings if found.path not in paths]
    if not subject.has_one_stream:
        findings += silent.repeating_globals(
            observer, seen, lambda: run_trial(subject, observer, timeout).observations
        )
    return findings
