"""The datasets and loaders that a stopped script has, or is about to make."""

import ast
import gc
import sys
import traceback
from collections.abc import Collection, Iterable, Iterator
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

from ..transport.unguarded import parse
from . import locations
from .loaders import is_dataset, loaders_in
from .report import Location

_LIGHTNING_HOOKS = ("lightning.pytorch.core.hooks", "pytorch_lightning.core.hooks")
_STAGES = ("train", "val", "test", "predict")


def call_lightning_hooks(already_run: Collection[CodeType]) -> Iterator[str]:
    """Makes the loaders that Lightning has not asked for yet. Yields why any could not be made."""
    bases = [sys.modules[name].DataHooks for name in _LIGHTNING_HOOKS if name in sys.modules]
    for owner in _live(lambda obj: issubclass(type(obj), tuple(bases))) if bases else ():
        for name in (f"{stage}_dataloader" for stage in _STAGES):
            hook = getattr(owner, name)
            code = getattr(hook, "__code__", None)
            if code in already_run or any(code is getattr(it, name).__code__ for it in bases):
                continue
            try:
                if any(loader.dataset is None for loader in loaders_in(hook())):
                    yield f"{type(owner).__name__}.{name}, whose dataset is not set up yet"
            except Exception as error:
                if name in ("train_dataloader", "val_dataloader") and _is_fitting(owner):
                    raise
                yield f"{type(owner).__name__}.{name}, which raised {error!r}"


def _is_fitting(owner: Any) -> bool:
    try:
        return owner.trainer.state.fn == "fit"
    except (AttributeError, RuntimeError):  # It has no trainer.
        return False


def datasets_without_loader(loaders: Iterable[Any]) -> list[Any]:
    """The live ones that no loader and no other dataset holds."""
    datasets = [each for each in _live(is_dataset) if not loaders_in(each)]
    seen: set[int] = set()
    held = _held_by([loader.dataset for loader in loaders], seen)
    held.update(id(loader.dataset) for loader in loaders)
    for dataset in datasets:
        if id(dataset) not in held:
            held |= _held_by([dataset], seen) - {id(dataset)}
    return [dataset for dataset in datasets if id(dataset) not in held]


def _live(is_wanted: Any) -> list[Any]:
    gc.collect()
    return [*filter(is_wanted, gc.get_objects())]


def _held_by(level: list[Any], seen: set[int]) -> set[int]:
    """The ids of the datasets in these objects. What is in `seen` is not looked into again."""
    held: set[int] = set()
    while level:
        parts = [*filter(gc.is_tracked, gc.get_referents(*level))]
        held.update(id(part) for part in parts if is_dataset(part))
        new = {id(part): part for part in parts if id(part) not in seen}
        seen.update(new)
        # Code leads to whole modules.
        code = type, ModuleType, FunctionType, FrameType
        level = [part for part in new.values() if not issubclass(type(part), code)]
    return held


def unreached_loaders(made: Collection[Location | None]) -> list[Location]:
    """The calls of a DataLoader, in the files that are now running, that have made none yet."""
    running = (locations.of_frame(*each) for each in traceback.walk_stack(sys._getframe()))
    found = []
    for file in sorted({location.file for location in (*running, *made) if location}):
        for node in ast.walk(tree) if (tree := parse(file)) else ():
            if isinstance(node, ast.Call) and ast.unparse(node.func).endswith("DataLoader"):
                lines = range(node.lineno, (node.end_lineno or 0) + 1)
                if not any(Location(file, line) in made for line in lines):
                    found.append(Location(file, node.lineno))
    return sorted(found)
