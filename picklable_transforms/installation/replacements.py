"""The two attributes that `install` replaces."""

import functools
from collections.abc import Callable
from typing import Any

from .patches import Targets

ContextGetter = Callable[[str | None], Any]


def targets(get_context: ContextGetter) -> Targets:
    context_property = functools.partial(_context_property, get_context=get_context)
    return {
        "torch.utils.data.dataloader": {"DataLoader.multiprocessing_context": context_property},
        "multiprocessing.synchronize": {"SemLock.__init__": _lock_constructor},
    }


def _context_property(original: Any, get_context: ContextGetter) -> property:
    """Every iterator, torchdata's too, asks its loader for this, and so no subclass escapes."""

    def read(loader: Any) -> Any:
        given = original.fget(loader)
        return get_context(None) if given is None and loader.num_workers > 0 else given

    def write(loader: Any, context: Any) -> None:
        import multiprocessing

        is_real_fork = context == "fork" and "fork" in multiprocessing.get_all_start_methods()
        if context in ("fork", "forkserver", "spawn") and not is_real_fork:
            context = get_context(context)
        elif getattr(context, "is_installed", False) and not loader.num_workers:
            context = None  # It was copied from a loader that had workers.
        original.fset(loader, context)

    return property(read, write)


def _lock_constructor(original: Any) -> Any:
    """A lock made for fork has no name, so a shared value or queue could not reach our workers."""

    @functools.wraps(original)
    def construct(lock: Any, *args: Any, ctx: Any) -> None:
        import multiprocessing

        original(lock, *args, ctx=multiprocessing.get_context("spawn"))

    return construct
