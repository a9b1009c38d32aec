"""The picklers of `worker_context`: one for the way to a worker, and one for the way back."""

import io
import pickle
import weakref
from multiprocessing.reduction import ForkingPickler
from typing import IO, Any

from ..transport.by_name import goes_by_name, is_definition
from ..transport.by_value import ByValuePickler
from ..transport.from_lambda import PicklableFunction
from .reopening import reopening

# Both by the id that a definition has in the parent.
_SENT: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
_RECEIVED: dict[Any, int] = {}


class WorkerPickler(ByValuePickler):
    """multiprocessing's rules for tensors and locks, with code by value and files reopened."""

    def __init__(self, file: IO[bytes]) -> None:
        rules = {**ForkingPickler(file).dispatch_table, PicklableFunction: PicklableFunction.parts}
        super().__init__(file, rules)
        self._by_value: dict[int, Any] = {}

    def reducer_override(self, obj: Any) -> Any:
        if is_definition(obj) and not goes_by_name(obj):
            self._by_value[id(obj)] = obj
        parts = super().reducer_override(obj)
        return reopening(obj) if parts is NotImplemented else parts

    def receipt(self) -> "_Receipt":
        """To be pickled last, so that the worker knows which definitions came by value."""
        return _Receipt(self._by_value)


class _Receipt:
    def __init__(self, definitions: dict[int, Any]) -> None:
        self._definitions = definitions

    def __reduce__(self) -> tuple[Any, ...]:
        _SENT.update(self._definitions)
        return _receive, (list(self._definitions.items()),)


def _receive(definitions: list[tuple[int, Any]]) -> None:
    _RECEIVED.update((definition, key) for key, definition in definitions)


class BatchPickler(WorkerPickler):
    """Sends a class that came by value back as the parent's own class."""

    def reducer_override(self, obj: Any) -> Any:
        if not is_definition(obj):
            return NotImplemented
        if obj in _RECEIVED:
            return _original, (_RECEIVED[obj],)
        return ByValuePickler.reducer_override(self, obj)


def _original(key: int) -> Any:
    return _SENT[key]


class Parcel:
    """Pickles as `contents`, but by the rules of `pickler`, whichever pickler is asked."""

    def __init__(self, contents: Any, pickler: type[WorkerPickler]) -> None:
        self._contents, self._pickler = contents, pickler

    def __reduce__(self) -> tuple[Any, ...]:
        file = io.BytesIO()
        pickler = self._pickler(file)
        pickler.dump((self._contents, pickler.receipt()))
        return _open_parcel, (file.getvalue(),)


def _open_parcel(data: bytes) -> Any:
    return pickle.loads(data)[0]
