"""Starting the fork server with the libraries that the user's code has imported.

Otherwise each worker of each epoch would import them again, which for Lightning takes seconds.
"""

import json
import multiprocessing.forkserver
import os
import sys

from ..transport.imports import libraries_in_use

_REQUEST_VARIABLE = "PICKLABLE_TRANSFORMS_PRELOAD"  # transport/server_preload.py reads it.


def ensure_running(with_libraries: bool) -> None:
    server = sys.modules["multiprocessing.forkserver"]._forkserver
    try:
        # The server's own list of modules would be imported without our sys.path.
        if with_libraries and server._forkserver_pid is None:
            os.environ[_REQUEST_VARIABLE] = json.dumps([[*map(str, sys.path)], libraries_in_use()])
        multiprocessing.forkserver.ensure_running()
    except ChildProcessError:  # A forked child cannot use its parent's server.
        server._forkserver_pid = server._forkserver_address = server._forkserver_alive_fd = None
        ensure_running(with_libraries)
    finally:
        os.environ.pop(_REQUEST_VARIABLE, None)
