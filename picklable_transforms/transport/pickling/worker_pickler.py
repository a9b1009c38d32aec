"""The pickler for the way to a worker: code by value, handles reopened, tensors set aside."""

from __future__ import annotations

import io
import pickle
import sys
from collections.abc import Callable
from multiprocessing.reduction import ForkingPickler
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from ...handles.arrays import root_of
from ...handles.row import Call, Parts
from ...handles.same_file import forget_open_files
from ...handles.table import row_of
from ...upstream import is_instance
from ...upstream.processes import is_connection
from ...upstream.pytorch import wrapped_datapipe
from ..memory.shared_memory import SharedRegions
from ..memory.spawning import Descriptor
from ..memory.tensors import is_cpu_storage
from ..program.by_name import Definition, goes_by_name, is_definition
from ..program.modules import MAIN_NAMES
from ..program.namespaces import Home, Place, home_of
from .by_value import ByValuePickler, Items, Rule, Writer
from .from_lambda import PicklableFunction
from .library_objects import library_reference

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from torch import Tensor

# Returns the parts to send for an object, or NotImplemented to leave it to the usual rules.
Substitute = Callable[[object], Parts]

# Workers share an array of this size or more, such as a 32x32 colour image.
_SHARED_BYTES = 2048


def process_rules() -> dict[type, Rule]:
    """The rules that multiprocessing has for locks and pipes, and torch for tensors."""
    rules = dict(ForkingPickler(io.BytesIO()).dispatch_table)
    return rules | {PicklableFunction: PicklableFunction.parts}


def set_aside(index: int) -> object:
    """A placeholder call for an object that travels outside the pickle.

    The unpickler of `Loadable` replaces this function with a lookup of `index`.
    """
    raise pickle.UnpicklingError("this pickle loads only with the objects that were set aside")


class WorkerPickler(ByValuePickler):
    """Pickles a dataset, and lists the code that it meets, since that code may read globals."""

    def __init__(self, file: Writer, substitute: Substitute | None = None) -> None:
        self.buffers: list[pickle.PickleBuffer] = []
        self.set_aside: list[object] = []  # Storages, pipes and such, which travel separately.
        self.tensors: list[Tensor] = []
        self.code: list[Definition | ModuleType] = []
        self.sent_by_value: list[Definition] = []
        self.bound_methods: set[str] = set()
        # The addresses of the tensor storages that a NumPy array is a view of.
        self.viewed_storages: set[int] = set()
        self._substitute = substitute
        # A substitute marks a diagnosis, whose workers must not write to the user's memory.
        self._shares_memory = not substitute
        self._shared_regions = SharedRegions()
        self._ordinary_classes: set[type] = set()
        self._tensor = getattr(sys.modules.get("torch"), "Tensor", ())
        forget_open_files()
        super().__init__(
            file,
            process_rules(),
            protocol=pickle.HIGHEST_PROTOCOL,
            buffer_callback=_large_buffer_collector(self.buffers),
        )

    def reducer_override(self, obj: Any) -> Parts:
        if id(obj) in self.library_ids and (reference := library_reference(obj)):
            return reference
        cls: type = type(obj)
        if cls in self._ordinary_classes:
            return NotImplemented
        if self._substitute and (parts := self._substitute(obj)) is not NotImplemented:
            return parts
        if is_definition(obj):
            return self._definition_parts(obj)
        if cls is MethodType:
            self.bound_methods.add(getattr(obj, "__name__", ""))
            return NotImplemented
        if cls is BuiltinFunctionType:
            return _builtin_parts(obj)
        if issubclass(cls, ModuleType):
            return self._module_parts(obj)
        if issubclass(cls, dict) and cls.__dictoffset__ and id(vars(obj)) == id(obj):
            return _new_attribute_dict, (cls,), None, None, iter(dict.items(obj))
        if issubclass(cls, np.ndarray):
            return self._array_parts(obj)
        if isinstance(obj, self._tensor) and obj.device.type == "cpu":
            self.tensors.append(obj)
            return NotImplemented
        may_share = self._shares_memory and is_cpu_storage(obj)
        if may_share and (parts := self._shared_regions.storage_parts(obj)) is not NotImplemented:
            return parts
        if isinstance(obj, self._tensor) or is_pickled_per_worker(obj):
            self.set_aside.append(obj)
            return set_aside, (len(self.set_aside) - 1,)
        if (pipe := wrapped_datapipe(obj)) is not None:
            return cls, (pipe,)  # DataLoader's wrapper would send its DataPipe by plain pickle.
        if (row := row_of(cls)) and row.reopen:
            return row.reopen(obj)
        return self._ordinary_parts(obj)

    def goes_by_name(self, definition: Definition) -> bool:
        return goes_by_name(definition)

    def globals_of(self, fn: FunctionType) -> tuple[Call, Items]:
        """The worker's own globals of the function's module. Their values travel separately."""
        return Call(Home.globals, home_of(fn)), ()

    def _array_parts(self, array: NDArray[Any]) -> Parts:
        """Keeps an array in its shared memory or mapped file, if it has one. Others are copied."""
        cls: type = type(array)
        may_share = self._shares_memory and cls is np.ndarray
        if may_share and (parts := self._shared_regions.array_parts(array)) is not NotImplemented:
            return parts
        if isinstance(base := root_of(array).base, self._tensor):
            self.viewed_storages.add(base.untyped_storage().data_ptr())
        if (row := row_of(cls)) and row.reopen:
            parts = row.reopen(array)
            return _strided_array_parts(array) if parts is NotImplemented else parts
        return self._ordinary_parts(array)

    def _ordinary_parts(self, obj: object) -> Parts:
        """Leaves `obj` to pickle, unless its `__getattr__` would keep it from loading."""
        cls = type(obj)
        if _forwards_attributes(cls) and cls not in self.dispatch_table:
            return _forwarder_parts(obj)
        if not self._substitute:  # A substitute must be asked about every object.
            self._ordinary_classes.add(cls)
        return NotImplemented

    def _definition_parts(self, definition: Definition) -> Parts:
        self.code.append(definition)
        if not self.goes_by_name(definition):
            self.sent_by_value.append(definition)
            return self.by_value(definition)
        # The script is `__main__` here, and `__mp_main__` in a worker.
        if definition.__module__ in MAIN_NAMES:
            return _from_script, (definition.__qualname__,)
        return NotImplemented

    def _module_parts(self, module: ModuleType) -> Parts:
        self.code.append(module)
        return Home.module, (home_of(module),)


