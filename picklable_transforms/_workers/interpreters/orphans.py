"""Ending an interpreter whose parent was killed.

torch's workers watch for a change of their parent process, which never comes for the children of a
fork server, nor for a worker that was still starting.
"""

import contextlib
import multiprocessing.connection
import multiprocessing.resource_sharer
import os
import threading
from collections.abc import Iterator

from ..._compat.processes import temp_folder_of

_is_bound = threading.Event()


def end_with_parent(parent_sentinel: int) -> None:
    _is_bound.set()
    arguments = [parent_sentinel]
    threading.Thread(None, _wait_and_end, "end_with_parent", arguments, daemon=True).start()


@contextlib.contextmanager
def outliving_parent() -> Iterator[None]:
    """Within the block the interpreter goes on without its parent, as a forked process would."""
    _is_bound.clear()
    try:
        yield
    finally:
        _is_bound.set()


def _wait_and_end(parent_sentinel: int) -> None:
    multiprocessing.connection.wait([parent_sentinel])
    _is_bound.wait()
    # A normal exit would wait for ever for the parent to take the batches in the queue.
    with contextlib.suppress(Exception):
        multiprocessing.resource_sharer.stop(1)  # Removes its socket from the temporary folder.
        os.rmdir(temp_folder_of(multiprocessing.current_process()) or "")
    os._exit(1)
