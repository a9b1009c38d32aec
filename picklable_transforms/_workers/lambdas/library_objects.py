"""Objects that belong to a library, such as NumPy's global generator: a worker uses its own.

A copy would not do: DataLoader reseeds the worker's own generator, and would never reach the copy.
"""

import contextlib
import copyreg
import importlib
import io
import logging
import operator
import pickle
import random
import sys
from multiprocessing.context import get_spawning_popen
from types import BuiltinMethodType, MethodType, ModuleType
from typing import Any, NamedTuple

import cloudpickle

from ..parts import Call, Parts
from ..program.by_name import is_definition
from ..program.modules import is_library, loaded_modules

_GENERATOR_CLASSES = [
    ("numpy.random", "BitGenerator"),
    ("numpy.random", "Generator"),
    ("numpy.random", "RandomState"),
    ("torch", "Generator"),
]
_STREAMS = ("stdin", "stdout", "stderr", "__stdin__", "__stdout__", "__stderr__")


class Address(NamedTuple):
    """Where a library keeps an object: a module, and a dotted path of attributes in it."""

    module: str
    attribute: str

    def resolve(self) -> object:
        """This process's object, or None if it has none."""
        try:
            return operator.attrgetter(self.attribute)(importlib.import_module(self.module))
        except (AttributeError, ImportError):
            return None


# The address of each library object, by id, since most are unhashable. An entry may be stale, so it
# is checked on use.
_addresses: dict[int, Address] = {}
_indexed_modules: set[str] = set()


def library_addresses() -> dict[int, Address]:
    """Index any newly imported libraries, and return the addresses of library objects by id.

    An object whose id is missing belongs to no library. For any other, ask `address_of`.
    """
    if len(_indexed_modules) != len(sys.modules):
        modules = dict(loaded_modules())
        for name, attributes in modules.items():
            # Programs and the REPL put values of their own in builtins.
            if name not in _indexed_modules and name != "builtins" and is_library(name):
                _index(name, attributes.copy())
        _indexed_modules.clear()
        _indexed_modules.update(modules)
    for name in reversed(_STREAMS):  # Programs replace these at any time.
        _addresses[id(getattr(sys, name))] = Address("sys", name)
    _addresses.pop(id(None), None)
    return _addresses


def _index(module: str, attributes: dict[str, Any]) -> None:
    for name, value in attributes.items():
        # `random.random`, for one, is a method of a hidden generator.
        if type(value) in (MethodType, BuiltinMethodType):
            name, value = f"{name}.__self__", value.__self__
        if not is_plain_value(value) and not name.startswith("__"):
            _addresses.setdefault(id(value), Address(module, name))


def is_plain_value(obj: object) -> bool:
    """Whether `obj` pickles as a name, or is a constant, such as a dtype, whose copy is as good."""
    cls = type(obj)
    is_named = is_definition(obj) or issubclass(cls, ModuleType | logging.Logger)
    if obj is None or obj is ... or is_named:
        return True
    return cls.__hash__ not in (None, object.__hash__)


def address_of(obj: object) -> Address | None:
    """Where a library keeps `obj`, or None if `obj` is to be pickled as usual.

    It knows only the objects that `library_addresses` has indexed.
    """
    address = _addresses.get(id(obj))
    if address is None or address.resolve() is not obj:
        return None
    if address.module == "sys" and address.attribute in _STREAMS:
        return address
    # An object of the user's class stays the user's, even if a library holds it.
    is_of_users_class = not is_library(type(obj).__module__)
    if is_of_users_class or _pickles_as_name(obj):
        return None
    return address


def is_generator(obj: object) -> bool:
    """Whether `obj` holds a random state. A `random_source()` only refers to NumPy's state."""
    classes = (getattr(sys.modules.get(module), name, ()) for module, name in _GENERATOR_CLASSES)
    return issubclass(type(obj), (random.Random, *classes)) and not hasattr(obj, "borrows_state")


def library_reference(obj: object) -> Parts | None:
    """The parts that load as the worker's own version of `obj`, or None if it is no library's.

    A copy goes along, because the program may have changed the object, such as a global config.
    """
    address = address_of(obj)
    if address is None:
        return None
    has_settings = not is_generator(obj) and (
        address.module.partition(".")[0] not in sys.stdlib_module_names
    )
    is_for_new_process = get_spawning_popen() is not None
    copy = None if address.module == "sys" else _copy_of(obj)
    return _own_object, (address, copy, has_settings and is_for_new_process)


def or_library_object(value: object) -> object:
    """`value`, or a reference to it if it is a library's dict, list or set.

    A pickler writes these types out without calling `reducer_override`.
    """
    is_candidate = type(value) in (dict, list, set) and id(value) in library_addresses()
    reference = is_candidate and library_reference(value)
    return Call(reference[0], *reference[1]) if reference else value


def _own_object(address: Address, copy: bytes | None, takes_parents_contents: bool) -> object:
    """This process's object at `address`, or the parent's copy if there is none."""
    own = address.resolve()
    if own is None:  # The parent's library made the object after its import.
        if copy is None:
            raise pickle.UnpicklingError(
                f"{address.module}.{address.attribute} cannot be pickled, and importing "
                f"{address.module} does not make it; look it up where it is used"
            )
        return pickle.loads(copy)
    if takes_parents_contents and copy is not None and _copy_of(own) != copy:
        with contextlib.suppress(Exception):  # Many objects pickle, and then do not load.
            parents_object = pickle.loads(copy)
            return own if update_in_place(own, parents_object) else parents_object
    return own


def update_in_place(target: Any, source: Any) -> bool:
    """Give `target` the contents of `source`, as unpickling would. False if that cannot be done."""
    if type(target) is not type(source) or is_plain_value(target):
        return False
    parts = source.__reduce_ex__(pickle.DEFAULT_PROTOCOL)
    state = parts[2] if len(parts) > 2 else None
    if isinstance(target, dict | set | list):
        target.clear()
        (target.extend if isinstance(target, list) else target.update)(source)
    if state is not None and hasattr(type(target), "__setstate__"):
        target.__setstate__(state)
    elif isinstance(state, dict):
        vars(target).update(state)
    else:
        return isinstance(target, dict | set | list)
    return True


def _pickles_as_name(obj: object) -> bool:
    try:
        return type(obj) in copyreg.dispatch_table or isinstance(obj.__reduce_ex__(4), str)
    except Exception:
        return False


def _copy_of(obj: object) -> bytes | None:
    """A pickle of the contents of a library's object, or None if it does not pickle."""

    class Copier(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, part: object) -> Parts:
            # SciPy's distributions, for one, hold NumPy's global generator.
            if part is not obj and (address := address_of(part)):
                return _own_object, (address, None, False)
            if isinstance(part, io.TextIOWrapper):  # cloudpickle would read the whole file.
                raise pickle.PicklingError
            return super().reducer_override(part)

    file = io.BytesIO()
    try:
        Copier(file).dump(obj)
    except Exception:
        return None
    return file.getvalue()
