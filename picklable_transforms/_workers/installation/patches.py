"""Replacing attributes of classes, each as soon as its module has been imported."""

import functools
import sys
from collections.abc import Callable, Mapping, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# By module and then by "Class.attribute": a function from the original to its replacement.
Targets = Mapping[str, Mapping[str, Callable[[Any], Any]]]


class Patches:
    """Replaces `targets` while it is on. It is then a finder in sys.meta_path, to see imports."""

    def __init__(self, targets: Targets) -> None:
        self._targets = targets
        self._originals: dict[tuple[type, str], object] = {}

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

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """The other finders' spec, with a loader that patches the module once it has run."""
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
        for name, replace in self._targets[module.__name__].items():
            class_name, attribute = name.split(".")
            owner = getattr(module, class_name)
            original = self._originals.setdefault((owner, attribute), vars(owner)[attribute])
            setattr(owner, attribute, replace(original))
