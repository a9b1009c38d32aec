"""Rows for what belongs to a running thread: locks and generators."""

import threading
from typing import Any

from ..parts import Parts
from .row import Handle, require

FORK_ONLY_ADVICE = (
    'Create it from the workers\' context: multiprocessing.get_context("spawn").Value(...).'
)
_Lock, _RLock = type(threading.Lock()), type(threading.RLock())


def _renew_lock(lock: Any) -> Parts:
    """Give each worker a new lock. After a fork, its thread could enter a reentrant one too."""
    require(isinstance(lock, _RLock) or not lock.locked(), "a thread holds it")
    return _new_lock, (isinstance(lock, _RLock),)


def _new_lock(is_reentrant: bool) -> object:
    return threading.RLock() if is_reentrant else threading.Lock()


ROWS = [
    Handle(
        "lock",
        (_Lock, _RLock),
        'Leave it out in __getstate__, or use multiprocessing.get_context("spawn").Lock().',
        _renew_lock,
    ),
    Handle(
        "lock",
        (f"{_Lock.__module__}:*",),
        "Leave it out in __getstate__, and renew it in __setstate__.",
    ),
    Handle(
        "generator", ("types:GeneratorType",), "Store a list, or create the generator in __iter__."
    ),
]
