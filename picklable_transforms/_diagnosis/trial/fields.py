"""Taking a batch or a global apart into plain values, which any process can keep and compare."""

import argparse
import contextlib
import enum
import itertools
import math
import pickle
import re
import sys
import zlib
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..._compat import is_instance
from ..._compat.pytorch import as_plain_tensors
from ..._transforms.values import is_tensor
from ..._workers.copying.instances import pickles_itself
from ..._workers.lambdas.library_objects import is_generator
from ..._workers.program.by_name import is_definition
from ..._workers.program.modules import is_library
from ..._workers.program.objects import (
    ATOMS,
    compiled_base,
    container_base,
    contents_of,
    dict_of,
    is_hashed_by_value,
    slot_values,
)

# A longer sequence of one type is a column, such as a batch's samples, and not a record.
_RECORD_LENGTH = 8
_DEPTH = 24
# Of a global, this many entries of each container are read, and of each array, and in all.
_ENTRIES, _NUMBERS, _FIELDS = 1000, 1 << 22, 20_000
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


class Step(NamedTuple):
    text: str  # Such as "[0]" or ".size". It is empty for a part that only a pickle has.
    field: str  # The same for all the items of a column.


class Value(NamedTuple):
    """One object, without the objects inside it."""

    kind: str  # Its class, with any dtype.
    size: object = None  # Its shape, its length or its keys.
    data: Any = None  # A text or an array.


Path: TypeAlias = tuple[Step, ...]
Fields: TypeAlias = dict[Path, Value]  # Each comes before those inside it.
_Parts: TypeAlias = Iterable[tuple[Step, object]]


def whole_fields(name: str, obj: object) -> Fields:
    """Every bit of `obj`. The arrays are copies."""
    return dict(_Splitter().walk(name, obj))


def sampled_fields(name: str, obj: object, attributes: Collection[str] | None) -> Fields:
    """A bounded part of `obj`, as texts. Of a config, only `attributes`, unless that is None."""
    return dict(_Sampler(attributes).walk(name, obj, _FIELDS))


def as_text(path: Path) -> str:
    """An expression for the object, or for its holder if it is in that one's pickle alone."""
    return "".join(step.text for step in visible(path))


def visible(path: Path) -> Path:
    return tuple(itertools.takewhile(lambda step: step.text, path))


def _step(text: str) -> Step:
    return Step(text, text)


