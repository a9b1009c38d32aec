"""Giving a worker the parent's values of the globals that its dataset can reach.

A worker has imported the user's modules, so it has values of its own. It keeps those that pickle to
the same bytes as the parent's, since a copy can be worse than the original, and takes the others.
Values that share an object are kept or replaced together, so that aliases stay aliases.
"""

import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from ...handles.row import Call
from ...upstream import is_instance
from ..memory.lifetime import keep_alive
from ..memory.spawning import as_if_spawning
from ..pickling.library_objects import Address, indexing_only, or_library_object, update_in_place
from ..pickling.pickled import Pickled
from ..pickling.worker_pickler import Substitute
from ..program.namespaces import CACHED_RESULT, Place
from .changes import may_have_changed
from .reach import Reach
from .state_pickler import Gap, PickledState, StatePickler, checksum_of, pickle_state

# A value above this size is most likely data that the worker's import loads as well. It is compared
# but not sent, unless the source may change it.
_LARGE_BYTES = 64 << 20

# A global is a guess if only methods that no worker is known to call read it. A guess is sent only
# up to this size, and never if it is of one of these classes.
_GUESSED_BYTES = 1 << 20
_NEVER_GUESSED = [("torch.nn", "Module"), ("torch.optim", "Optimizer")]

_MISSING = object()


class _Global(NamedTuple):
    place: Place
    value: object
    pickled: PickledState


class Update(NamedTuple):
    """The parent's values for some places, which a worker applies unless it has the same."""

    places: tuple[Place, ...]
    checksum: int
    values: Any  # A Pickled in the parent, and a Loadable in the worker. None if too large.
    is_table: bool  # Whether the checksum is of marshal's bytes, as for a long table.
    obstacle: str | None = None  # Why the values cannot be sent whole.
    is_suspect: bool = False  # Whether the values may differ though the checksums agree.
    is_in_place: bool = False  # Whether to change the worker's object, rather than rebind it.


class ParentState:
    """The globals that `dataset` can reach."""

    def __init__(self, dataset: Pickled, substitute: Substitute | None) -> None:
        self.updates: list[Update] = []
        # The globals that share an object with the dataset, and so must be in one pickle with it.
        self.joined: list[tuple[Place, object]] = []
        self._substitute = substitute
        self._globals: list[_Global] = []
        self.reach = Reach(dataset, self._add_global)
        self.interned = self._strings_compared_with_is()
        for group, is_in_dataset in _groups(self._globals, dataset):
            if any(each.pickled.gaps for each in group):
                # A global with gaps keeps the worker's value, which must go on sharing objects with
                # the rest of its group. So the group is changed in place.
                self.updates += [self._make_in_place_update(each, is_in_dataset) for each in group]
            elif is_in_dataset:
                self.joined += [(each.place, each.value) for each in group]
            else:
                self.updates.append(self._make_update(group))

    def _add_global(self, place: Place, value: object, is_guess: bool) -> Pickled | None:
        """Pickle and record a global that `Reach` has found. None if it is left out."""
        if is_guess and any(is_instance(value, *name) for name in _NEVER_GUESSED):
            return None
        pickled = pickle_state([value], self._substitute, _GUESSED_BYTES if is_guess else None)
        is_optional = is_guess or place.path[-1] == CACHED_RESULT  # A cache can fill itself.
        if pickled.gaps and is_optional:
            return None
        self._globals.append(_Global(place, value, pickled))
        return pickled

    def _strings_compared_with_is(self) -> dict[int, str]:
        """The strings that the code compares with `is`, by id.

        Under fork `self.split is "TRAIN"` works, but a pickle would bring a copy of the string.
        """
        after_is = self.reach.after_is
        constants = (each.value for each in self._globals if each.place.path[-1] in after_is)
        literals = (string for string in self.reach.strings if string in after_is)
        return {id(each): each for each in (*literals, *constants) if type(each) is str}

    def _make_update(self, group: list[_Global]) -> Update:
        places, values = tuple(each.place for each in group), [each.value for each in group]
        pickled = pickle_state(values, self._substitute) if group[1:] else group[0].pickled
        update = Update(places, pickled.checksum(), pickled, pickled.is_table)
        is_large = pickled.size() > _LARGE_BYTES and not pickled.holds_shared_objects()
        if is_large and not any(may_have_changed(it, self.reach.functions) for it in places):
            obstacle = f"it takes {pickled.size() >> 20} MiB, so give it to the dataset instead"
            return update._replace(values=None, obstacle=obstacle)
        if self.interned and (pickled.is_table or pickled.held_among(self.interned)):
            sent = tuple(map(or_library_object, values))
            with_interned = Pickled(sent, StatePickler, self._substitute, interned=self.interned)
            return update._replace(values=with_interned)
        return update

    def _make_in_place_update(self, member: _Global, is_in_dataset: bool) -> Update:
        update = self._make_update([member])._replace(is_in_place=True)
        if not member.pickled.gaps:
            return update
        is_suspect = is_in_dataset or member.pickled.pickler.has_fork_only_lock
        is_suspect = is_suspect or may_have_changed(
            member.place, self.reach.functions, by_any_call=True
        )
        return update._replace(obstacle=member.pickled.gaps[0], is_suspect=is_suspect)


