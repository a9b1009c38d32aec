"""Keeping a worker's objects alive, so that no `__del__` removes the parent's files.

A forked worker never drops what it inherited either.
"""

import ctypes

_kept: list[object] = []


def keep_alive(*values: object) -> None:
    if not _kept:
        # A reference that is never released keeps the list alive even while the interpreter exits.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(_kept))
    _kept.append(values)
