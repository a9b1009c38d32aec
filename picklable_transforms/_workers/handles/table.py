"""The table of handles, and looking an object up in it."""

import copyreg
import functools
import sys
from collections.abc import Callable
from typing import Any

from ..parts import Parts
from . import arrays, arrow, databases, files, hdf5, images, models, molecules, rtrees, threads
from .row import Handle, package_of

_FAMILIES = files, arrays, arrow, hdf5, databases, rtrees, images, models, molecules, threads
HANDLES = [row for family in _FAMILIES for row in family.ROWS]
_USERS_KIND = "handle"
_PICKLING_METHODS = {"__reduce__", "__reduce_ex__", "__getstate__"}


def register_handle(
    cls: type,
    reopen: Callable[[Any], tuple[Callable[..., Any], tuple[Any, ...]]] | None = None,
    *,
    advice: str | None = None,
) -> None:
    """Teach `run`, `worker_context` and the diagnosis a class that holds a file or a connection.

    Args:
        cls: The class. Its subclasses are covered too, and any earlier call for it is replaced.
        reopen: Runs in the main process on each object, and returns `(factory, args)`. Each worker
            then calls `factory(*args)`. It may raise `pickle.PicklingError` to refuse an object.
        advice: The fix that the diagnosis prints.
    """
    if not isinstance(cls, type):
        raise TypeError(f"register_handle: expected a class, got {cls!r}")
    if reopen is not None and not callable(reopen):
        raise TypeError(f"register_handle: expected reopen to be callable, got {reopen!r}")

    def checked_reopen(obj: Any) -> Parts:
        match parts := reopen and reopen(obj):
            case (factory, tuple(args)) if callable(factory):
                return factory, args
        raise TypeError(f"expected reopen to return (factory, tuple of arguments), got {parts!r}")

    advice = advice or f"Store its recipe, as in PerProcess({cls.__name__}, ...)."
    HANDLES.insert(0, Handle(_USERS_KIND, (cls,), advice, reopen and checked_reopen))
    _search.cache_clear()


def row_of(cls: type) -> Handle | None:
    """The row for `cls`. None if it has none, or if the user has given it a way to pickle."""
    row = _search(cls)
    is_overruled = row and row.kind != _USERS_KIND and cls in copyreg.dispatch_table
    return None if is_overruled else row


@functools.lru_cache(maxsize=4096)
def _search(cls: type) -> Handle | None:
    """The row for the nearest base of `cls`, unless another package's subclass pickles itself."""
    for depth, base in enumerate(cls.__mro__):
        for row in HANDLES:
            if any(_resolve(name) is base for name in row.classes):
                added = (sub for sub in cls.__mro__[:depth] if package_of(sub) != package_of(base))
                return None if any(_PICKLING_METHODS & vars(sub).keys() for sub in added) else row
    return None


def advice_on(cls: type) -> str | None:
    row = row_of(cls)
    return row.advice if row else None


def row_of_unpicklable(cls: type) -> Handle | None:
    """The row with advice for an object that failed to pickle."""
    catch_all = f"{package_of(cls)}:*"
    return row_of(cls) or next((row for row in HANDLES if catch_all in row.classes), None)


def _resolve(name: str | type) -> object:
    if isinstance(name, type):
        return name
    module, _, attribute = name.partition(":")
    return getattr(sys.modules.get(module), "__dict__", {}).get(attribute)
