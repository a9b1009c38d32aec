"""What a worker's pickler would do with one object, worked out without side effects."""

import io
import pickle
import sys
from multiprocessing.reduction import ForkingPickler
from pickle import DEFAULT_PROTOCOL
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._compat import is_instance
from ..._compat.processes import is_fork_only_lock
from ..._compat.pytorch import is_compiled, wrapped_datapipe
from ..._transforms.values import is_storage, is_tensor
from ..._workers.batch_pickler import BatchPickler
from ..._workers.copying import rules as copying
from ..._workers.copying.builtin_types import DICT_VIEWS
from ..._workers.handles.arrays import mapped_file
from ..._workers.handles.descriptors import Descriptor
from ..._workers.handles.row import CannotReopen
from ..._workers.handles.same_file import forget_open_files
from ..._workers.handles.table import advice_on, row_of, row_of_unpicklable
from ..._workers.lambdas.library_objects import address_of, is_generator, library_addresses
from ..._workers.memory.arrays import Memory
from ..._workers.memory.spawning import is_pickled_per_worker
from ..._workers.program.by_name import goes_by_name, is_definition, look_up
from ..._workers.program.bytecode import captured_by
from ..._workers.program.modules import MAIN_NAMES, is_library, script_file
from .. import locations
from ..report import Location, Severity

LARGE_BYTES = 256 << 20

_COMPILED_ADVICE = (
    "Store PerProcess(torch.compile, function), so that each worker compiles for itself, or put "
    "@torch.compile on the def."
)


class Problem(NamedTuple):
    kind: str
    message: str
    location: Location | None = None
    severity: Severity = "error"
    advice: str | None = None


_FORK_ONLY = Problem("start-method", "a lock that was made for the fork start method")


