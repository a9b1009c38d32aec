"""The datasets and loaders that a stopped script has, or is about to make."""

from __future__ import annotations

import ast
import gc
import inspect
import sys
import traceback
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from types import CodeType, FrameType, FunctionType, MethodType, ModuleType
from typing import TYPE_CHECKING, Any

from ..._compat.libraries import lightning_training_source
from ..._workers.program.modules import parse
from .. import locations
from ..report import Location
from ..trial.plan import is_dataset, loaders_in, looks_like_dataset

if TYPE_CHECKING:
    from ..trial.plan import Loader

_LIGHTNING_HOOKS = ("lightning.pytorch.core.hooks", "pytorch_lightning.core.hooks")
_STAGES = ("train", "val", "test", "predict")
# A class with more objects than this, such as one for sentences, is not taken for a dataset.
_MOST_LOOKALIKES = 10


def call_lightning_hooks(already_run: Collection[CodeType]) -> Iterator[str]:
    """Make the loaders that Lightning has not asked for yet. Yield why any could not be made."""
    bases = [sys.modules[name].DataHooks for name in _LIGHTNING_HOOKS if name in sys.modules]
    if not bases:
        return
    for owner in _live(lambda obj: issubclass(type(obj), tuple(bases))):
        for name in (f"{stage}_dataloader" for stage in _STAGES):
            hook = getattr(owner, name)
            code: Any = getattr(inspect.unwrap(hook), "__code__", None)
            # Code of another name is a decorator's, which may have run for a different hook.
            has_run = code in already_run and code.co_name == name
            if has_run or any(code is getattr(base, name).__code__ for base in bases):
                continue
            try:
                if any(loader.dataset is None for loader in loaders_in(hook())):
                    yield f"{type(owner).__name__}.{name}, whose dataset is not set up yet"
            except Exception as error:
                if name == "train_dataloader" and _gives_training_data(owner):
                    raise
                yield f"{type(owner).__name__}.{name}, which raised {error!r}"


def _gives_training_data(owner: Any) -> bool:
    try:
        trainer = owner.trainer
        return trainer.state.fn == "fit" and lightning_training_source(trainer) is owner
    except (AttributeError, RuntimeError):  # The module has no trainer.
        return False


def is_making_a_dataset() -> bool:
    """Whether this thread is in the constructor of a dataset."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        code = frame.f_code
        if code.co_name in ("__init__", "__post_init__") and code.co_argcount:
            owner = frame.f_locals.get(code.co_varnames[0])
            if is_dataset(owner) or (not callable(owner) and looks_like_dataset(owner)):
                return True
    return False


def datasets_without_loader(loaders: Sequence[Loader]) -> list[object]:
    """The datasets in memory that no loader and no other dataset holds."""
    datasets = {id(dataset): dataset for dataset in _live_datasets() if not loaders_in(dataset)}
    seen: set[int] = set()
    held = _held_by([[loader.dataset, loader.collate_fn] for loader in loaders], datasets, seen)
    for key, dataset in datasets.items():
        if key not in held:
            held |= _held_by([dataset], datasets, seen) - {key}
    return [dataset for key, dataset in datasets.items() if key not in held]


def _live_datasets() -> list[object]:
    """The datasets in memory, whether or not they derive from torch's class.

    Callable lookalikes are left out, since a model may have items too.
    """
    found = _live(lambda obj: is_dataset(obj) or (not callable(obj) and looks_like_dataset(obj)))
    counts = Counter(map(type, found))
    return [obj for obj in found if is_dataset(obj) or counts[type(obj)] <= _MOST_LOOKALIKES]


def _live(is_wanted: Callable[[object], bool]) -> list[object]:
    """The wanted objects in memory. For speed, one object of each class answers for the rest."""
    gc.collect()
    objects = gc.get_objects()
    samples = {id(type(obj)): obj for obj in objects}
    wanted = {key for key, obj in samples.items() if is_wanted(obj)}
    return [obj for obj in objects if id(type(obj)) in wanted]


def _held_by(level: list[object], wanted: Collection[int], seen: set[int]) -> set[int]:
    """The `wanted` ids that the objects in `level` hold, at any depth. Skips and extends `seen`."""
    held: set[int] = set()
    while level:
        parts = {id(part): part for part in filter(gc.is_tracked, gc.get_referents(*level))}
        held.update(key for key in parts if key in wanted)
        # Code is not followed, since it leads to every global of its module.
        code = type, ModuleType, FunctionType, FrameType, MethodType
        new = (part for key, part in parts.items() if key not in seen)
        level = [part for part in new if not issubclass(type(part), code)]
        seen.update(parts)
    return held


def unreached_loaders(made: Collection[Location | None]) -> list[Location]:
    """The `DataLoader(...)` calls that have not run, in files that are running or made a loader."""
    running = (locations.of_frame(*entry) for entry in traceback.walk_stack(sys._getframe()))
    found = []
    for file in sorted({location.file for location in (*running, *made) if location}):
        for node in ast.walk(tree) if (tree := parse(file)) else ():
            if isinstance(node, ast.Call) and ast.unparse(node.func).endswith("DataLoader"):
                lines = range(node.lineno, (node.end_lineno or 0) + 1)
                if not any(Location(file, line) in made for line in lines):
                    found.append(Location(file, node.lineno))
    return sorted(found)
