"""Giving a kept interpreter the parent's present standard output, which a new one inherits."""

import contextlib
import os
import sys
from typing import Any

from ..handles.descriptors import Descriptor, file_descriptor
from ..parts import Call

# A process on Windows takes them from its console.
_NUMBERS = () if sys.platform == "win32" else (1, 2)


def current() -> list[Call]:
    """Loading these takes the streams over."""
    calls = []
    for number in _NUMBERS:
        with contextlib.suppress(OSError):  # The program has closed it.
            os.fstat(number)
            calls.append(Call(_take, Descriptor(number), number))
    return calls


def _take(duplicate: Any, number: int) -> None:
    _move(file_descriptor(duplicate, os.O_WRONLY), number)


def release() -> None:
    for number in _NUMBERS:
        _move(os.open(os.devnull, os.O_WRONLY), number)


def _move(source: int, number: int) -> None:
    if source != number:
        os.dup2(source, number)
        os.close(source)


def keep_the_rest_from_children() -> None:
    """A command that held our pipes would make us seem alive for as long as it ran."""
    for number in map(int, os.listdir("/dev/fd") if _NUMBERS else ()):
        with contextlib.suppress(OSError):  # The listing's own descriptor is closed by now.
            os.set_inheritable(number, number <= max(_NUMBERS))
