"""Which of the script's globals stay behind: models, optimisers and large data that no code names.

A wrong answer is never silent, since a stand-in takes the place of what stays behind.
"""

import functools
import gc
import sys
from collections.abc import Container, Iterable, Iterator
from types import FrameType, FunctionType, GeneratorType, ModuleType
from typing import Any

from ..._compat import is_class
from ..program.bytecode import uses_of
from ..program.modules import MAIN_NAMES, globals_of
from ..program.objects import ATOMS, per_class
from .stand_ins import Absence

LEFT_BEHIND = Absence(
    "global-not-sent",
    "it is a model, an optimiser or large data of the script, which no code of the dataset names",
    "Store it on the dataset, or name it in one of the dataset's methods.",
)
_LARGE_BYTES = 1 << 20
# Code with one of these words may look up any global by a string.
_COMPUTES_NAMES = {"globals", "eval", "exec", "__main__", "__import__", "import_module", "modules"}


def is_script(namespace: dict[str, Any]) -> bool:
    return namespace.get("__name__") in MAIN_NAMES


class Economy:
    """`roots` is what is sent in any case. Nothing is found inside the objects of `boundary`."""

    def __init__(self, roots: list[object], boundary: Container[int]) -> None:
        self._roots, self._boundary = roots, boundary
        self._namespaces = {id(globals_of(module)) for module in list(sys.modules.values())}
        self._may_name_any = False

    def leaves_behind(self, value: object) -> bool:
        is_unreached = self._is_heavy(value) and id(value) not in self._reached
        return is_unreached and not self._may_name_any

    def is_held_by(self, holder: object, value: object) -> bool:
        return any(id(value) in level for level in self._levels([holder], follows_code=False))

    def _is_heavy(self, value: object) -> bool:
        if type(value) in ATOMS:
            return sys.getsizeof(value) > _LARGE_BYTES
        size = 0
        for level in self._levels([value], follows_code=False, lists_atoms=True):
            size += sum(map(_size_of, level.values()))
            if size > _LARGE_BYTES or any(map(_is_model_class, set(map(type, level.values())))):
                return True
        return False

    @functools.cached_property
    def _reached(self) -> set[int]:
        """The ids of what the roots hold, and of the globals that their code names, and so on."""
        return {key for level in self._levels(self._roots, follows_code=True) for key in level}

    def _levels(
        self, found: list[Any], follows_code: bool, lists_atoms: bool = False
    ) -> Iterator[dict[int, Any]]:
        """The objects in `found`, then those that they hold, and so on, by id."""
        seen: set[int] = set()
        while found:
            level = {id(obj): obj for obj in found if lists_atoms or type(obj) not in _SMALL}
            for key in level.keys() & seen:
                del level[key]
            seen.update(level)
            if follows_code and any(is_script(globals_of(obj)) for obj in _modules_in(level)):
                self._may_name_any = True
            for key in [key for key in level if key in self._boundary or key in self._namespaces]:
                del level[key]
            yield level
            holders = [obj for obj in level.values() if not issubclass(type(obj), _DEAD_ENDS)]
            functions = [obj for obj in level.values() if type(obj) is FunctionType]
            if not follows_code:
                holders = [obj for obj in holders if not issubclass(type(obj), type)]
            found = gc.get_referents(*holders)
            for fn in functions:
                found += fn.__closure__, fn.__defaults__, fn.__kwdefaults__, fn.__dict__
                found += self._named_by(fn) if follows_code else ()

    def _named_by(self, fn: FunctionType) -> Iterable[object]:
        namespace = fn.__globals__
        if not is_script(namespace):
            self._may_name_any |= "__main__" in fn.__code__.co_names
            return ()
        uses = uses_of(fn.__code__)
        names = {chain[0] for chain in uses.chains}
        calls = {chain[-1] for chain in uses.chains if chain[-1] not in ("eval", "modules")}
        looks_up_modules = any(chain[:2] == ("sys", "modules") for chain in uses.chains)
        self._may_name_any |= looks_up_modules or bool({*names, *calls} & _COMPUTES_NAMES)
        self._may_name_any |= "__main__" in uses.imports or "__subclasses__" in uses.words
        return [namespace[name] for name in names if name in namespace]


_SMALL = frozenset([type(None), bool, int, float])
_DEAD_ENDS = (FunctionType, ModuleType, FrameType, GeneratorType)


def _modules_in(level: dict[int, Any]) -> Iterator[object]:
    return (obj for obj in level.values() if type(obj) is ModuleType)


@per_class
def _is_model_class(cls: type) -> bool:
    return is_class(cls, "torch.nn", "Module") or is_class(cls, "torch.optim", "Optimizer")


def _size_of(obj: Any) -> int:
    cls = type(obj)
    if cls in ATOMS or cls in (list, tuple, dict, set, bytearray):
        return sys.getsizeof(obj)
    if is_class(cls, "numpy", "ndarray"):
        return obj.nbytes * (8 if obj.dtype.hasobject else 1)
    if is_class(cls, "torch", "Tensor"):
        return obj.numel() * obj.element_size()
    return cls.__basicsize__
