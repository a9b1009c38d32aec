"""A stand-in for an open file, which each process opens for itself."""

import functools
import inspect
import os
import re
import sys
import weakref
from collections.abc import Callable, Iterator
from typing import Any

from ..core.values import describe
from ..transport.from_lambda import from_lambda
from .reopening import is_instance

_MODE_PARAMETERS = ("mode", "mmap_mode", "flag")
_WRITE_MODE = re.compile(r"([bt+]*[wax][bt+-]*|[rbt]*\+[rbt]*)([:|]\w*)?|n[fsu]*|(read)?write")


class PerProcess:
    """Stands in for `factory(*args, **kwargs)`, which is opened on first use in each process.

    It forwards attributes, indexing, `len`, iteration and `in`, and pickles as its recipe. An
    argument may itself be a PerProcess. Write modes are refused, as each worker would use them.
    """

    __slots__ = ("_args", "_factory", "_kwargs", "_slot")

    def __init__(self, factory: Callable[..., Any], /, *args: Any, **kwargs: Any) -> None:
        if not callable(factory):
            raise TypeError(
                f"PerProcess: expected a function that opens something, got {describe(factory)}; "
                "write PerProcess(h5py.File, path), not PerProcess(h5py.File(path))"
            )
        _refuse_writing(factory, args, kwargs)
        self.__setstate__((from_lambda(factory), args, kwargs))

    def unwrap(self) -> Any:
        """This process's object itself, for code that checks its type."""
        slot = self._slot
        if slot.pid != os.getpid():
            slot.leave_inherited()
            args = [self._resolve(value) for value in self._args]
            kwargs = {name: self._resolve(value) for name, value in self._kwargs.items()}
            slot.value, slot.pid = self._factory(*args, **kwargs), os.getpid()
        return slot.value

    def close(self) -> None:
        """Close this process's object, if it is open. The next use opens it again."""
        self._slot.close()

    def _resolve(self, argument: Any) -> Any:
        if not isinstance(argument, PerProcess):
            return argument
        argument._slot.dependents.add(self._slot)
        return argument.unwrap()

    def __getstate__(self) -> tuple[Any, ...]:
        return self._factory, self._args, self._kwargs

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._factory: Callable[..., Any] = state[0]
        self._args: tuple[Any, ...] = state[1]
        self._kwargs: dict[str, Any] = state[2]
        self._slot: _Slot = _slot_for(*state)

    def __getattr__(self, name: str) -> Any:
        # copy, pickle and inspect probe for special names, which must not open anything.
        if name in self.__slots__ or (name.startswith("__") and not name.startswith("__array")):
            raise AttributeError(name)
        return getattr(self.unwrap(), name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in self.__slots__:
            raise AttributeError(f"workers would not see {name!r}: set it in PerProcess's factory")
        super().__setattr__(name, value)

    def __getitem__(self, key: Any) -> Any:
        return self.unwrap()[key]

    def __len__(self) -> int:
        return len(self.unwrap())

    def __iter__(self) -> Iterator[Any]:
        return iter(self.unwrap())

    def __contains__(self, item: object) -> bool:
        return item in self.unwrap()

    def __eq__(self, other: object) -> Any:
        # Or `labels == 3` on a wrapped array would be False, in silence.
        return self is other if isinstance(other, PerProcess) else self.unwrap() == other

    def __ne__(self, other: object) -> Any:
        return self is not other if isinstance(other, PerProcess) else self.unwrap() != other

    __hash__ = object.__hash__

    def __bool__(self) -> bool:
        return bool(self.unwrap())

    def __enter__(self) -> "PerProcess":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        parts = [
            getattr(self._factory, "__qualname__", repr(self._factory)),
            *map(repr, self._args),
        ]
        parts += (f"{name}={value!r}" for name, value in self._kwargs.items())
        return f"PerProcess({', '.join(parts)})"


class _Slot:
    """An open object, and the process that opened it."""

    def __init__(self) -> None:
        self.pid: int | None = None
        self.value: Any = None
        self.dependents: weakref.WeakSet[_Slot] = weakref.WeakSet()

    def close(self) -> None:
        for dependent in list(self.dependents):
            dependent.close()
        if self.pid != os.getpid():
            self.leave_inherited()
        elif hasattr(self.value, "close"):
            self.value.close()
        self.pid = self.value = None

    def leave_inherited(self) -> None:
        if is_instance(self.value, "lmdb", "Environment"):
            self.value.close()  # Or py-lmdb refuses to open the path again.
        elif is_instance(self.value, "h5py", "File") and self.value and self.value.mode == "r":
            self.value.close()  # Or HDF5 would reuse the parent's descriptor and caches.
        elif self.value is not None:
            _INHERITED.append(self.value)
        self.pid = self.value = None


# Others that came through a fork are never closed or collected: SQLite might roll back a write.
_INHERITED: list[Any] = []
_LMDB_SLOTS: weakref.WeakValueDictionary[str, _Slot] = weakref.WeakValueDictionary()


def _slot_for(factory: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> _Slot:
    """A new slot, except that LMDB allows a process one environment for each path."""
    opener = getattr(factory, "__wrapped__", factory)
    if opener is getattr(sys.modules.get("lmdb"), "Environment", None):
        path = args[0] if args else kwargs.get("path")
        if isinstance(path, str | os.PathLike):
            return _LMDB_SLOTS.setdefault(os.path.realpath(path), _Slot())
    return _Slot()


def _refuse_writing(factory: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    while isinstance(factory, functools.partial):
        args, kwargs, factory = factory.args + args, factory.keywords | kwargs, factory.func
    try:
        positional = inspect.signature(factory).bind_partial(*args).arguments
    except (TypeError, ValueError):  # Many extension types have no signature.
        positional = {}
    given = {**positional, **kwargs}
    for name in _MODE_PARAMETERS:
        if isinstance(mode := given.get(name), str) and _WRITE_MODE.fullmatch(mode):
            raise ValueError(
                f"PerProcess: expected a read-only mode, got {name}={mode!r}; every worker opens "
                "the file again, which would truncate or corrupt it"
            )
