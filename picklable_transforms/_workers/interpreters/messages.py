"""Sending a running process what multiprocessing can send only to one that is being started."""

import contextlib
import ctypes
import os
import socket
import stat
import sys
from collections.abc import Iterator
from multiprocessing import reduction
from typing import Any

from ..memory.spawning import as_if_spawning, dumps
from ..parts import Call

_DESCRIPTORS_AT_ONCE = 200  # Linux passes at most 253 in one message.
_received: list[int] = []
_received_files: dict[int, os.stat_result] = {}

if sys.platform == "win32":
    _duplicate, _close = reduction.duplicate, ctypes.WinDLL("kernel32").CloseHandle
else:
    _duplicate, _close = os.dup, os.close


class _Collector:
    """Stands for multiprocessing's Popen, which is asked to pass descriptors to its process."""

    def __init__(self, descriptors: list[int]) -> None:
        self._descriptors = descriptors

    def duplicate_for_child(self, number: int) -> Call:
        self._descriptors.append(number)
        return Call(_received_descriptor, len(self._descriptors) - 1)

    class DupFd:
        def __init__(self, number: int) -> None:
            self._number = number

        def detach(self) -> int:
            return self._number


class Message(_Collector):
    """An object, pickled at once. Until it is sent, it has its own duplicate of each descriptor.

    Those that nobody can close in the meantime are pickled for its `borrower`, which makes none.
    """

    def __init__(self, obj: object) -> None:
        super().__init__([])
        self.borrower, self._duplicates = _Collector(self._descriptors), list[int]()
        try:
            with as_if_spawning(self):
                self._pickle = dumps(obj)
        except BaseException:
            self.close()
            raise

    def duplicate_for_child(self, number: int) -> Call:
        self._duplicates.append(_duplicate(number))
        return super().duplicate_for_child(self._duplicates[-1])

    def close(self) -> None:
        while self._duplicates:
            _close(self._duplicates.pop())

    def send(self, line: Any, handle: int) -> None:
        """`handle` is the sentinel of the process at the other end of `line`."""
        line.send((len(self._descriptors), self._pickle))
        if sys.platform == "win32":
            line.send([reduction.duplicate(number, handle) for number in self._descriptors])
            return
        with socket.socket(fileno=os.dup(line.fileno())) as channel:
            channel.setblocking(True)
            for start in range(0, len(self._descriptors), _DESCRIPTORS_AT_ONCE):
                reduction.sendfds(channel, self._descriptors[start : start + _DESCRIPTORS_AT_ONCE])


def _received_descriptor(index: int) -> int:
    return _received[index]


def receive(line: Any) -> bytes:
    """The pickle of what was sent. It loads until the next one is received."""
    count, message = line.recv()
    _received.clear()
    _received_files.clear()
    if sys.platform == "win32":
        _received.extend(line.recv())
        return message
    with socket.socket(fileno=os.dup(line.fileno())) as channel:
        channel.setblocking(True)
        while len(_received) < count:
            _received.extend(reduction.recvfds(channel, _DESCRIPTORS_AT_ONCE))
    for number in _received:
        os.set_inheritable(number, False)
        if stat.S_ISREG((status := os.fstat(number)).st_mode):
            _received_files[number] = status
    return message


@contextlib.contextmanager
def closing_received() -> Iterator[None]:
    """Afterwards, close the files that came and are open still, as that of a `Value` stays."""
    files = _received_files.copy()
    yield
    for number, status in files.items():
        with contextlib.suppress(OSError):
            if os.path.samestat(os.fstat(number), status):
                os.close(number)
