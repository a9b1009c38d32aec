"""Starting the fork server with the libraries that the parent has imported.

Otherwise each worker of each epoch would import them again, which for Lightning takes seconds.
"""

import multiprocessing.forkserver
import multiprocessing.util
import os
import pickle
import tempfile

from ..._compat.fork_server import forget_server, server_pid
from ..libraries.imports import Imports

_REQUEST_VARIABLE = "PICKLABLE_TRANSFORMS_PRELOAD"  # server_preload.py reads it.


def ensure_running(imports: Imports) -> None:
    try:
        # multiprocessing's preload list would be imported without our sys.path.
        if server_pid() is None:
            folder = multiprocessing.util.get_temp_dir()
            with tempfile.NamedTemporaryFile(dir=folder, delete=False) as request:
                pickle.dump(imports._replace(calls=[]), request)
            os.environ[_REQUEST_VARIABLE] = request.name
        multiprocessing.forkserver.ensure_running()
    except ChildProcessError:  # A forked child cannot use its parent's server.
        forget_server()
        ensure_running(imports)
    finally:
        os.environ.pop(_REQUEST_VARIABLE, None)
