"""The pickler for the way back from a worker."""

import io
import pickle
from multiprocessing.reduction import ForkingPickler

from ...handles.row import Parts
from ..program.by_name import Definition, is_definition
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
        if obj in RECEIVED_DEFINITIONS:
            return _original, (RECEIVED_DEFINITIONS[obj],)
        return super().reducer_override(obj)


def _original(key: int) -> Definition:
    return SENT_DEFINITIONS[key]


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
