"""`install`: a copy of the program wherever it would fork, in this process and in its children.

This runs before the user's script, which may set variables that NumPy and torch read when they are
imported. So it imports only the standard library until a process is started.
"""

import contextlib
import functools
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from .. import hash_seed  # noqa: F401  # It notes the seed before the script can change it.
from .loaders import loader_targets
from .patches import Patches
from .processes import (
    choose_again,
    choose_default,
    copying_targets,
    forget_unchosen_default,
    forking_targets,
)
from .subprocesses import INSTALL_VARIABLE, pass_on

if TYPE_CHECKING:
    from multiprocessing.context import BaseContext

Method: TypeAlias = Literal["spawn", "forkserver"]
METHODS: tuple[Method, ...] = ("spawn",) if sys.platform == "win32" else ("spawn", "forkserver")


def install(method: Method | None = None) -> "Installation":
    """Give this program a copy of itself wherever it would have forked on Linux.

    That covers the workers of every DataLoader, and multiprocessing's processes, pools, managers
    and executors. A program that asks for "spawn" for its own processes gets spawn. Python
    processes started from now on, such as the ranks of `mp.spawn`, do the same. In a `with`
    statement, this lasts until the end of the block.

    Args:
        method: "spawn" or "forkserver", to start every copy in that way. By default Linux really
            forks, and other systems spawn.
    """
    if method is not None and method not in METHODS:
        raise ValueError(f"expected method to be one of {list(METHODS)}, got {method!r}")
    return Installation(method or (_active[-1].method if _active else None))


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


def _start(process: Any) -> object:
    from ..process import start_copy

    method = _active[-1].method if _active else "spawn"  # A context may outlive its block.
    return start_copy(process, method or "spawn", functools.partial(_in_copy, method))


@contextlib.contextmanager
def _in_copy(method: Method | None) -> Iterator[None]:
    """The interpreter of a copy may be older than the installation."""
    with install(method):
        choose_default()
        yield


@functools.cache
def _patches_for(method: Method | None) -> Patches:
    really_forks = method is None and sys.platform == "linux"
    targets = forking_targets() if really_forks else copying_targets(method, _start)
    return Patches({**targets, **loader_targets(_context)})


_active: list[Installation] = []  # The latest one that names a method chooses it.
_patches: Patches | None = None


def _update() -> None:
    global _patches
    wanted = _patches_for(_active[-1].method) if _active else None
    if wanted is not _patches:
        if not _patches:
            forget_unchosen_default()
        for patches in filter(None, (_patches, wanted)):
            patches.switch(is_on=patches is wanted)
        _patches = wanted
        choose_again()
    pass_on(INSTALL_VARIABLE, (_active[-1].method or "default") if _active else None)
