"""How the parent's libraries differ from a fresh import.

The parent's objects are paired with those of a survey, by walking both from the modules down. A
paired object is sent as its address. An entry that leads to anything else is a change.
"""

import sys
import threading
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any, NamedTuple

from ..program.modules import globals_of
from ..program.objects import all_classes, is_hashed_by_value
from .entries import Key, entries_of, is_atom, is_frozen, is_memory_address, label_of, reader_of
from .exempt import is_exempt
from .hidden_state import hidden_state
from .survey import Survey
from .watch import Watch, in_groups

_ABSENT = object()
_UNWATCHABLE = (threading.local, ContextVar)  # Their values are kept with the thread.


class Change(NamedTuple):
    holder: Any
    values: dict[Key, object]  # The entries that are new or different.
    added: set[Key]  # Those of them that a fresh import lacks.
    removed: set[Key]


class Comparison:
    def __init__(self, survey: Survey) -> None:
        self.survey = survey
        self.numbers: dict[int, int] = {}  # The number of each paired object, by its id.
        self._objects: dict[int, Any] = {}
        self._kept: list[object] = []  # Holds all that `numbers` lists, so that no id is reused.
        self._pending: list[int] = []  # To be compared. The changed ones always are.
        self._watches: list[tuple[Watch, list[int]]] = []
        self._exempt = {number for name, number in survey.modules.items() if is_exempt(name)}
        for name, number in survey.modules.items():
            if (module := sys.modules.get(name)) is not None and number not in self._objects:
                self._pair(module, number)
        self.changes()
        self._pair_displaced_classes()

    def changes(self) -> list[Change]:
        """The entries that differ now. No new value is kept, so the program can still free it."""
        quiet = []
        for watch, numbers in self._watches:
            if watch.has_changed():
                self._pending += numbers
            else:
                quiet.append((watch, numbers))
        changes, again, unchanged = [], [], []
        for number in self._pending:  # The list grows.
            if change := self._compare(number):
                changes.append(change)
            if change or issubclass(type(self._objects[number]), _UNWATCHABLE):
                again.append(number)
            elif number not in self._exempt:
                unchanged.append(number)
        for numbers in in_groups(unchanged):
            quiet.append((Watch([self._objects[number] for number in numbers]), numbers))
        self._pending, self._watches = again, quiet
        return changes

    def hidden_changes(self) -> Iterator[tuple[object, bytes]]:
        """Each array or generator whose state differs now, with that state."""
        for number, fresh in self.survey.hidden_states.items():
            obj = self._objects.get(number)
            cls = type(obj)
            if (state := hidden_state(cls)) and (now := state.get(obj)) != fresh:
                yield obj, now

    def _pair_displaced_classes(self) -> None:
        """After `library.Step = Mine`, no name leads to the original. Its label finds it."""
        labels = enumerate(self.survey.labels)
        unpaired = {label: number for number, label in labels if number not in self._objects}
        for cls in all_classes():
            if id(cls) not in self.numbers and (number := unpaired.pop(label_of(cls), None)):
                self._pair(cls, number)

    def _pair(self, obj: object, number: int) -> None:
        self._objects[number], self.numbers[id(obj)] = obj, number
        if self.survey.entries[number] is not None:
            self._pending.append(number)

    def _compare(self, number: int) -> Change | None:
        holder, fresh = self._objects[number], self.survey.entries[number] or {}
        now = entries_of(holder)
        if number in self._exempt:  # Its objects are paired, and its changes are its own.
            for key in fresh.keys() & now.keys():
                self._is_same(now[key], fresh[key])
            return None
        is_same = self._is_same
        values = {
            key: value for key, value in now.items() if not is_same(value, fresh.get(key, _ABSENT))
        }
        if not values and len(now) == len(fresh):
            return None
        return Change(holder, values, now.keys() - fresh.keys(), fresh.keys() - now.keys())

    def _is_same(self, value: Any, fresh: Any) -> bool:
        """Whether `value` stands for the `fresh` entry. If both are free, they are paired."""
        if type(fresh) is not list:
            if type(value) is type(fresh) and is_atom(value) and value == fresh:
                return True
            was_unset = fresh is _ABSENT or not fresh
            return is_memory_address(fresh) or (was_unset and is_memory_address(value))
        (number,) = fresh
        paired = self._objects.get(number, _ABSENT)
        if paired is value:
            return True
        if label_of(value) != self.survey.labels[number] or is_atom(value):
            return False
        if is_frozen(value):
            return self._has_same_parts(value, number)
        if paired is _ABSENT and id(value) not in self.numbers and not is_the_script(value):
            self._pair(value, number)
            return True
        # Which equal constants are one object differs from process to process.
        cls = type(value)
        return not reader_of(cls) and is_hashed_by_value(cls)

    def _has_same_parts(self, frozen: object, number: int) -> bool:
        fresh, parts = self.survey.entries[number], entries_of(frozen)
        if fresh is not None and len(fresh) != len(parts):
            return False
        if fresh and not all(map(self._is_same, parts.values(), fresh.values())):
            return False
        if type(frozen) is not tuple:
            self._kept.append(frozen)
            self.numbers.setdefault(id(frozen), number)
        self._objects.setdefault(number, frozen)
        return True


def is_the_script(value: object) -> bool:
    """A library may hold `__main__`, as dill does. What a fresh import finds there is another."""
    script = sys.modules["__main__"]
    return value is script or value is globals_of(script)
