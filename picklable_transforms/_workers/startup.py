"""How a worker begins: it imports the parent's libraries, and then is sent the rest.

The parent starts all the workers of an epoch before it makes their copy of the program, since it
needs one of them to tell it what a fresh import gives. This module loads neither NumPy nor torch.
"""

import gc
import os
import pickle
import socket
import sys
from multiprocessing import reduction
from multiprocessing.reduction import ForkingPickler
from typing import Any

from .._compat.processes import forget_exit_handlers
from .memory.spawning import as_if_spawning

_DESCRIPTORS_AT_ONCE = 200  # Linux passes at most 253 in one message.
_received: list[int] = []


def begin(line: Any) -> object:
    """Unpickling a new worker's process object calls this, and takes the result for it."""
    gc.disable()  # Importing makes no garbage, and is a quarter faster without the search for it.
    try:
        with line:
            imports, is_surveyor = line.recv()
            imports.run()
            if is_surveyor:
                from .libraries.survey import take_survey

                line.send_bytes(take_survey())
            message = _receive(line)
    except (EOFError, ConnectionError):  # The parent has died, or has failed to make the copy.
        os._exit(1)
    process = pickle.loads(message)
    forget_exit_handlers()  # A library's handler would now act on the parent's files.
    gc.freeze()
    gc.enable()
    return process


class _Receiver:
    """Stands for multiprocessing's Popen, which is asked to pass descriptors to its process."""

    def __init__(self, process: Any) -> None:
        self._process = process
        self.descriptors: list[int] = []

    def duplicate_for_child(self, number: int) -> int:
        if sys.platform == "win32":
            return reduction.duplicate(number, self._process.sentinel)
        self.descriptors.append(number)
        return len(self.descriptors) - 1

    class DupFd:
        def __init__(self, index: int) -> None:
            self._index = index

        def detach(self) -> int:
            return _received[self._index]


def send(process: Any, line: Any, obj: object) -> None:
    """Send a running worker what multiprocessing can send only to one that is being started."""
    receiver = _Receiver(process)
    with as_if_spawning(receiver):
        message = bytes(ForkingPickler.dumps(obj))
    descriptors = receiver.descriptors
    line.send((len(descriptors), message))
    if sys.platform != "win32":
        with socket.socket(fileno=os.dup(line.fileno())) as channel:
            channel.setblocking(True)
            for start in range(0, len(descriptors), _DESCRIPTORS_AT_ONCE):
                reduction.sendfds(channel, descriptors[start : start + _DESCRIPTORS_AT_ONCE])


def _receive(line: Any) -> bytes:
    count, message = line.recv()
    _received.clear()
    if sys.platform != "win32":
        with socket.socket(fileno=os.dup(line.fileno())) as channel:
            channel.setblocking(True)
            while len(_received) < count:
                _received.extend(reduction.recvfds(channel, _DESCRIPTORS_AT_ONCE))
    return message
