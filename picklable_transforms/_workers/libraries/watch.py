"""Telling, at the speed of C, whether any of some objects holds anything else than before."""

import gc
import itertools
from collections.abc import Iterator, Sequence
from types import FunctionType
from typing import Any, TypeVar

from ..._compat.cpython import has_same_items
from ..program.objects import dict_of, is_immutable

_WATCHED_TOGETHER = 64
_name_of = vars(type)["__name__"].__get__

Item = TypeVar("Item")


class Watch:
    def __init__(self, objects: Sequence[Any]) -> None:
        tables = [attributes_of(obj) for obj in objects if type(obj).__dictoffset__]
        self._holders = [*objects, *tables]
        self._mappings = [obj for obj in objects if type(obj) is dict]
        # Referents leave out the name of a class too.
        self._classes = [
            obj for obj in objects if issubclass(type(obj), type) and not is_immutable(obj)
        ]
        self.renew()

    def renew(self) -> None:
        self._seen = self._look()

    def has_changed(self) -> bool:
        return not has_same_items(self._look(), self._seen)

    def _look(self) -> list[object]:
        seen = gc.get_referents(*self._holders)
        seen += itertools.chain.from_iterable(self._mappings)  # Referents leave out string keys.
        seen += map(_name_of, self._classes)
        return seen


def in_groups(items: list[Item]) -> Iterator[list[Item]]:
    """As many for each watch as are cheap to go through when one of them has changed."""
    for start in range(0, len(items), _WATCHED_TOGETHER):
        yield items[start : start + _WATCHED_TOGETHER]


def attributes_of(obj: object) -> dict[str, Any] | None:
    try:
        return obj.__dict__ if type(obj) is FunctionType else dict_of(obj)
    except Exception:  # A proxy may have a `__dict__` that fails.
        return None