class _Splitter:
    def walk(self, name: str, root: object, room: float = math.inf) -> Iterator[tuple[Path, Value]]:
        queue: deque[tuple[Path, tuple[object, ...]]] = deque([((_step(name),), (root,))])
        while queue:
            path, lineage = queue.popleft()
            *holders, obj = lineage
            value, parts = Value(type(obj).__name__), list[tuple[Step, object]]()
            is_open = type(obj) in ATOMS or (room > 0 and len(path) < _DEPTH)
            if is_open and not any(obj is holder for holder in holders):
                with contextlib.suppress(Exception):  # Only its class can be compared.
                    value, parts = self._split(obj)
            yield path, value
            room -= len(parts)
            queue.extend(((*path, step), (*lineage, part)) for step, part in parts)

    def _split(self, obj: Any) -> tuple[Value, list[tuple[Step, object]]]:
        cls = type(obj)
        kind = cls.__name__
        if cls in ATOMS or _is_told_by_repr(cls):
            return Value(kind, None, self._text(obj)), []
        if is_definition(obj) or issubclass(cls, ModuleType):
            return _code_value(obj), [*_captured(obj)]
        if is_instance(obj, "PIL.Image", "Image"):
            pixels = self._numbers(np.asarray(obj))
            extras = {"mode": obj.mode, "palette": obj.getpalette(), "info": obj.info}
            return Value("Image", obj.size, pixels), [*_named(extras)]
        value, parts = self._contents(obj, kind)
        is_opaque = compiled_base(cls) not in (object, SimpleNamespace) or (
            is_library(cls.__module__) and pickles_itself(cls) and cls is not SimpleNamespace
        )
        if value is None and is_opaque:
            value, parts = _pickled(obj, kind)
            if is_library(cls.__module__):
                return value, [*parts]
        return value or Value(kind), [*parts, *_named(self._attributes(obj))]

    def _contents(self, obj: Any, kind: str) -> tuple[Value | None, _Parts]:
        """For an array or a container. For any other object the value is None."""
        cls = type(obj)
        if is_tensor(obj):
            return self._tensor(obj, kind)
        if issubclass(cls, np.ndarray | np.generic):
            return self._array(np.asarray(obj), f"{kind} of {obj.dtype}")
        if issubclass(cls, set | frozenset):
            return Value(kind, len(obj), self._text(sorted(map(_label, obj)))), ()
        if issubclass(cls, dict):
            return self._mapping(contents_of(obj), kind)
        if issubclass(cls, tuple) or container_base(cls):
            items = list(tuple.__iter__(obj)) if issubclass(cls, tuple) else contents_of(obj)
            return Value(kind, len(items)), self._items(items)
        return None, ()

    def _tensor(self, tensor: Any, kind: str) -> tuple[Value, _Parts]:
        torch = sys.modules["torch"]
        with as_plain_tensors():
            kind = f"{kind} of {tensor.dtype}" + (", with grad" if tensor.requires_grad else "")
            if tensor.is_nested:
                return Value(f"nested {kind}"), self._items(list(tensor.unbind()))
            shape, tensor = tuple(tensor.shape), tensor.detach().cpu()
            if tensor.layout is not torch.strided:
                entries = tensor.to_sparse().coalesce()
                parts = {"indices()": entries.indices(), "values()": entries.values()}
                return Value(f"{kind}, {tensor.layout}", shape), _named(parts)
            tensor = tensor.dequantize() if tensor.is_quantized else tensor
            if tensor.is_floating_point() and tensor.itemsize < 4:  # NumPy lacks most of these.
                tensor = tensor.float()
            return Value(kind, shape, self._numbers(tensor.numpy(force=True))), ()

    def _array(self, array: Any, kind: str) -> tuple[Value, _Parts]:
        if array.dtype.names:
            columns = ((_step(f"[{name!r}]"), array[name]) for name in array.dtype.names)
            return Value(kind, array.shape), columns
        if array.dtype.hasobject:
            return Value(kind, array.shape), self._items(array.flat, ".flat")
        return Value(kind, array.shape, self._numbers(array)), ()

    def _mapping(self, pairs: list[Any], kind: str) -> tuple[Value, _Parts]:
        entries = {_label(key): entry for key, entry in pairs}
        return Value(kind, frozenset(entries)), _keyed(entries)

    def _items(self, items: Any, prefix: str = "") -> _Parts:
        indices = self._indices(len(items))
        is_column = len(items) > _RECORD_LENGTH and len({type(items[i]) for i in indices}) == 1
        for index in indices:
            text = f"{prefix}[{index}]"
            yield Step(text, f"{prefix}[*]" if is_column else text), items[index]

    def _indices(self, length: int) -> range:
        return range(length)

    def _attributes(self, obj: object) -> dict[str, object]:
        return (dict_of(obj) or {}) | slot_values(obj)

    def _numbers(self, array: Any) -> object:
        return array.copy()

    def _text(self, obj: object) -> str:
        return repr(obj) if type(obj) in ATOMS else _ADDRESS.sub("", repr(obj))