class Rules:
    """Judges objects as the pickler of a plain spawn would, or with `by_value` as ours would."""

    def __init__(self, by_value: bool, is_batch: bool = False) -> None:
        self._batch_pickler = BatchPickler(io.BytesIO()) if by_value and is_batch else None
        self._reopens = by_value and not is_batch
        self._copying = copying.Rules(
            copying.Rehearsal((), sys.modules).is_sendable, Memory(is_shared=True)
        )
        self._table = (self._batch_pickler or ForkingPickler(io.BytesIO())).dispatch_table
        self._is_ordinary: dict[type, bool] = {}  # Whether its objects can skip the close look.
        # Objects that their __getstate__ changed, by id. A second pickling would show no change.
        self._changed: dict[int, Problem] = {}
        self._lossy: dict[type, object] = {}
        forget_open_files()
        if self._reopens:
            library_addresses()  # For `address_of`.

    def examine(self, obj: Any) -> tuple[Any, Problem | None]:
        """The parts that `obj` is sent as, in the form of `__reduce__`, and what is wrong with it.

        The parts are None if there are none to look into.
        """
        cls = type(obj)
        try:
            if self._reopens:
                return self._examine_for_copy(obj)
            if self._is_ordinary.get(cls):
                return obj.__reduce_ex__(DEFAULT_PROTOCOL), None
            if cls is np.ndarray and obj.base is None and not obj.dtype.hasobject:
                return None, _copy_warning(obj) if obj.nbytes >= LARGE_BYTES else None
            return self._examine_closely(obj)
        except Exception as error:
            # torch's wrapper pickles its whole DataPipe in one call, which hides the culprit.
            if (pipe := wrapped_datapipe(obj)) is not None:
                return (cls, (pipe,)), None
            if problem := self._changed.get(id(obj)):  # Its first pickling has broken it.
                return None, problem._replace(severity="error")
            return None, _refusal(obj, error, self._reopens)

    def _examine_for_copy(self, obj: Any) -> tuple[Any, Problem | None]:
        """As `worker_context` would send it. Its classes and modules go whatever they hold."""
        if type(obj) is FunctionType and not goes_by_name(obj):
            return (tuple, (), [*captured_by(obj).values(), obj.__defaults__]), None
        is_code = is_definition(obj) or issubclass(type(obj), (ModuleType, BuiltinFunctionType))
        if is_code or is_tensor(obj) or is_pickled_per_worker(obj) or address_of(obj):
            return None, None
        if is_fork_only_lock(obj):
            return None, _FORK_ONLY
        parts = self._copying.parts_of(obj)
        if is_generator(obj):
            return None, _stored_generator(obj)
        is_numbers = isinstance(obj, np.ndarray) and not obj.dtype.hasobject
        return None if is_numbers or isinstance(parts, str) else parts, None

    def _examine_closely(self, obj: Any) -> tuple[Any, Problem | None]:
        # A tensor's subclass is not in the table: it pickles as any object, with its attributes.
        if is_tensor(obj) and type(obj) in self._table:
            is_refused = obj.requires_grad and not obj.is_leaf
            message = "a tensor that is part of an autograd graph"
            return None, Problem("requires-grad", message) if is_refused else None
        if is_storage(obj) or type(obj) is Descriptor:  # torch would move it to shared memory.
            return None, None
        if is_instance(obj, "multiprocessing.synchronize", "SemLock"):
            return None, _FORK_ONLY if is_fork_only_lock(obj) else None
        pickler = self._batch_pickler
        if pickler and (parts := pickler.reducer_override(obj)) is not NotImplemented:
            return parts, None
        if is_definition(obj):
            return None, None if goes_by_name(obj) else _naming_problem(obj)
        if isinstance(obj, np.ndarray) and not obj.dtype.hasobject:
            return None, _copy_warning(obj)  # Its __reduce__ would copy it.
        if is_generator(obj):
            obj.__reduce_ex__(DEFAULT_PROTOCOL)  # Raises for a generator such as SystemRandom.
            return None, _stored_generator(obj)
        cls: type = type(obj)
        if reducer := self._table.get(cls):
            return reducer(obj), None
        has_own_state = cls.__dictoffset__ and _has_users_getstate(cls)
        parts = self._watched_parts(obj) if has_own_state else obj.__reduce_ex__(DEFAULT_PROTOCOL)
        if (row := row_of(cls)) and not issubclass(cls, np.ndarray):
            pickle.dumps(obj)  # If a part of a handle fails, the finding is about the handle.
            # One of a million molecules speaks for all.
            if row.loss and self._lossy.get(cls, obj) is obj and (loss := row.loss(obj)):
                self._lossy[cls] = obj
                return None, Problem("lost-in-pickle", loss, None, "warning", row.advice)
        if problem := _getattr_problem(cls, parts):
            return parts, problem
        self._is_ordinary[cls] = not row_of(cls) and not has_own_state
        return parts, self._changed.get(id(obj))

    def _watched_parts(self, obj: object) -> Any:
        """Reduce `obj`, and note it if that replaces or deletes one of its attributes."""
        before = dict(vars(obj))
        parts = obj.__reduce_ex__(DEFAULT_PROTOCOL)
        after = vars(obj)
        if lost := [name for name, old in before.items() if after.get(name, after) is not old]:
            message = f"its __getstate__ has changed `{lost[0]}` in the main process too"
            location = locations.of_definition(type(obj).__getstate__)
            self._changed[id(obj)] = Problem("getstate-changes", message, location, "warning")
        return parts


def _stored_generator(generator: object) -> Problem:
    message = "a random generator, whose draws repeat in every worker and epoch"
    return Problem("stored-rng", message, None, "warning", advice_on(type(generator)))


def _has_users_getstate(cls: type) -> bool:
    method = getattr(cls, "__getstate__", None)
    return isinstance(method, FunctionType) and not is_library(method.__module__)


