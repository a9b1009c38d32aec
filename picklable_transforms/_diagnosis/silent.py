"""The findings for what goes wrong without an error: other batches, and the state behind them."""

from collections.abc import Iterable
from dataclasses import replace

from .._workers import hash_seed
from . import locations
from .comparison import Comparison, Mismatch
from .differences import Difference, differences
from .report import FIXES, Finding
from .search.advice import or_run
from .trial.fields import Fields, Path, as_text
from .trial.observer import State
from .trial.plan import layers_of

_MOST_NAMED, _MOST_FIELDS = 3, 10
_UNKNOWN_CAUSE = (
    "A spawned worker lacks whatever the script changes after its imports, and whatever pickle "
    "leaves out."
)
_FOR_A_PROCESS = "Pass the value as an argument, or set it in the pool's initializer."
_NOT_CURED = "A trial shows that `run` does not cure this."


def other_batches(comparison: Comparison, losses: list[Finding]) -> list[Finding]:
    """An error for each field that differs, and a warning for each likely cause.

    `losses` are the search's findings of objects whose pickle is known to leave something out.
    """
    causes = likely_causes(comparison, losses)
    if not causes and comparison.depends_on_hash_seed():
        message = "each spawned process has its own, so `hash` and the order of sets differ"
        causes = [Finding("the hash seed", "hash-seed", message, None, "warning")]
    causes = causes or library_causes(comparison)
    errors = [
        _difference(comparison, mismatch) for mismatch in comparison.mismatches[:_MOST_FIELDS]
    ]
    return [with_causes(error, causes, comparison) for error in errors] + causes


def with_causes(error: Finding, causes: list[Finding], comparison: Comparison) -> Finding:
    """`error`, with the first cause's fix, and with what a trial under `run` has shown."""
    cure = _FOR_A_PROCESS if comparison.plan.is_for_processes else FIXES["global-differs"]
    fix = error.fix if comparison.plan.by_value else f"{_UNKNOWN_CAUSE} {cure}"
    message = error.message
    if causes:
        names = ", ".join(dict.fromkeys(cause.path for cause in causes[:_MOST_NAMED]))
        fix, message = causes[0].fix, f"{message}. Likely cause: {names}"
    # Only `run` knows the main process's hash seed, so no trial here can show that it cures that.
    is_untried = causes and causes[0].kind == "hash-seed" and not hash_seed.IS_KNOWN
    if not comparison.plan.by_value and not is_untried:
        fix = or_run(fix, is_tried=True) if comparison.is_cured_by_run else f"{fix} {_NOT_CURED}"
    return replace(error, message=message, advice=fix)


def _difference(comparison: Comparison, mismatch: Mismatch) -> Finding:
    plan, (path, expected, actual) = comparison.plan, mismatch.difference.shown()
    method = "worker_context" if plan.by_value else plan.context.get_start_method()
    where = "under fork" if comparison.oracle_forks else "in a copy of the program"
    message = f"it is {actual} under {method}, and {expected} {where}"
    if plan.loader is None:
        line = locations.of_definition(plan.roots["function"])
        when = f"in call {mismatch.number + 1} " if path.startswith("result") else ""
        return Finding(path, "result-differs", when + message, line)
    if path.startswith("batch"):
        message = f"in batch {mismatch.number + 1} {message}"
    line = locations.of_samples(layers_of(plan.roots["dataset"])[-1])
    return Finding(path, "batch-differs", message, line)


def likely_causes(comparison: Comparison, losses: list[Finding]) -> list[Finding]:
    """The user's state that differs between the oracle's worker and the plan's.

    What a worker changes by itself is most often a cache, and counts only if nothing else differs.
    """
    expected, actual = (outcome.state for outcome in comparison.close_look)
    if not expected or not actual:
        return losses
    lost = tuple(found.path for found in losses)
    own = list(differences(expected.own, actual.own))
    sent = [
        difference
        for difference in differences(expected.sent, actual.sent)
        if not as_text(difference.path).startswith(lost)
    ]
    if losses or _unchanged(own + sent, actual):
        own, sent = _unchanged(own, actual), _unchanged(sent, actual)
    attributes = (_attribute_warning(difference, comparison) for difference in _few_of(sent))
    return [*losses, *_warnings(own, comparison), *attributes]


def library_causes(comparison: Comparison) -> list[Finding]:
    expected, actual = (outcome.state for outcome in comparison.close_look)
    if not expected or not actual:
        return []
    in_both = {path[0] for path in expected.libraries} & {path[0] for path in actual.libraries}

    def common(fields: Fields) -> Fields:
        return {path: value for path, value in fields.items() if path[0] in in_both}

    found = differences(common(expected.libraries), common(actual.libraries))
    return _warnings(list(found), comparison)[:_MOST_NAMED]


def differing_globals(comparison: Comparison) -> list[Finding]:
    """The globals that differ in a worker, although the first batches do not."""
    expected, actual = comparison.expected and comparison.expected.state, comparison.actual.state
    if not expected or not actual:
        return []
    return _warnings(_unchanged(differences(expected.own, actual.own), actual), comparison)


def _unchanged(found: Iterable[Difference], state: State) -> list[Difference]:
    """Those that lie in nothing that the worker has changed by itself."""

    def is_changed(path: Path) -> bool:
        return any(path[:length] in state.changed for length in range(1, len(path) + 1))

    return [difference for difference in found if not is_changed(difference.path)]


def _few_of(found: list[Difference]) -> list[Difference]:
    """At most a few for each global, and one for all the items of a column."""
    by_root: dict[str, dict[str, Difference]] = {}
    for difference in found:
        fields = by_root.setdefault(difference.path[0].text, {})
        if len(fields) < _MOST_NAMED:
            fields.setdefault(difference.field_name(), difference)
    return [difference for fields in by_root.values() for difference in fields.values()]


def _warnings(found: list[Difference], comparison: Comparison) -> list[Finding]:
    observer, findings = comparison.observer, []
    places = {str(place): place for place in (*observer.reading.places, *observer.switches)}
    advice = _FOR_A_PROCESS if comparison.plan.is_for_processes else None
    for difference in _few_of(found):
        (path, message), place = _described(difference), places.get(difference.path[0].text)
        line = place and locations.of_global(place, path)
        findings.append(Finding(path, "global-differs", message, line, "warning", advice))
    return findings


def _attribute_warning(difference: Difference, comparison: Comparison) -> Finding:
    (path, message), (root, *steps) = _described(difference), difference.path
    holder: type = type(comparison.plan.roots.get(root.text))
    line = locations.of_attribute(holder, steps[0].text.removeprefix(".")) if steps else None
    return Finding(path, "lost-in-pickle", message, line, "warning")


def _described(difference: Difference) -> tuple[str, str]:
    path, expected, actual = difference.shown()
    return path, f"it is {expected} in the main process, and {actual} in a worker"
