"""The attributes that `install` replaces."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

from ..._compat import DEFAULT_CONTEXT
from .patches import Targets

if TYPE_CHECKING:
    from multiprocessing.context import BaseContext

    from torch.utils.data import DataLoader

    ContextGetter: TypeAlias = Callable[[str | None], BaseContext]


def targets(get_context: ContextGetter) -> Targets:
    context_property = functools.partial(_context_property, get_context=get_context)
    return {
        "torch.utils.data.dataloader": {"DataLoader.multiprocessing_context": context_property},
        "multiprocessing.synchronize": {"SemLock.__init__": _lock_constructor},
        "multiprocessing.context": {DEFAULT_CONTEXT: _fork_on_linux},
    }


def _fork_on_linux(default: BaseContext) -> BaseContext:
    """Python 3.14's default is forkserver. Once used, it would pass for the program's own wish."""
    return default.get_context("fork") if sys.platform == "linux" else default


def _context_property(original: Any, get_context: ContextGetter) -> property:
    """A `multiprocessing_context` property that gives our context where the user chose none.

    Every iterator, torchdata's too, asks its loader for this property, so no subclass escapes.
    """

    def read(loader: DataLoader[object]) -> BaseContext | None:
        given = original.fget(loader)
        return get_context(None) if given is None and loader.num_workers > 0 else given

    def write(loader: DataLoader[object], context: Any) -> None:
        import multiprocessing

        is_real_fork = context == "fork" and "fork" in multiprocessing.get_all_start_methods()
        if context in ("fork", "forkserver", "spawn") and not is_real_fork:
            context = get_context(context)
        elif getattr(context, "is_installed", False) and not loader.num_workers:
            context = None  # Copied from a loader with workers. torch refuses it without any.
        original.fset(loader, context)

    return property(read, write)


def _lock_constructor(original: Callable[..., None]) -> Callable[..., None]:
    """A constructor that makes every lock as for spawn.

    A lock made for fork has no name, so a shared value or queue could not reach our workers.
    """

    @functools.wraps(original)
    def construct(lock: object, *args: object, ctx: BaseContext) -> None:
        import multiprocessing

        original(lock, *args, ctx=multiprocessing.get_context("spawn"))

    return construct
