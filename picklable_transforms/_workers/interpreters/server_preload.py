"""Sets up the fork server when imported. Only the server imports it, ahead of its other modules."""

import atexit
import contextlib
import gc
import os
import pickle

from ..._compat.fork_server import server_address


def _import_libraries() -> None:
    """Import the libraries that fork_server.py has listed in a file."""
    if request := os.environ.pop("PICKLABLE_TRANSFORMS_PRELOAD", None):
        with open(request, "rb") as file:
            imports = pickle.load(file)
        os.remove(request)
        gc.disable()
        imports.run()
        gc.freeze()
        gc.enable()


def _remove_socket(server_pid: int) -> None:
    """Remove the server's socket and its folder, which a killed parent leaves behind."""
    address = server_address()
    if os.getpid() == server_pid and isinstance(address, str):
        with contextlib.suppress(OSError):
            os.unlink(address)
            os.rmdir(os.path.dirname(address))


_import_libraries()
atexit.register(_remove_socket, os.getpid())
