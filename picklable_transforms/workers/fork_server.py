"""Starting the fork server with the libraries that the user's code has imported.

Otherwise each worker of each epoch would import them again, which for Lightning takes seconds.
"""

import json
import multiprocessing.forkserver
import os
import sys

from ..transport.program.imports import libraries_in_use
from ..upstream.fork_server import forget_server, server_pid

_REQUEST_VARIABLE = "PICKLABLE_TRANSFORMS_PRELOAD"  # transport/server_preload.py reads it.


def ensure_running(with_libraries: bool) -> None:
    try:
        # multiprocessing's preload list would be imported without our sys.path, so the libraries
        # are named in an environment variable.
        if with_libraries and server_pid() is None:
            os.environ[_REQUEST_VARIABLE] = json.dumps([[*map(str, sys.path)], libraries_in_use()])
        multiprocessing.forkserver.ensure_running()
    except ChildProcessError:  # A forked child cannot use its parent's server.
        forget_server()
        ensure_running(with_libraries)
    finally:
        os.environ.pop(_REQUEST_VARIABLE, None)
