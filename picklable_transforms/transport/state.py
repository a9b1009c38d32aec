"""Giving a worker the parent's values of the globals that its dataset can reach.

A worker has imported the user's modules, so it has values of its own. It keeps those that pickle to
the same bytes as the parent's, since a copy can be worse than the original, and takes the others.
Values that share an object are kept or replaced together, so that aliases stay aliases.
"""

import ctypes
import marshal
import pickle
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

from ..handles.row import Call
from .changes import may_have_changed
from .library_objects import Address, knowing_only, or_library_object, update_in_place
from .namespaces import Place
from .pickled import Pickled
from .reach import ATOMS, Reach
from .spawning import as_if_spawning
from .state_pickler import Gap, StatePickler
from .worker_pickler import Substitute

# A larger value is most likely data that the worker's import loads as well. Unless the source
# suggests otherwise, it is only compared.
_LARGE_BYTES = 64 << 20

_MISSING = object()

# Dropping a value, or its copy, could run a __del__ that removes the parent's files.
_kept_alive: list[Any] = []


class _Global(NamedTuple):
    place: Place
    value: Any
    pickled: Pickled

    @property
    def gaps(self) -> list[str]:
        return self.pickled.pickler.gaps


class Update(NamedTuple):
    """The parent's values for some places, which a worker applies unless it has the same."""

    places: tuple[Place, ...]
    checksum: int
    values: Any  # Pickled in the parent, and Loadable in the worker. None if too large.
    obstacle: str | None = None  # Why they cannot be applied.
    is_suspect: bool = False  # Whether they may differ even though the checksums agree.
    is_in_place: bool = False


class ParentState:
    """The globals that `dataset` can reach."""

    def __init__(self, dataset: Pickled, substitute: Substitute | None) -> None:
        self.updates: list[Update] = []
        # Those that share an object with the dataset, and so must be in one pickle with it.
        self.joined: list[tuple[Place, Any]] = []
        self._substitute = substitute
        self._globals: list[_Global] = []
        self.reach = Reach(dataset, self._take)
        for group, is_in_dataset in _groups(self._globals, dataset):
            if any(each.gaps for each in group):
                # What stays in the worker must go on seeing the others, so they change in place.
                self.updates += [self._update([each], True, is_in_dataset) for each in group]
            elif is_in_dataset:
                self.joined += [(each.place, each.value) for each in group]
            else:
                self.updates.append(self._update(group))

    def _take(self, place: Place, value: Any) -> Pickled:
        self._globals.append(_Global(place, value, _pickle([value], self._substitute)))
        return self._globals[-1].pickled

    def _update(
        self, group: list[_Global], is_in_place: bool = False, is_in_dataset: bool = False
    ) -> Update:
        first, places = group[0], tuple(each.place for each in group)
        values = [each.value for each in group]
        pickled = _pickle(values, self._substitute) if group[1:] else first.pickled
        update = Update(places, pickled.checksum(), pickled, is_in_place=is_in_place)
        is_large = pickled.size() > _LARGE_BYTES and not pickled.holds_shared_objects()
        if not first.gaps and not is_large:
            return update
        is_changed = any(may_have_changed(place, self.reach.words) for place in places)
        if first.gaps:
            has_forks_lock = pickled.pickler.has_forks_lock
            is_suspect = is_changed or is_in_dataset or has_forks_lock
            update = update._replace(obstacle=first.gaps[0], is_suspect=is_suspect)
        if is_large and not is_changed:
            too_large = f"it takes {pickled.size() >> 20} MiB, so give it to the dataset instead"
            update = update._replace(values=None, obstacle=update.obstacle or too_large)
        return update


def _pickle(values: Sequence[Any], substitute: Substitute | None = None) -> Pickled:
    sent = tuple(map(or_library_object, values))
    try:
        if len(sent) == 1 and _is_long_table(sent[0]):  # marshal is ten times as fast for these.
            sent = (Call(marshal.loads, pickle.PickleBuffer(marshal.dumps(sent[0], 2))),)
        return Pickled(sent, StatePickler, substitute)
    except Exception as error:  # Nested too deeply, say.
        pickled = Pickled((Call(Gap, "value"),), StatePickler)
        pickled.pickler.gaps.append(f"{type(error).__name__}: {error}")
        return pickled


