"""Rows for Apache Arrow, whose readers do not tell where they read from."""

from typing import Any

from ..parts import Call, Parts
from .row import Handle, by_constructor, require

_MOST_BYTES = 1 << 30
_ADVICE = "Store PerProcess(pyarrow.ipc.open_file, path)."


def _copy_of_file(reader: Any) -> Parts:
    """The batches go as one array, which all workers map."""
    import numpy as np
    import pyarrow as pa

    sink, footer = pa.BufferOutputStream(), getattr(reader, "metadata", None)
    with pa.ipc.new_file(sink, reader.schema, **{"metadata": footer} if footer else {}) as writer:
        for number in range(reader.num_record_batches):
            writer.write_batch(*reader.get_batch_with_custom_metadata(number))
            require(sink.tell() < _MOST_BYTES, "it has no path to open, and is too large to copy")
    contents = Call(pa.py_buffer, np.frombuffer(sink.getvalue(), np.uint8))
    return by_constructor(reader, pa.ipc.RecordBatchFileReader, (contents,))


ROWS = [Handle("open-file", ("pyarrow.ipc:RecordBatchFileReader",), _ADVICE, _copy_of_file)]