def _naming_problem(definition: Any) -> Problem:
    """Why a worker cannot find this function or class by its name."""
    name, is_class = definition.__qualname__, isinstance(definition, type)
    found = look_up(definition)
    if not is_class and found is not definition and (problem := _wrapper_problem(definition)):
        return problem
    if definition.__name__ == "<lambda>":
        kind, message = "lambda", "a lambda, which has no name for a worker to import"
    elif "<locals>" in name:
        kind = "local-class" if is_class else "local-function"
        message = f"{name} is defined inside a function"
    elif found is None and definition.__module__ not in sys.modules:
        kind, message = "not-importable", f"a worker cannot import {definition.__module__}"
    elif found is None:
        kind, message = "runtime-class", f"{definition.__module__} has nothing named {name}"
    elif is_class and found in definition.__mro__[1:]:
        kind = "runtime-class"
        message = f"this {name} was made at run time, and has its base's name"
    elif found is not definition:
        kind, message = "shadowed", f"the name {name} now stands for something else"
    elif definition.__module__ not in MAIN_NAMES:
        kind, message = "not-importable", f"a worker cannot import {definition.__module__}"
    elif script_file():
        kind, message = "under-guard", f"{name} is defined under the `__main__` guard"
    else:
        kind, message = "notebook", f"{name} is defined in a notebook, or at a prompt"
    return Problem(kind, message, locations.of_definition(definition))


def _wrapper_problem(fn: Any) -> Problem | None:
    """The problem if `fn` is a decorator's result, whose name still leads to the original."""
    name = fn.__qualname__
    if is_compiled(fn):
        message = f"the result of torch.compile({name}), which has no name of its own"
        return Problem("wrapper", message, advice=_COMPILED_ADVICE)
    is_wrapper = hasattr(fn, "__wrapped__") and "<" not in name
    message = f"a decorator's wrapper around {name}, which has no name of its own"
    return Problem("wrapper", message) if is_wrapper else None


def _copy_warning(array: NDArray[Any]) -> Problem | None:
    if mapped_file(array) is not None:
        kind, what = "memmap", "a memory map"
    elif array.nbytes >= LARGE_BYTES:
        kind, what = "large-array", "an array"
    else:
        return None
    message = f"{what} of {array.nbytes / 1e6:.3g} MB, copied into every worker"
    return Problem(
        kind, message, None, "warning", advice_on(np.ndarray) if kind == "memmap" else None
    )


def _refusal(obj: object, error: Exception, is_reopening: bool) -> Problem:
    """The problem of an object whose pickling raised `error`."""
    cls = type(obj)
    message = f"{cls.__name__} objects cannot be pickled"
    if cls is ModuleType or cls in DICT_VIEWS:
        return Problem("module" if cls is ModuleType else "dict-view", message)
    row = row_of_unpicklable(cls)
    if row is None or issubclass(cls, np.ndarray):
        message = f"pickling this {cls.__name__} raised {type(error).__name__}: {error}"
        return Problem("unpicklable", message, locations.of_error(error))
    if isinstance(error, CannotReopen) and not is_reopening:
        message = str(error)
    elif is_reopening and row.reopen:
        message = f"this {cls.__name__} cannot be opened again in a worker: {error}"
    return Problem(row.kind, message, advice=row.advice)


def _getattr_problem(cls: Any, parts: Any) -> Problem | None:
    """The problem if `__getattr__` raises as loading looks for `__setstate__` on a blank object."""
    has_state = len(parts) > 2 and parts[2] is not None
    is_blank_with_state = has_state and len(parts[1]) == 1 and parts[1][0] is cls
    if not is_blank_with_state or not hasattr(cls, "__getattr__") or hasattr(cls, "__del__"):
        return None
    try:
        getattr(cls.__new__(cls), "__setstate__", None)
    except Exception as error:
        message = f"{cls.__name__}.__getattr__ raises {type(error).__name__} while it is loaded"
        return Problem("getattr-recursion", message, locations.of_error(error))
    return None
