"""Sets up the fork server when imported. Only the server imports it, ahead of its other modules."""

import atexit
import contextlib
import importlib
import json
import os
import sys

from ..upstream.fork_server import server_address


def _import_libraries() -> None:
    """Import the libraries that workers/fork_server.py has listed in the environment."""
    if request := os.environ.pop("PICKLABLE_TRANSFORMS_PRELOAD", None):
        sys.path[:], names = json.loads(request)
        for name in names:
            with contextlib.suppress(Exception):  # A worker that needs it reports the error.
                importlib.import_module(name)


def _remove_socket(server_pid: int) -> None:
    """Remove the server's socket and its folder, which a killed parent leaves behind."""
    address = server_address()
    if os.getpid() == server_pid and isinstance(address, str):
        with contextlib.suppress(OSError):
            os.unlink(address)
            os.rmdir(os.path.dirname(address))


_import_libraries()
atexit.register(_remove_socket, os.getpid())
