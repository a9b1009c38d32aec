"""Sending functions and classes by value, where a worker cannot find them by name."""

import contextlib
import functools
import importlib
import io
import marshal
import pkgutil
import sys
from collections.abc import Callable, Mapping
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any, Protocol

import cloudpickle

from ..._compat.libraries import class_by_value
from ..parts import Call, Parts
from ..program.by_name import CachedFunction, goes_by_name, is_definition
from ..program.bytecode import captured_by, modules_along, uses_of
from ..program.modules import is_importable, is_library, loaded_modules
from .library_objects import library_addresses, library_reference, or_library_object

Items = tuple[tuple[Any, Any], ...]
# An entry of a pickler's dispatch table.
Rule = Callable[[Any], Parts | str]

# The bit of `__flags__` that every class has, unless an extension declares it statically.
_HEAP_TYPE = 1 << 9
_MODULE_ATTRIBUTES = ("__name__", "__package__", "__file__")
_FUNCTION_ATTRIBUTES = ("__name__", "__qualname__", "__module__", "__doc__")


class Writer(Protocol):
    def write(self, data: bytes, /) -> object: ...


class ByValuePickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Sends by name what a worker can import, and all other code by value.

    Classes are taken apart by cloudpickle. Functions are taken apart here, since cloudpickle gives
    each its own copy of whatever it refers to, a library's random generator included.
    """

    def __init__(
        self, file: Writer, rules: Mapping[type, Rule] | None = None, **options: Any
    ) -> None:
        self.dispatch_table = {**cloudpickle.Pickler.dispatch_table, **_RULES, **(rules or {})}
        del self.dispatch_table[io.TextIOWrapper]  # cloudpickle would read the whole file.
        super().__init__(file, **options)
        self._namespaces: dict[int, Call] = {}

    @functools.cached_property
    def library_ids(self) -> Mapping[int, object]:
        return library_addresses()

    def reducer_override(self, obj: object) -> Parts:
        if is_definition(obj):
            return NotImplemented if goes_by_name(obj) else self.by_value(obj)
        return (id(obj) in self.library_ids and library_reference(obj)) or NotImplemented

    def by_value(self, definition: Any) -> Parts:
        """The parts that rebuild a function or class in a process that cannot import it."""
        if isinstance(definition, FunctionType):
            return self._function_parts(definition)
        if isinstance(definition, CachedFunction):
            return cached_function, (definition.__wrapped__, definition.cache_parameters())
        if definition.__flags__ & _HEAP_TYPE:
            return class_by_value(definition)
        if name := _importable_name(definition):
            return pkgutil.resolve_name, (name,)
        return super().reducer_override(definition)

    def _globals_of(self, fn: FunctionType) -> tuple[Call, Items]:
        """A new dict for the module of `fn`, and the values that `fn` names, to put in it."""
        namespace = fn.__globals__
        if id(namespace) not in self._namespaces:
            basics = tuple((key, namespace[key]) for key in _MODULE_ATTRIBUTES if key in namespace)
            self._namespaces[id(namespace)] = Call(dict, basics)
        names = dict.fromkeys(chain[0] for chain in uses_of(fn.__code__).chains)
        items = _items({name: namespace[name] for name in names if name in namespace})
        return self._namespaces[id(namespace)], items

    def _function_parts(self, fn: FunctionType) -> Parts:
        module = fn.__globals__.get("__name__", "")
        global_items: Items = ()
        if is_library(module) and getattr(sys.modules.get(module), "__dict__", 0) is fn.__globals__:
            namespace = Call(vars, Call(importlib.import_module, module))
        else:
            namespace, global_items = self._globals_of(fn)
        annotations = {}
        with contextlib.suppress(NameError):  # From Python 3.14, annotations are evaluated here.
            annotations = fn.__annotations__
        # The state holds tuples and no dicts, because from_lambda leaves dicts to the outer
        # pickler, which may not have filled them yet when `_fill` runs.
        state = (
            _submodules_used_by(fn),
            global_items,
            _items(captured_by(fn)),
            _items({name: getattr(fn, name) for name in _FUNCTION_ATTRIBUTES} | vars(fn)),
            tuple(map(or_library_object, fn.__defaults__ or ())),
            _items(fn.__kwdefaults__ or {}),
            _items(annotations),
        )
        return _new_function, (fn.__code__, namespace, fn.__closure__), state, None, None, _fill


def _items(mapping: Mapping[Any, object]) -> Items:
    return tuple((key, or_library_object(value)) for key, value in mapping.items())


def _new_function(
    code: CodeType, namespace: dict[str, object], cells: tuple[CellType, ...] | None
) -> FunctionType:
    namespace.setdefault("__builtins__", __builtins__)
    return FunctionType(code, namespace, closure=cells)


def _fill(fn: Any, state: tuple[Any, ...]) -> None:
    """Complete a function from `_new_function`.

    This is a separate step, since what a function refers to may refer back to the function.
    """
    submodules, global_items, cells, attributes, defaults, keyword_defaults, annotations = state
    for name in submodules:
        importlib.import_module(name)
    fn.__globals__.update(global_items)
    for index, value in cells:
        fn.__closure__[index].cell_contents = value
    for name, value in attributes:
        setattr(fn, name, value)
    fn.__defaults__, fn.__kwdefaults__ = defaults or None, dict(keyword_defaults) or None
    fn.__annotations__ = dict(annotations)


def _submodules_used_by(fn: FunctionType) -> tuple[str, ...]:
    """The submodules that must be imported before `fn` runs.

    For example, `xml.dom.Node` needs `xml.dom`, which importing `xml` does not load.
    """
    uses = uses_of(fn.__code__)
    found: list[ModuleType] = []
    for chain in uses.chains:
        found += modules_along(chain, fn.__globals__)
    packages = [value for value in captured_by(fn).values() if type(value) is ModuleType]
    for package in packages:  # The list grows as submodules are found.
        submodules = (sys.modules.get(f"{package.__name__}.{word}") for word in sorted(uses.words))
        packages += [
            submodule for submodule in filter(None, submodules) if submodule not in packages
        ]
    found += packages
    names = dict.fromkeys(module.__name__ for module in found if "." in module.__name__)
    return tuple(name for name in names if name in sys.modules and is_importable(name))


def _importable_name(cls: type) -> str | None:
    """The "module:name" under which a library keeps `cls`, or None.

    This is for an extension type, such as `lmdb.open`, that cannot go by value and whose
    `__module__` is wrong.
    """
    for name, attributes in loaded_modules():
        if attributes.get(cls.__name__) is cls and is_library(name):
            return f"{name}:{cls.__name__}"
    return None


def cached_function(fn: Callable[..., object], parameters: dict[str, Any]) -> Callable[..., object]:
    return functools.lru_cache(**parameters)(fn)


def _code_parts(code: CodeType) -> Parts:
    """Send a code object by marshal, which keeps the file's name for tracebacks.

    Version 2 of marshal gives equal bytes for equal code. It cannot write a slice, which is a
    constant from Python 3.14, so slices and nested code are pickled separately.
    """
    constants = enumerate(code.co_consts)
    apart = {index: value for index, value in constants if type(value) in (slice, CodeType)}
    rest = _with_constants(code, tuple((index, None) for index in apart))
    return _with_constants, (Call(marshal.loads, marshal.dumps(rest, 2)), tuple(apart.items()))


def _with_constants(code: CodeType, changes: Items) -> CodeType:
    constants = dict(enumerate(code.co_consts)) | dict(changes)
    return code.replace(co_consts=tuple(constants.values()))


def new_cell() -> CellType:
    return CellType()


_RULES: dict[type, Rule] = {
    # A cell loads empty, and `_fill` sets its value. Closures that shared the cell still share it.
    CellType: lambda cell: (new_cell, ()),
    CodeType: _code_parts,
    # Before Python 3.12, a cached_property holds a lock, which does not pickle.
    functools.cached_property: lambda old: (type(old), (old.func,), {"attrname": old.attrname}),
}
