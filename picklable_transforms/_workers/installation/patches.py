"""Replacing attributes and entries, each as soon as its module has been imported."""

import functools
import sys
from collections.abc import Callable, Mapping, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# By module and then by a path such as "Class.attribute" or "table.key": a function from the
# original, which is None if there is none, to its replacement.
Targets = Mapping[str, Mapping[str, Callable[[Any], Any]]]


class Patches:
    """Replaces `targets` while it is on. It is then a finder in sys.meta_path, to see imports."""

    def __init__(self, targets: Targets) -> None:
        self._targets = targets
        self._originals: list[tuple[object, str, object]] = []

    def switch(self, is_on: bool) -> None:
        if is_on and self not in sys.meta_path:
            sys.meta_path.insert(0, self)
            for name in self._targets.keys() & sys.modules.keys():
                self._patch(sys.modules[name])
        elif not is_on and self in sys.meta_path:
            sys.meta_path.remove(self)
            while self._originals:
                _put(*self._originals.pop())

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """The other finders' spec, with a loader that patches the module once it has run."""
        if name not in self._targets:
            return None
        finders = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (finder.find_spec(name, path) for finder in finders if hasattr(finder, "find_spec"))
        spec: Any = next(filter(None, specs), None)
        if spec:
            spec.loader.exec_module = functools.partial(self._import, spec.loader.exec_module)
        return spec

    def _import(self, execute: Callable[[ModuleType], None], module: ModuleType) -> None:
        execute(module)
        if module.__name__ in self._targets and self in sys.meta_path:
            self._patch(module)

    def _patch(self, module: ModuleType) -> None:
        for path, replace in self._targets[module.__name__].items():
            *steps, name = path.split(".")
            owner: Any = functools.reduce(getattr, steps, module)
            original = (owner if isinstance(owner, dict) else vars(owner)).get(name)
            self._originals.append((owner, name, original))
            _put(owner, name, replace(original))


def _put(owner: object, name: str, value: object) -> None:
    match owner, value:
        case dict(table), None:
            del table[name]
        case dict(table), _:
            table[name] = value
        case _, None:
            delattr(owner, name)
        case _:
            setattr(owner, name, value)