def _builtin_parts(fn: BuiltinFunctionType) -> Parts:
    """Send a pybind11 function as an attribute of its module.

    Before pybind11 3, such a function looks like a method of a capsule, and so would not load.
    """
    module = sys.modules.get(fn.__module__)
    is_in_capsule = type(fn.__self__).__name__ == "PyCapsule"
    is_named = is_in_capsule and getattr(module, fn.__name__, None) is fn
    return (getattr, (module, fn.__name__)) if is_named else NotImplemented


def _strided_array_parts(obj: NDArray[Any]) -> Any:
    """Send a large strided view, such as `table[:, :-1]`, as a contiguous copy that workers share.

    NumPy would write the view into the pickle itself, for each worker to copy.
    """
    is_array = type(obj) is np.ndarray and not obj.dtype.hasobject
    if not is_array or obj.nbytes < _SHARED_BYTES or obj.flags.forc:
        return NotImplemented
    return np.ascontiguousarray(obj).__reduce_ex__(pickle.HIGHEST_PROTOCOL)


def _forwards_attributes(cls: type) -> bool:
    return _defines(cls, "__getattr__") and not _defines(cls, "__setstate__")


def _defines(cls: type, name: str) -> bool:
    return any(name in vars(base) for base in cls.__mro__)


def _forwarder_parts(obj: Any) -> Parts:
    """The usual parts of an object with `__getattr__`, plus a function that sets its state.

    Otherwise pickle would ask the empty object for `__setstate__`, and its `__getattr__` would
    recurse.
    """
    parts = obj.__reduce_ex__(pickle.HIGHEST_PROTOCOL)
    has_state = isinstance(parts, tuple) and 3 <= len(parts) <= 5
    return (*parts, *[None] * (5 - len(parts)), _set_attributes) if has_state else parts


def _set_attributes(obj: object, state: Any) -> None:
    attributes, slots = state if isinstance(state, tuple) else (state, {})
    if attributes:
        vars(obj).update(attributes)
    for name, value in slots.items():
        object.__setattr__(obj, name, value)


def _new_attribute_dict(cls: type[object]) -> object:
    """An empty dict with `self.__dict__ = self`, which pickle would turn into two dicts."""
    obj = cls.__new__(cls)
    object.__setattr__(obj, "__dict__", obj)
    return obj


def _from_script(qualified_name: str) -> object:
    first, *rest = qualified_name.split(".")
    found = Place(Home("__main__"), (first,)).get()
    for name in rest:
        found = getattr(found, name)
    return found


def is_pickled_per_worker(obj: object) -> bool:
    """Whether multiprocessing or torch pickles `obj` for one receiving process at a time."""
    return (
        type(obj) is Descriptor
        or is_connection(obj)
        or is_instance(obj, "socket", "socket")
        or is_instance(obj, "torch", "UntypedStorage")
        or is_instance(obj, "torch.cuda", "Event")
    )


def _large_buffer_collector(
    buffers: list[pickle.PickleBuffer],
) -> Callable[[pickle.PickleBuffer], bool]:
    """A `buffer_callback` that adds large buffers to `buffers`, and leaves small ones in band.

    Large arrays then need not be copied into the pickle and out again.
    """

    def is_in_band(buffer: pickle.PickleBuffer) -> bool:
        if is_large := buffer.raw().nbytes >= _SHARED_BYTES:
            buffers.append(buffer)
        return not is_large

    return is_in_band