def _is_long_table(value: Any) -> bool:
    """A list or dict of many numbers and strings, or of tuples of them: paths, or a vocabulary."""
    if type(value) not in (list, dict) or len(value) < 10_000:
        return False
    entries = [*value, *value.values()] if type(value) is dict else value
    kinds = set(map(type, entries))
    return (set(map(type, chain.from_iterable(entries))) if kinds == {tuple} else kinds) <= ATOMS


def _groups(found: list[_Global], dataset: Pickled) -> Iterator[tuple[list[_Global], bool]]:
    """The globals that share objects with each other, and whether the dataset shares one too."""
    objects: dict[int, Any] = {}
    for each in found:
        objects |= each.pickled.objects()
        objects |= {id(each.value): each.value} if each.pickled.has_identity(each.value) else {}
    groups: list[tuple[set[int], list[int]]] = []
    for index, each in enumerate(found):
        # A long table is not in its own pickle's memo.
        held = each.pickled.held_among(objects) | (objects.keys() & {id(each.value)})
        members = [index]
        for other in [group for group in groups if not held.isdisjoint(group[0])] if held else ():
            groups.remove(other)
            held, members = held | other[0], other[1] + members
        groups.append((held, members))
    in_dataset = dataset.held_among(objects)
    for held, members in sorted(groups, key=lambda group: min(group[1])):
        yield [found[index] for index in sorted(members)], not held.isdisjoint(in_dataset)


def assignments(values: Iterable[tuple[Place, Any]]) -> tuple[Call, ...]:
    """Each is made as soon as its value has loaded, since loading the next may depend on it."""
    return tuple(Call(_assign, place, value) for place, value in values)


def apply_updates(updates: Sequence[Update], library_objects: list[Address]) -> list[str]:
    """Run in a worker. Returns a warning for each value that may still differ from the parent's."""
    for update in updates:
        _own_value(update.places[0])  # This imports its module, and the libraries that it uses.
    with as_if_spawning(), knowing_only(library_objects):
        stale = [update for update in updates if _own_checksum(update) != update.checksum]
    problems = {update.places: update.obstacle for update in updates if update.is_suspect}
    problems |= {update.places: update.obstacle for update in stale if update.obstacle}
    # Loading one may read another, which is usually one found after it. A second try does the rest.
    for update in [update for update in reversed(stale) if _apply(update)]:
        if error := _apply(update):
            problems[update.places] = f"loading it raised {type(error).__name__}: {error}"
    return [not_carried(places, reason) for places, reason in problems.items()]


def not_carried(places: Iterable[Place], reason: object) -> str:
    names = ", ".join(f"`{place}`" for place in places)
    return (
        f"{names} cannot be sent whole to DataLoader workers, so it may differ there from the main "
        f"process: {reason}. Workers keep what importing its module made, if anything."
    )


def _own_value(place: Place) -> Any:
    try:
        return place.get()
    except Exception:  # Its module may even fail to import.
        return _MISSING


def _own_checksum(update: Update) -> int | None:
    values = [*map(_own_value, update.places)]
    return None if any(value is _MISSING for value in values) else _pickle(values).checksum()


def _apply(update: Update) -> Exception | None:
    # A value with gaps is better than none, since the dataset may read only its other parts.
    has_own = _own_value(update.places[0]) is not _MISSING
    if update.values is None or (update.obstacle and has_own):
        return None
    try:
        for place, value in zip(update.places, update.values.load()[0], strict=True):
            _keep_alive(value)
            is_done = update.is_in_place and update_in_place(_own_value(place), value)
            if not is_done and type(value) is not Gap:
                _assign(place, value)
    except Exception as error:
        return error
    return None


def _assign(place: Place, value: Any) -> None:
    _keep_alive(_own_value(place), value)
    place.set(value)


def _keep_alive(*values: Any) -> None:
    if not _kept_alive:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(_kept_alive))  # Even while the worker exits.
    _kept_alive.append(values)