def _groups(found: list[_Global], dataset: Pickled) -> Iterator[tuple[list[_Global], bool]]:
    """The globals that share objects with each other, and whether the dataset shares one too."""
    objects: dict[int, object] = {}
    for each in found:
        objects |= each.pickled.objects()
        objects |= {id(each.value): each.value} if each.pickled.has_identity(each.value) else {}
    groups: list[tuple[set[int], list[int]]] = []
    for index, each in enumerate(found):
        # A long table is not in its own pickle's memo.
        held = each.pickled.held_among(objects) | (objects.keys() & {id(each.value)})
        members = [index]
        overlapping = [group for group in groups if not held.isdisjoint(group[0])]
        for other in overlapping:
            groups.remove(other)
            held, members = held | other[0], other[1] + members
        groups.append((held, members))
    in_dataset = dataset.held_among(objects)
    for held, members in sorted(groups, key=lambda group: min(group[1])):
        yield [found[index] for index in sorted(members)], not held.isdisjoint(in_dataset)


def assignments(values: Iterable[tuple[Place, object]]) -> tuple[Call, ...]:
    """Calls that set each place as soon as its value loads, since the next value may need it."""
    return tuple(Call(_assign, place, value) for place, value in values)


def apply_updates(updates: Sequence[Update], library_objects: list[Address]) -> list[str]:
    """In a worker, apply the updates that differ from its own values.

    Returns a warning for each value that may still differ from the parent's.
    """
    for update in updates:
        own = _own_value(update.places[0])  # This imports its module, and the libraries it uses.
        if type(own) is str:
            # A string that the parent compares with `is` then loads as this object.
            sys.intern(own)
    with as_if_spawning(), indexing_only(library_objects):
        stale = [update for update in updates if _own_checksum(update) != update.checksum]
    problems = {update.places: update.obstacle for update in updates if update.is_suspect}
    problems |= {update.places: update.obstacle for update in stale if update.obstacle}
    # Loading a global may read another, which was usually found later, so the last goes first.
    # Those that fail get a second try.
    failed = _apply_all(reversed(stale))
    for update, error in _apply_all(update for update, _ in failed):
        problems[update.places] = f"loading it raised {type(error).__name__}: {error}"
    return [not_carried(places, reason) for places, reason in problems.items()]


def not_carried(places: Iterable[Place], reason: object) -> str:
    """The warning for globals that a worker could not be given."""
    names = ", ".join(f"`{place}`" for place in places)
    return (
        f"{names} cannot be sent whole to DataLoader workers, so it may differ there from the main "
        f"process: {reason}. Workers keep what importing its module made, if anything."
    )


def _own_value(place: Place) -> object:
    try:
        return place.get()
    except Exception:  # Its module may even fail to import.
        return _MISSING


def _own_checksum(update: Update) -> int | None:
    values = [*map(_own_value, update.places)]
    is_missing = any(value is _MISSING for value in values)
    return None if is_missing else checksum_of(values, update.is_table)


def _apply_all(updates: Iterable[Update]) -> list[tuple[Update, Exception]]:
    """Apply each update, and return those that failed, with their errors."""
    failed = []
    for update in updates:
        try:
            _apply(update)
        except Exception as error:
            failed.append((update, error))
    return failed


def _apply(update: Update) -> None:
    # A value with gaps is better than none, since the dataset may read only its other parts.
    has_own = _own_value(update.places[0]) is not _MISSING
    if update.values is None or (update.obstacle and has_own):
        return
    for place, value in zip(update.places, update.values.load()[0], strict=True):
        keep_alive(value)
        is_done = update.is_in_place and update_in_place(_own_value(place), value)
        if not is_done and type(value) is not Gap:
            _assign(place, value)


def _assign(place: Place, value: object) -> None:
    keep_alive(_own_value(place), value)
    place.set(value)
