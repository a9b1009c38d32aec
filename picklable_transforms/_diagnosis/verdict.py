"""A diagnosis from start to end: the search names culprits, and trials give the verdict."""

import multiprocessing
import pickle
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from .._compat.processes import is_still_starting
from .._transforms.checks import check_number
from . import locations, silent
from .causes import explain, large_pickle, stale_views
from .comparison import Comparison
from .guard import has_a_guard, unguarded_code
from .repeats import repeating_generators
from .report import Finding, Location, Report
from .search.advice import or_run, search
from .trial.observer import Observer, switches_in_use
from .trial.plan import TrialPlan, loaders_in, plan_for
from .trial.reading import reading_of
from .trial.restoring import state_of
from .trial.running import STARTING
from .trial.worker import LOADING, Stage

if TYPE_CHECKING:
    from .trial.plan import Loader

_SAMPLING = Stage("sampler", "sampler-failed", "drawing the first indices")
_IN_JOBLIB = Finding(
    "multiprocessing_context",
    "start-method",
    "inside joblib, a loader without one fails to start its workers, on any platform",
    severity="warning",
    advice="Give the loader `multiprocessing_context=multiprocessing.get_context()`.",
)
_ONLY_ONCE = "whether the data is right, as a second trial fails even under fork"
# The search can only suspect these kinds: a worker's import may make the definition after all.
_SUSPICIONS = ("under-guard", "not-importable")


def diagnose(obj: Any, *, timeout: float = 120) -> Report:
    """A `Report` of all that stops a loader from working in its workers as it does under fork.

    If it pickles, real workers load the first batches, and these must equal the batches of fork.
    They work on copies, so that `obj` stays as it was. A loader is tried with its own start method,
    but with spawn where fork is only the default, and with one worker if it has none. One whose
    workers are threads, as MONAI's can be, is skipped.

    Args:
        obj: A DataLoader, which may be in a wrapper such as Accelerate's, Lightning's or timm's. A
            bare dataset is asked for its first indices, and any other object is only loaded.
        timeout: The seconds that a trial's worker may take for one step, before it is killed.
    """
    check_number("timeout", timeout, 0)
    unguarded = unguarded_code()
    if all(map(has_a_guard, unguarded)):
        # A script with a guard may call this outside it, since a worker's call starts no trial.
        unguarded = []
    caller = locations.of_caller()
    reports = [examine(part, timeout, unguarded, caller) for part in loaders_in(obj) or [obj]]
    return Report.joined(reports)


def assert_picklable(obj: Any, *, timeout: float = 120) -> None:
    """Raise `pickle.PicklingError`, with the text of `diagnose(obj)`, unless that is ok.

    Args:
        obj, timeout: As for `diagnose`.
    """
    if not (report := diagnose(obj, timeout=timeout)).ok:
        raise pickle.PicklingError(str(report))


def examine(
    obj: object,
    timeout: float,
    unguarded: Sequence[Finding],
    line: Location | None,
    other_loader: "Loader | None" = None,
) -> Report:
    """The report on one loader, dataset or other object.

    `line` is for the findings that have no line of their own. For `other_loader`, see `plan_for`.
    """
    try:
        plan = plan_for(obj, other_loader)._replace(unguarded=unguarded)
    except Exception as error:
        return placed(Report((_SAMPLING.finding(error),)), line)
    if plan.has_threads:  # Nothing is pickled, and a trial could not work on copies.
        return Report(())
    findings = search_findings(plan)
    if not is_worth_a_trial(plan, findings):
        return placed(Report(tuple(findings)), line)
    return placed(trial_report(compare(plan, findings, timeout), findings), line)


def placed(report: Report, line: Location | None) -> Report:
    """`report` with its errors first, and with `line` for the findings that have none."""
    findings = (
        replace(found, location=locations.as_shown(found.location or line))
        for found in report.findings
    )
    return replace(report, findings=tuple(sorted(findings, key=lambda found: found.severity)))


