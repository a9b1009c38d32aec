"""The calls of an abstract class's `register`, which no attribute shows."""

import abc
import functools
from typing import Any

from ..._compat.cpython import registered_with
from ..program.objects import all_classes

Registration = tuple[Any, type]  # The abstract class, and the class that it was given.


def registrations() -> list[Registration]:
    return _registrations_at(abc.get_cache_token())


@functools.lru_cache(maxsize=1)
def _registrations_at(cache_token: object) -> list[Registration]:
    return [(base, cls) for base in abstract_classes() for cls in registered_with(base)]


def abstract_classes() -> list[abc.ABCMeta]:
    return [cls for cls in all_classes() if issubclass(type(cls), abc.ABCMeta)]  # type: ignore[misc]


def label_of_registration(registration: Registration) -> tuple[str, ...]:
    return tuple(map(type.__repr__, registration))


def register(base: Any, cls: type) -> None:
    if all(issubclass(type(part), type) for part in (base, cls)):  # Neither is a stand-in.
        abc.ABCMeta.register(base, cls)
