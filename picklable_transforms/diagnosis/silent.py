"""What goes wrong without an error: globals that differ in a worker, and draws that repeat."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from . import locations
from .advice import findings_for, or_run
from .differences import MISSING, compare, globals_read
from .loaders import Subject
from .observer import Observation, Observer, states_of
from .report import FIXES, Finding


def observer_for(subject: Subject, findings: list[Finding]) -> Observer:
    return Observer(
        *globals_read(subject.roots),
        compares_values=not subject.by_value and not subject.forks,
        has_stored_generators=any(found.kind == "stored-rng" for found in findings),
        by_value=subject.by_value,
    )


def differing_globals(observer: Observer, seen: Observation, has_failed: bool) -> Iterator[Finding]:
    """Once a worker has failed, a missing global would only repeat its error."""
    places = {str(place): place for place in observer.places}
    advice = or_run(FIXES["global-differs"])
    for name, parents in observer.values().items():
        own, later = (values.get(name, MISSING) for values in (seen.values, seen.later_values))
        is_setting = name not in places  # It counts once the worker has imported its library.
        own = later if is_setting else own
        # Code that uses `eval` reaches all globals, with every variable from under the guard.
        is_named = not is_setting and places[name].path[-1] in observer.words
        if own == MISSING and (has_failed or not is_named):
            continue
        for path, message in compare(name, parents, own, later):
            location = None if is_setting else locations.of_global(places[name])
            yield Finding(path, "global-differs", message, location, "warning", advice)


def repeating_globals(
    observer: Observer, seen: list[Observation], next_epoch: Callable[[], list[Observation]]
) -> Iterator[Finding]:
    """The module-level generators that begin in one state in two processes, and stay unseeded.

    One that is made without a seed does not repeat under spawn, where each worker makes its own.
    """
    paths = seen[0].states.keys() - seen[0].reseeded
    suspects = [each for each in observer.global_generators() if each.node.path() in paths]
    others = [states_of(suspects), *(each.states for each in seen[1:])]

    def repeats(path: str) -> bool:
        return any(states.get(path) == seen[0].states[path] for states in others)

    if len(seen) == 1 and not all(map(repeats, others[0])):
        others += (each.states for each in next_epoch())
    places = {str(place): place for place in observer.places}
    for culprit, found in zip(suspects, findings_for(suspects, {}, by_value=True), strict=True):
        if repeats(found.path):
            place = places[culprit.node.lineage()[0].step]
            yield replace(found, location=locations.of_global(place) or found.location)