def search_findings(plan: TrialPlan) -> list[Finding]:
    # If fork is only the default, a lock made for it is harmless: on a platform that spawns, the
    # same code makes a lock for spawn.
    findings = search(plan.roots, plan.by_value, "start-method" if plan.forks_by_default else None)
    if not plan.by_value and any(found.path == "__main__" for found in plan.unguarded):
        findings.append(plan.unguarded[0])
    if plan.has_own_pickler and plan.loader and not plan.loader.multiprocessing_context:
        findings.append(_IN_JOBLIB)
    if plan.forks:
        return [_excused(found, "the loader forks") for found in findings]
    if plan.by_value:
        return [_excused(found, "no worker uses it") for found in findings]
    return findings


def is_worth_a_trial(plan: TrialPlan, findings: list[Finding]) -> bool:
    can_start = not multiprocessing.current_process().daemon and not is_still_starting()
    errors = {found.kind for found in findings if found.severity == "error"}
    return can_start and (plan.has_own_pickler or errors.issubset(_SUSPICIONS))


def _excused(found: Finding, condition: str) -> Finding:
    """Turn an error into a warning, for a loader that works for now."""
    message = f"{found.message}; this works only as long as {condition}"
    return (
        replace(found, message=message, severity="warning") if found.severity == "error" else found
    )


def compare(plan: TrialPlan, findings: list[Finding], timeout: float) -> Comparison:
    observer = Observer(
        reading_of(plan.roots),
        switches_in_use(),
        records_state=plan.is_plain,
        has_stored_generators=any(found.kind == "stored-rng" for found in findings),
        by_value=plan.by_value,
    )
    if plan.is_plain:
        unseeded = observer.unseeded_generators().items()
        observer.unseeded_states = {path: state_of(generator) for path, generator in unseeded}
    return Comparison(plan, observer, timeout)


def trial_report(comparison: Comparison, searched: list[Finding]) -> Report:
    """What the trials find, with the search's findings that they leave standing."""
    plan, outcome = comparison.plan, comparison.actual
    failure = outcome.failure
    if failure and failure.stage in (STARTING, LOADING) and not Report(tuple(searched)).ok:
        return Report(tuple(searched))  # The suspicions were right.
    stored = [found for found in searched if found.kind == "stored-rng"]
    losses = [found for found in searched if found.kind == "lost-in-pickle"]
    # The suspicions were wrong. "under-guard" stays as a warning, because the worker has found
    # another definition of that name.
    findings = [
        replace(found, severity="warning")
        for found in searched
        if found.severity == "warning" or (found.kind == "under-guard" and not plan.has_own_pickler)
        if found.kind not in ("stored-rng", "lost-in-pickle")
    ]
    findings += repeating_generators(comparison, stored)
    findings += (replace(found, advice=or_run(found.fix)) for found in outcome.on_files)
    findings += large_pickle(outcome, plan, findings) + stale_views(outcome, plan)
    findings += (
        Finding("dataset", "global-not-sent", text, None, "warning") for text in outcome.warnings
    )
    if failure and failure.findings[0].kind == "worker-failed" and comparison.fails_when_repeated():
        return Report(tuple(findings), (), (_ONLY_ONCE,))
    if failure:
        errors = explain(failure, comparison, losses)
        # What cannot reach a worker needs no warning besides, such as one about its draws.
        paths = {
            error.path for error in errors if error.kind == "temporary-tensor" or plan.by_value
        }
        return Report((*errors, *(found for found in findings if found.path not in paths)))
    if comparison.mismatches:
        findings += silent.other_batches(comparison, losses)
    elif not _is_conclusive(comparison):
        later = [*losses, *silent.differing_globals(comparison)]
        findings += (
            replace(found, advice=or_run(found.fix)) if plan.is_plain else found for found in later
        )
    unchecked = (
        [f"whether the data is right, as {comparison.obstacle}"] if comparison.obstacle else []
    )
    return Report(tuple(findings), tuple(comparison.ignored), tuple(unchecked))


def _is_conclusive(comparison: Comparison) -> bool:
    """Whether the trial has compared all of an epoch, and the next one would be no different."""
    outcome = comparison.actual
    is_random = any(draws.is_random or draws.drawn for draws in outcome.draws)
    is_compared = comparison.expected is not None and not comparison.ignored
    values = (value for batch in outcome.batches for value in batch.values())
    has_data = any(value.data is not None and value.kind != "NoneType" for value in values)
    return is_compared and has_data and outcome.is_whole and not is_random
