"""A stand-in for an open file, which each process opens for itself."""

import functools
import inspect
import os
import re
import threading
import warnings
import weakref
from collections.abc import Callable, Iterator
from typing import Any

from .._transforms.values import describe
from .._workers.handles.row import Handle
from .._workers.handles.table import row_of
from .._workers.lambdas.from_lambda import from_lambda

_MODE_PARAMETERS = ("mode", "mmap_mode", "flag")
_WRITE_MODE = re.compile(r"([bt+]*[wax][bt+-]*|[rbt]*\+[rbt]*)([:|]\w*)?|n[fsu]*|(read)?write")


class PerProcess:
    """Stands in for `factory(*args, **kwargs)`, which is opened on first use in each process.

    It forwards attributes, calls, indexing, `len`, iteration, `in` and `==`, and pickles as its
    recipe. It opens only once under threads, and closes at the end of a `with` block.

    Each worker opens the file again. So a `mode`, `mmap_mode` or `flag` that writes is refused, and
    a factory that writes by default gets a warning; a mode inside a function of your own cannot be
    seen. Setting an attribute is refused too, as workers would not see it.

    py-lmdb forbids opening one path twice, so all `PerProcess(lmdb.open, path)` of one path share
    an environment, with the options of the one used first.

    Args:
        factory: What opens the object, such as `h5py.File`.
        args, kwargs: Its arguments, which may be PerProcess objects themselves. A relative path is
            resolved each time that it is opened.
    """

    __slots__ = ("_args", "_factory", "_kwargs", "_slot")

    def __init__(self, factory: Callable[..., Any], /, *args: Any, **kwargs: Any) -> None:
        if not callable(factory):
            raise TypeError(
                f"PerProcess: expected a function that opens something, got {describe(factory)}; "
                "write PerProcess(h5py.File, path), not PerProcess(h5py.File(path))"
            )
        _check_mode(factory, args, kwargs)
        self.__setstate__((from_lambda(factory), args, kwargs))

    def unwrap(self) -> Any:
        """This process's object itself, for code that checks its type."""
        slot = self._slot
        if slot.pid != os.getpid():
            with slot.lock():
                if slot.pid != os.getpid():
                    slot.open(self._open)
        return slot.value

    def close(self) -> None:
        """Close this process's object, if it is open. The next use opens it again."""
        self._slot.close()

    def _open(self) -> object:
        args = [self._resolve(value) for value in self._args]
        kwargs = {name: self._resolve(value) for name, value in self._kwargs.items()}
        return self._factory(*args, **kwargs)

    def _resolve(self, argument: object) -> object:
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

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.unwrap()(*args, **kwargs)

    def __getitem__(self, key: Any) -> Any:
        return self.unwrap()[key]

    def __len__(self) -> int:
        return len(self.unwrap())

    def __iter__(self) -> Iterator[Any]:
        return iter(self.unwrap())

    def __contains__(self, item: object) -> bool:
        return item in self.unwrap()

    def __eq__(self, other: object) -> Any:
        # Without forwarding, `labels == 3` on a wrapped array would silently be False.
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
        self._inherited: object = None
        self._locks: dict[int, threading.RLock] = {}

    def lock(self) -> "threading.RLock":
        """This process's lock. A fork may copy the parent's while another thread holds it."""
        return self._locks.setdefault(os.getpid(), threading.RLock())

    def open(self, opener: Callable[[], object]) -> None:
        self._set_inherited_aside()
        try:
            self.value = opener()
        except Exception:
            row = _row_of(type(self._inherited))
            if not row or not row.opens_once:
                raise
            # LMDB refuses a second opening, and closing the first would end the parent's reads.
            self.value = self._inherited
        self.pid = os.getpid()

    def close(self) -> None:
        for dependent in list(self.dependents):
            dependent.close()
        with self.lock():
            if self.pid != os.getpid():
                self._set_inherited_aside()
            elif self.value is not self._inherited and hasattr(self.value, "close"):
                self.value.close()
            self.pid = self.value = None

    def _set_inherited_aside(self) -> None:
        """Empty the slot. An object from before a fork is kept alive, unless its row closes it."""
        row = _row_of(type(self.value))
        if row and row.closes_after_fork and row.closes_after_fork(self.value):
            self.value.close()
        elif self.value is not None:
            self._inherited = self.value
            _INHERITED.append(self.value)
        self.pid = self.value = None


# What came through a fork is never closed or collected: SQLite might roll back the parent's write.
_INHERITED: list[object] = []
_SLOTS_BY_PATH: weakref.WeakValueDictionary[tuple[str, str], _Slot] = weakref.WeakValueDictionary()


def _row_of(factory: object) -> Handle | None:
    """The row for `factory` if it is a class, or a wrapper of one."""
    opener = getattr(factory, "__wrapped__", factory)
    return row_of(opener) if isinstance(opener, type) else None


def _slot_for(factory: object, args: tuple[object, ...], kwargs: dict[str, object]) -> _Slot:
    """A new slot, or the path's existing slot if a process may have that path open only once."""
    row, path = _row_of(factory), args[0] if args else kwargs.get("path")
    if row and row.opens_once and isinstance(path, str | os.PathLike):
        return _SLOTS_BY_PATH.setdefault((row.kind, os.path.realpath(path)), _Slot())
    return _Slot()


def _check_mode(
    factory: Callable[..., object], args: tuple[object, ...], kwargs: dict[str, object]
) -> None:
    """Refuse a write mode that was asked for, and warn of one that is the factory's default."""
    while isinstance(factory, functools.partial):
        args, kwargs, factory = factory.args + args, factory.keywords | kwargs, factory.func
    try:
        signature = inspect.signature(factory)
        given = {**signature.bind_partial(*args).arguments, **kwargs}
        defaults = {name: parameter.default for name, parameter in signature.parameters.items()}
    except (TypeError, ValueError):  # Many extension types have no signature.
        given, defaults = kwargs, {}
    for name in _MODE_PARAMETERS:
        mode = given.get(name, defaults.get(name))
        is_writing = isinstance(mode, str) and _WRITE_MODE.fullmatch(mode)
        if is_writing and name in given:
            raise ValueError(
                f"PerProcess: expected a read-only mode, got {name}={mode!r}; every worker opens "
                "the file again, which would truncate or corrupt it"
            )
        # The flags with which shelve and dbm create a file.
        if is_writing or (name == "flag" and mode in ("c", "cf", "cs", "cu")):
            _warn_of_writing(factory, f'{name}="r"')
    row = _row_of(factory)
    if row and row.read_only_keyword and row.read_only_keyword not in given and len(args) < 2:
        _warn_of_writing(factory, f"{row.read_only_keyword}=True")


def _warn_of_writing(factory: object, cure: str) -> None:
    name = getattr(factory, "__qualname__", repr(factory))
    text = f"PerProcess: every worker will open this for writing, as {name} does; pass {cure}"
    warnings.warn(text, stacklevel=4)
