"""The pickler for the way back from a worker."""

import io
import pickle
import weakref
from collections.abc import Hashable
from multiprocessing.reduction import ForkingPickler

from .copying.classes import PARENTS_IDS
from .lambdas.by_value import ByValuePickler
from .lambdas.from_lambda import PicklableFunction
from .parts import Parts
from .program.by_name import is_definition, look_up
from .program.objects import all_classes

_classes_by_id: weakref.WeakValueDictionary[int, type] = weakref.WeakValueDictionary()


class BatchPickler(ByValuePickler):
    """Sends a class that has no name to go by as the parent's own class."""

    last_seen: object = None  # After a failure, the object that is to blame.

    def __init__(self, file: io.BytesIO) -> None:
        rules = {**ForkingPickler(file).dispatch_table, PicklableFunction: PicklableFunction.parts}
        # With multiprocessing's protocol, a read-only array arrives as it does under fork.
        super().__init__(file, rules, protocol=pickle.DEFAULT_PROTOCOL)

    def reducer_override(self, obj: object) -> Parts:
        self.last_seen = obj
        if not is_definition(obj) or look_up(obj) is obj:
            return NotImplemented
        if obj in PARENTS_IDS:
            return _parents_class, (PARENTS_IDS[obj],)
        return super().reducer_override(obj)


def note_inherited_classes() -> None:
    """In a forked worker: the classes that exist now are the parent's, under the same ids."""
    PARENTS_IDS.update((cls, id(cls)) for cls in all_classes() if isinstance(cls, Hashable))


def _parents_class(key: int) -> type:
    if key not in _classes_by_id:
        _classes_by_id[key] = next(cls for cls in all_classes() if id(cls) == key)
    return _classes_by_id[key]


_needs_code_by_value = False


def dump_batch(batch: object) -> memoryview:
    """Pickle a batch. multiprocessing's pickler is faster, so it is used until it first fails."""
    global _needs_code_by_value
    if not _needs_code_by_value:
        try:
            return ForkingPickler.dumps(batch)
        except Exception:
            _needs_code_by_value = True
    file = io.BytesIO()
    BatchPickler(file).dump(batch)
    return file.getbuffer()


def culprit_in(batch: object) -> object:
    """The object at which pickling a batch fails."""
    pickler = BatchPickler(io.BytesIO())
    try:
        pickler.dump(batch)
    except Exception:
        return pickler.last_seen
    return pickler  # Which no batch holds.
