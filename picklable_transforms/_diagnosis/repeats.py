"""Random generators that would draw the same numbers in each worker, or in each epoch."""

from collections.abc import Iterator
from dataclasses import replace

from . import locations
from .comparison import Comparison
from .report import Finding
from .search.advice import findings_for


def repeating_generators(comparison: Comparison, stored: list[Finding]) -> Iterator[Finding]:
    """Those of the search's findings on `stored` generators that stand, and those of globals."""
    plan, outcome = comparison.plan, comparison.actual
    if plan.has_one_stream or plan.is_for_processes:
        return
    if not outcome.draws:
        yield from stored
        return
    first, *others = outcome.draws
    second = others[0].reseeded if others else {}
    # One seed for all workers is no cure.
    cured = {
        path for path, state in first.reseeded.items() if state is None or second.get(path) != state
    }
    # Under spawn, each worker makes its own global.
    cured |= first.unseeded - first.reseeded.keys()
    drawn = {path for draws in outcome.draws for path in draws.drawn}
    is_conclusive = outcome.is_whole and not any(draws.is_random for draws in outcome.draws)
    for found in [*stored, *_global_generators(comparison)]:
        if found.path not in cured and (found.path in drawn or not is_conclusive):
            yield found


def _global_generators(comparison: Comparison) -> Iterator[Finding]:
    culprits = comparison.observer.global_generators()
    places = {str(place): place for place in comparison.observer.places}
    for culprit, found in zip(culprits, findings_for(culprits, {}, by_value=True), strict=True):
        place = places[culprit.node.lineage()[0].step]
        yield replace(found, location=locations.of_global(place, str(place)) or found.location)
