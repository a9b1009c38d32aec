"""The fork server alone imports this module, before all others, and importing it sets it up."""

import atexit
import contextlib
import importlib
import json
import os
import sys

from ..upstream.fork_server import server_address


def _import_libraries() -> None:
    """Those that workers/fork_server.py asks for."""
    if request := os.environ.pop("PICKLABLE_TRANSFORMS_PRELOAD", None):
        sys.path[:], names = json.loads(request)
        for name in names:
            with contextlib.suppress(Exception):  # A worker that needs it will say so.
                importlib.import_module(name)


def _remove_socket(server_pid: int) -> None:
    """The parent does this, unless it was killed."""
    address = server_address()
    if os.getpid() == server_pid and isinstance(address, str):
        with contextlib.suppress(OSError):
            os.unlink(address)
            os.rmdir(os.path.dirname(address))


_import_libraries()
atexit.register(_remove_socket, os.getpid())
