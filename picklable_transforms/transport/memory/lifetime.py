"""A forked worker never drops what it inherited, so no `__del__` removes the parent's files."""

import ctypes
from typing import Any

_kept: list[Any] = []


def keep_alive(*values: Any) -> None:
    if not _kept:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(_kept))  # Even while the worker exits.
    _kept.append(values)
