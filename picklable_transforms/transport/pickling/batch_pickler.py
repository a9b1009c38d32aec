"""The pickler for the way back from a worker."""

import io
import pickle
from multiprocessing.reduction import ForkingPickler

from ...handles.row import Parts
from ..program.by_name import Definition, goes_by_name, is_definition
from .by_value import ByValuePickler
from .pickled import RECEIVED_DEFINITIONS, SENT_DEFINITIONS
from .worker_pickler import process_rules


class BatchPickler(ByValuePickler):
    """Sends a class that came by value back as the parent's own class."""

    def __init__(self, file: io.BytesIO) -> None:
        # With multiprocessing's protocol, a read-only array arrives as it does from a forked
        # worker.
        super().__init__(file, process_rules(), protocol=pickle.DEFAULT_PROTOCOL)

    def reducer_override(self, obj: object) -> Parts:
        if not is_definition(obj):
            return NotImplemented
        if obj in RECEIVED_DEFINITIONS and not goes_by_name(obj):
            return _original, (RECEIVED_DEFINITIONS[obj],)
        return super().reducer_override(obj)


def note_inherited_classes() -> None:
    """In a forked worker: the classes that exist now are the parent's, under the same ids."""
    RECEIVED_DEFINITIONS.update((cls, id(cls)) for cls in _all_classes() if type(cls).__hash__)


def _original(key: int) -> Definition:
    if key not in SENT_DEFINITIONS:
        SENT_DEFINITIONS[key] = next(cls for cls in _all_classes() if id(cls) == key)
    return SENT_DEFINITIONS[key]


def _all_classes() -> list[type]:
    classes: list[type] = [object]
    for cls in classes:
        classes += (sub for sub in type.__subclasses__(cls) if sub.__bases__[0] is cls)
    return classes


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
