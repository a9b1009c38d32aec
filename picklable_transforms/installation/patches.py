"""The two attributes that `install` replaces, each as soon as its module has been imported."""

import functools
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

ContextGetter = Callable[[str | None], Any]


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


class Patches:
    """While it is on, it is also a finder in sys.meta_path, so as to learn of the imports."""

    def __init__(self, get_context: ContextGetter) -> None:
        self._targets: dict[str, tuple[str, str, Callable[[Any], Any]]] = {
            "torch.utils.data.dataloader": (
                "DataLoader",
                "multiprocessing_context",
                functools.partial(_context_property, get_context=get_context),
            ),
            "multiprocessing.synchronize": ("SemLock", "__init__", _lock_constructor),
        }
        self._originals: dict[tuple[type, str], Any] = {}

    def switch(self, is_on: bool) -> None:
        if is_on and self not in sys.meta_path:
            sys.meta_path.insert(0, self)
            for name in self._targets.keys() & sys.modules.keys():
                self._patch(sys.modules[name])
        elif not is_on and self in sys.meta_path:
            sys.meta_path.remove(self)
            while self._originals:
                (owner, attribute), original = self._originals.popitem()
                setattr(owner, attribute, original)

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name not in self._targets:
            return None
        finders = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (each.find_spec(name, path) for each in finders if hasattr(each, "find_spec"))
        spec: Any = next(filter(None, specs), None)
        if spec:
            spec.loader.exec_module = functools.partial(self._import, spec.loader.exec_module)
        return spec

    def _import(self, execute: Callable[[ModuleType], None], module: ModuleType) -> None:
        execute(module)
        if module.__name__ in self._targets and self in sys.meta_path:
            self._patch(module)

    def _patch(self, module: ModuleType) -> None:
        class_name, attribute, replace = self._targets[module.__name__]
        owner = getattr(module, class_name)
        original = self._originals.setdefault((owner, attribute), vars(owner)[attribute])
        setattr(owner, attribute, replace(original))
