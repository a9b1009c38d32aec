"""`install`: `worker_context` for every DataLoader, in this process and in those that it starts.

This runs before the user's script, which may set variables that NumPy and torch read when they are
imported. So it imports only the standard library until a loader needs its context.
"""

import functools
import sys
from typing import TYPE_CHECKING, Literal, TypeAlias

from .. import hash_seed  # noqa: F401  # It notes the seed before the script can change it.
from .patches import Patches
from .replacements import targets
from .subprocesses import INSTALL_VARIABLE, pass_on

if TYPE_CHECKING:
    from multiprocessing.context import BaseContext

Method: TypeAlias = Literal["spawn", "forkserver"]
METHODS: tuple[Method, ...] = ("spawn",) if sys.platform == "win32" else ("spawn", "forkserver")


def install(method: Method | None = None) -> "Installation":
    """Give every DataLoader workers that are copies of this program, whoever builds it.

    On Linux they are forked, unless `method` or the program names another way to start them.
    Otherwise they come from `worker_context`. A context object that was passed to a loader is
    respected, and so is "fork" where it exists. Python processes started from now on, such as the
    ranks of `mp.spawn`, do the same. In a `with` statement, this lasts until the end of the block.
    """
    if method is not None and method not in METHODS:
        raise ValueError(f"expected method to be one of {list(METHODS)}, got {method!r}")
    return Installation(method)


class Installation:
    """One call of `install`. Leaving its `with` block undoes it."""

    def __init__(self, method: Method | None) -> None:
        self.method = method
        _active.append(self)
        _update()

    def __enter__(self) -> "Installation":
        return self

    def __exit__(self, *exception: object) -> None:
        if self in _active:
            _active.remove(self)
            _update()


def _context(named_method: str | None) -> "BaseContext":
    """The context for a loader. `named_method` is the start method that it was given, if any."""
    import multiprocessing

    wishes = (_active[-1].method, named_method, multiprocessing.get_start_method(allow_none=True))
    return _context_for(next((method for method in wishes if method in METHODS), None))


@functools.cache
def _context_for(method: Method | None) -> "BaseContext":
    if method is None and sys.platform == "linux":
        from ..forking import ForkContext

        return ForkContext()
    from ..context import installed_context

    return installed_context(method)


_active: list[Installation] = []  # The latest installation chooses the method.
_patches = Patches(targets(_context))


def _update() -> None:
    _patches.switch(is_on=bool(_active))
    pass_on(INSTALL_VARIABLE, (_active[-1].method or "default") if _active else None)