class _Sampler(_Splitter):
    """It leaves out what rightly differs between processes, such as the state of a generator."""

    def __init__(self, attributes: Collection[str] | None) -> None:
        self._wanted = attributes

    def _split(self, obj: Any) -> tuple[Value, list[tuple[Step, object]]]:
        return (Value(type(obj).__name__), []) if is_generator(obj) else super()._split(obj)

    def _mapping(self, pairs: list[Any], kind: str) -> tuple[Value, _Parts]:
        if len(pairs) <= _ENTRIES:
            return super()._mapping(pairs, kind)
        chosen = (pairs[index] for index in self._indices(len(pairs)))
        return Value(kind, len(pairs)), _keyed({_label(key): entry for key, entry in chosen})

    def _indices(self, length: int) -> range:
        return range(0, length, length // _ENTRIES + 1)

    def _attributes(self, obj: object) -> dict[str, object]:
        cls, attributes = type(obj), super()._attributes(obj)
        is_own = not any(is_library(base.__module__) for base in cls.__mro__[:-1])
        if self._wanted is None or not (is_own or cls in (argparse.Namespace, SimpleNamespace)):
            return attributes
        return {name: value for name, value in attributes.items() if name in self._wanted}

    def _numbers(self, array: Any) -> str:
        chosen = array.flat[:: array.size // _NUMBERS + 1]
        start = ", ".join(map(str, chosen[:4]))
        return f"[{start}]" if array.size <= 4 else _abridged(f"[{start},", chosen.tobytes())

    def _text(self, obj: object) -> str:
        if isinstance(obj, bytes | str) and len(obj) > _ENTRIES:
            data = obj if isinstance(obj, bytes) else obj.encode(errors="replace")
            return _abridged(repr(obj[:20]), data)
        return super()._text(obj).replace("__mp_main__", "__main__")


def _abridged(start: str, data: bytes) -> str:
    return f"{start} ... with the checksum {zlib.crc32(data):08x}"


def _is_told_by_repr(cls: type) -> bool:
    """Whether it is a value such as a Path or a date. Their insides hold caches."""
    is_standard = str(cls.__module__).partition(".")[0] in sys.stdlib_module_names
    has_repr = any("__repr__" in vars(base) for base in cls.__mro__[:-1])
    is_value = is_standard and is_hashed_by_value(cls) and has_repr
    is_holder = issubclass(cls, tuple | frozenset) or cls.__name__ == "method"
    return issubclass(cls, enum.Enum) or (is_value and not is_holder)


def _label(key: object) -> str:
    """A text for a key, or a member of a set, that is the same in every process."""
    if type(key) in ATOMS:
        return repr(key)
    values = whole_fields("", key).values()
    return ", ".join(str(value.data) for value in values if value.data is not None)


def _code_value(code: Any) -> Value:
    """A worker has another name for the script, so the module of the user's code is left out."""
    if type(code) is not FunctionType:
        return Value(type(code).__name__, None, getattr(code, "__qualname__", code.__name__))
    return Value(f"function {code.__qualname__} of line {code.__code__.co_firstlineno}")


def _captured(code: object) -> _Parts:
    if type(code) is FunctionType and not is_library(code.__globals__.get("__name__")):
        yield _step(".__defaults__"), code.__defaults__
        for name, cell in zip(code.__code__.co_freevars, code.__closure__ or (), strict=True):
            yield Step("", name), cell.cell_contents


def _pickled(obj: Any, kind: str) -> tuple[Value, _Parts]:
    """For an object whose state is in compiled code, or whose library knows what counts."""
    parts = obj.__reduce_ex__(pickle.DEFAULT_PROTOCOL)
    if isinstance(parts, str):
        return Value(kind, None, parts), ()
    padded: tuple[Any, ...] = (*parts, None, None, None)
    arguments, state, items, pairs = padded[1:5]
    inner = {"arguments": arguments, "items": [*(items or ())], "pairs": dict(pairs or ())}
    has_names = type(state) is dict and all(type(name) is str for name in state)
    inner |= {} if has_names else {"state": state}
    hidden = ((Step("", name), part) for name, part in inner.items())
    return Value(kind), [*hidden, *_named(state if has_names else {})]


def _named(attributes: dict[str, Any]) -> _Parts:
    return ((_step(f".{name}"), value) for name, value in attributes.items())


def _keyed(entries: dict[str, object]) -> _Parts:
    return ((_step(f"[{label}]"), entry) for label, entry in entries.items())
