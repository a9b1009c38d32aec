"""Ending a worker whose parent was killed.

torch's workers watch for a change of their parent process, which never comes for the children of a
fork server, nor for a worker that was still starting.
"""

import contextlib
import multiprocessing.resource_sharer
import multiprocessing.util
import os
import threading


def end_with_parent() -> None:
    threading.Thread(target=_wait_and_end, name="end_with_parent", daemon=True).start()


def _wait_and_end() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        # A normal exit would wait for ever for the parent to take the batches in the queue.
        with contextlib.suppress(Exception):
            multiprocessing.resource_sharer.stop(1)  # Removes its socket from the temporary folder.
            os.rmdir(multiprocessing.util.get_temp_dir())
        os._exit(1)
