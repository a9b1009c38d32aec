"""The modules that an epoch has added. A forked worker would import them anew in the next."""

import importlib
import sys
from types import ModuleType

from ..copying.modules import is_runtime_module
from ..libraries.exempt import is_exempt, is_left_to_torch
from ..program.modules import globals_of, is_compiled_module, is_library


class ImportedModules:
    def __init__(self) -> None:
        self._modules = sys.modules.copy()
        self.kept: dict[str, ModuleType] = {}
        self.has_grown = False  # Whether the latest epoch has left a module for good.

    def obstacle(self) -> str | None:
        """The packages of the new modules that can neither be imported again, nor stay."""
        new = self._new()
        staying = [*filter(_is_imported_once, new)]
        if not all(map(_is_compiled, staying)):  # It must not be left with a second `fractions`.
            staying += filter(_is_pythons, new)
        if obstacles := [name for name in staying if not self._can_stay(name)]:
            return ", ".join(dict.fromkeys(map(self._outermost_new, obstacles)))
        self.has_grown = bool(staying)
        self.kept |= {name: sys.modules[name] for name in staying}
        self._modules |= self.kept
        return None

    def users_modules(self) -> list[object]:
        libraries = {id(module) for module in self._modules.values()}
        modules = [sys.modules[name] for name in self._new() if not is_library(name)]
        return [
            module
            for module in modules
            if id(module) not in libraries and not is_library(globals_of(module).get("__name__"))
        ]

    def restore(self) -> None:
        """Call this once the packages are restored, which makes them forget the kept modules."""
        for name in self._new():
            sys.modules.pop(name)
        sys.modules.update(self._modules)
        importlib.invalidate_caches()  # The parent may write a module before the next epoch.
        for name, module in self.kept.items():
            package, _, attribute = name.rpartition(".")
            globals_of(sys.modules.get(package)).setdefault(attribute, module)

    def _new(self) -> list[str]:
        known = self._modules
        return [name for name, now in sys.modules.items() if known.get(name, self) is not now]

    def _outermost_new(self, name: str) -> str:
        package = name.rpartition(".")[0]
        return self._outermost_new(package) if package and package not in self._modules else name

    def _can_stay(self, name: str) -> bool:
        """A part of Python or of torch can, and so can a single module in a package that stays."""
        is_single = "__path__" not in globals_of(sys.modules[name])
        is_leaf = is_single and name.rpartition(".")[0] in self._modules
        # Its state is not restored in any case.
        is_left_alone = is_exempt(name) and name.partition(".")[0] in self._modules
        is_known = is_leaf or is_left_alone or _is_pythons(name) or is_left_to_torch(name)
        return is_runtime_module(name) or (is_library(name) and is_known)


def _is_imported_once(name: str) -> bool:
    return _is_compiled(name) or (is_library(name) and (is_exempt(name) or is_left_to_torch(name)))


def _is_compiled(name: str) -> bool:
    """Also whether compiled code has made it. OpenCV lists only such modules, and not its own."""
    module = sys.modules[name]
    is_made = is_library(name) and globals_of(module).get("__spec__", name) is None
    is_part = name in sys.builtin_module_names or is_runtime_module(name)
    return is_compiled_module(module) or is_made or is_part


def _is_pythons(name: str) -> bool:
    return name.partition(".")[0] in sys.stdlib_module_names and is_library(name)
