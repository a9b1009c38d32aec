"""What goes wrong without an error: globals that differ in a worker, and draws that repeat."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from ..culprits import locations
from ..culprits.advice import findings_for, or_run
from ..culprits.report import FIXES, Finding
from .differences import MISSING, History, compare, globals_read
from .loaders import Subject
from .observer import Observation, Observer, states_of


def observer_for(subject: Subject, findings: list[Finding]) -> Observer:
    return Observer(
        *globals_read(subject.roots),
        compares_values=not subject.by_value and not subject.forks,
        has_stored_generators=any(found.kind == "stored-rng" for found in findings),
        by_value=subject.by_value,
    )


def differing_globals(
    observer: Observer, seen: list[Observation], has_failed: bool
) -> Iterator[Finding]:
    """Once a worker has failed, a missing global would only repeat its error."""
    places = {str(place): place for place in observer.places}
    advice = or_run(FIXES["global-differs"])
    witnesses = [each for each in seen if each.has_fetched] or seen[:1]
    for name, value in observer.values().items():
        place, messages = places.get(name), dict[str, str]()
        # Code that uses `eval` reaches all globals, with every variable from under the guard.
        is_named = place is not None and place.path[-1] in observer.words
        for observation in witnesses:
            history = History(*(values.get(name, MISSING) for values in observation.values))
            if place is None:  # A setting counts once the worker has imported its library.
                history = History(*[history.fetched] * 3)
            if history.initialised != MISSING or (is_named and not has_failed):
                messages.update(compare(name, value, history, observer.words))
        for path, message in messages.items():
            location = place and locations.of_global(place, path)
            yield Finding(path, "global-differs", message, location, "warning", advice)


def reseeded(seen: list[Observation]) -> set[str]:
    """The generators that get a new state in a worker, and not the same one in each."""
    first = seen[0].reseeded if seen else {}
    second = seen[1].reseeded if seen[1:] else {}
    return {path for path, state in first.items() if state is None or second.get(path) != state}


def repeating_globals(
    observer: Observer, seen: list[Observation], next_epoch: Callable[[], list[Observation]]
) -> Iterator[Finding]:
    """The module-level generators that begin in one state in two processes, and stay unseeded.

    One that is made without a seed does not repeat under spawn, where each worker makes its own.
    """
    paths = seen[0].states.keys() - reseeded(seen)
    suspects = [each for each in observer.global_generators() if each.node.path() in paths]
    others = [states_of(suspects), *(each.states for each in seen[1:])]

    def repeats(path: str) -> bool:
        is_same = any(states.get(path) == seen[0].states[path] for states in others)
        return is_same or path in seen[0].reseeded  # With one seed for all.

    if len(seen) == 1 and not all(map(repeats, others[0])):
        others += (each.states for each in next_epoch())
    places = {str(place): place for place in observer.places}
    for culprit, found in zip(suspects, findings_for(suspects, {}, by_value=True), strict=True):
        if repeats(found.path):
            place = places[culprit.node.lineage()[0].step]
            yield replace(found, location=locations.of_global(place, str(place)) or found.location)
