"""One object, pickled for the workers of an epoch."""

from __future__ import annotations

import enum
import functools
import io
import os
import pickle
import sys
import weakref
import zlib
from collections.abc import Mapping, Sequence
from types import CodeType
from typing import TYPE_CHECKING, Any, NamedTuple

from ...handles.row import Call, Parts
from ...upstream import is_instance
from ..memory.tensors import bytes_of, is_private_storage
from ..program.by_name import Definition, is_definition
from ..program.modules import is_library
from .library_objects import is_kept_by_library, is_plain_value
from .worker_pickler import Substitute, WorkerPickler, set_aside

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer
    from torch import Tensor

# Only a pickle below this size lists its objects, since that takes longer than making it.
_LISTED_BELOW_BYTES = 1 << 18

# The definitions that went by value, by the id that each has in the parent. A worker sends that id
# back, so that a sample of a local class arrives as the parent's own class.
SENT_DEFINITIONS: weakref.WeakValueDictionary[int, Definition] = weakref.WeakValueDictionary()
RECEIVED_DEFINITIONS: dict[Definition, int] = {}


class _LimitedFile(io.BytesIO):
    def __init__(self, limit: int) -> None:
        super().__init__()
        self._limit = limit

    def write(self, data: ReadableBuffer, /) -> int:
        if self.tell() > self._limit:
            raise OverflowError("it is too large")
        return super().write(data)


class Pickled:
    """The pickle of one object, with facts about what it holds. It loads as a `Loadable`."""

    def __init__(
        self,
        obj: object,
        pickler_class: type[WorkerPickler] = WorkerPickler,
        substitute: Substitute | None = None,
        limit: int | None = None,
        interned: dict[int, str] | None = None,
    ) -> None:
        """Pickle `obj`, or raise OverflowError if it takes more than `limit` bytes.

        `interned` holds strings by id. Those very objects load as the worker's interned strings.
        """
        file = _LimitedFile(limit) if limit else io.BytesIO()
        self.pickler = pickler = pickler_class(file, substitute)
        if interned:  # `persistent_id` is set only if needed, as pickle calls it for every object.
            names = {key: text.encode(errors="surrogatepass") for key, text in interned.items()}
            pickler.persistent_id = lambda obj: names.get(id(obj))
        # The lists fill up while `obj` is pickled, so they are complete when their turn comes.
        pickler.dump((obj, pickler.sent_by_value, pickler.tensors))
        self.data = file.getvalue()
        if limit and self.size() > limit:
            raise OverflowError("it is too large")

    def __reduce__(self) -> Parts:
        pickler = self.pickler
        SENT_DEFINITIONS.update((id(each), each) for each in pickler.sent_by_value)
        ids = [*map(id, pickler.sent_by_value)]
        return Loadable, (pickle.PickleBuffer(self.data), pickler.buffers, pickler.set_aside, ids)

    def size(self) -> int:
        return sum(map(len, self._chunks()))

    def checksum(self) -> int:
        """A number that is the same in two processes whose objects are equal.

        It is never the same if the pickle holds shared objects, so that a worker takes the
        parent's.
        """
        total = functools.reduce(lambda total, chunk: zlib.crc32(chunk, total), self._chunks(), 0)
        return total + (os.getpid() << 32 if self.holds_shared_objects() else 0)

    def holds_shared_objects(self) -> bool:
        """Whether it holds pipes or shared memory, for which a worker's own would not do."""
        return not all(map(is_private_storage, self.pickler.set_aside))

    def _chunks(self) -> list[Any]:
        storages = filter(is_private_storage, self.pickler.set_aside)
        return [self.data, *(each.raw() for each in self.pickler.buffers), *map(bytes_of, storages)]

    def mentions(self, word: str) -> bool:
        """Whether the pickle holds `word`, a short string, which it writes after its length."""
        encoded = word.encode()[:255]
        return bytes([len(encoded)]) + encoded in self.data

    def objects(self) -> dict[int, object]:
        """The objects whose identity a program could rely on, by id. A large pickle lists none."""
        return {key: obj for key, (_, obj) in self._memo.items() if self.has_identity(obj)}

    def has_identity(self, obj: object) -> bool:
        """Whether a program could tell `obj` from a copy, so that its aliases must be kept."""
        cls = type(obj)
        if cls in (str, tuple, bytes, Call, CodeType) or issubclass(cls, enum.Enum):
            return False
        if is_definition(obj):
            return any(obj is each for each in self.pickler.sent_by_value)
        is_same_anywhere = is_plain_value(obj) or is_kept_by_library(obj)
        is_ordinary = is_instance(obj, "torch", "Tensor") or not is_same_anywhere
        return is_ordinary or not is_library(cls.__module__)

    def held_among(self, objects: Mapping[int, object]) -> set[int]:
        """The ids of those `objects` that are in this pickle."""
        if self._memo or not objects:
            return self._memo.keys() & objects.keys()
        # The memo is too large to list. A pickler that copies it takes one more reference to each
        # object in it, so the counts of references show which objects those are.
        before = [*map(sys.getrefcount, objects.values())]
        other = pickle.Pickler(io.BytesIO())
        other.memo = self.pickler.memo
        after = [*map(sys.getrefcount, objects.values())]
        return {key for key, old, new in zip(objects, before, after, strict=True) if new > old}

    @functools.cached_property
    def _memo(self) -> dict[int, tuple[int, object]]:
        return self.pickler.memo.copy() if len(self.data) < _LISTED_BELOW_BYTES else {}


class Loadable(NamedTuple):
    """What a `Pickled` arrives as. The worker decides whether and when to load it."""

    data: memoryview
    buffers: Sequence[memoryview]
    set_aside: Sequence[object]
    definition_ids: Sequence[int]

    def load(self) -> tuple[Any, list[Tensor]]:
        """The object, and the tensors in it."""
        obj, definitions, tensors = _Unpickler(self).load()
        RECEIVED_DEFINITIONS.update(zip(definitions, self.definition_ids, strict=False))
        return obj, tensors


class _Unpickler(pickle.Unpickler):
    def __init__(self, source: Loadable) -> None:
        super().__init__(io.BytesIO(source.data), buffers=source.buffers)
        self._set_aside = source.set_aside

    def persistent_load(self, name: bytes) -> str:
        return sys.intern(name.decode(errors="surrogatepass"))

    def find_class(self, module: str, name: str) -> object:
        found = super().find_class(module, name)
        return self._set_aside.__getitem__ if found is set_aside else found
