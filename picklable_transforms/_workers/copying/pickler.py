"""The pickler of the copy. It writes a series of steps, which share one memo."""

import importlib
import operator
import pickle
import sys
from collections import deque
from collections.abc import Callable, Iterator
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import IO, Any, NamedTuple

from ..._compat import is_instance
from ..._compat.cpython import class_namespace
from ..handles.row import Call, Parts, require
from ..libraries.changes import calls_for
from ..libraries.comparison import Comparison
from ..libraries.exempt import is_exempt
from ..libraries.settings import apply_setting, current_settings, is_redirected
from ..libraries.survey import Address
from ..memory.spawning import is_pickled_per_worker
from ..program.by_name import is_definition, look_up
from ..program.bytecode import strings_after_is
from ..program.modules import globals_of, is_library
from ..program.objects import is_compiled, set_attribute
from ..program.top_level import recipe_for
from . import classes, modules
from .builtin_types import function_parts
from .economy import LEFT_BEHIND, Economy, is_script
from .instances import fill
from .rules import FORK_ONLY, Rehearsal, Rules, Substitute, absence_of
from .stand_ins import Absence, Recipe, attempt, is_stand_in, stand_in

_DEEPEST = 20
_STREAMS = ("stdin", "stdout", "stderr")


class Options(NamedTuple):
    substitute: Substitute | None = None  # A diagnosis has copies sent in place of what is shared.
    cuts_chains: bool = False  # Whether to count how deeply objects are nested, which takes time.
    literals: tuple[str, ...] = ()  # The strings that the user's code compares with `is`.


class _EndOfObject:
    """The last part of an object's state. pickle does not tell otherwise when it is done."""


class CopyPickler(pickle.Pickler):
    def __init__(
        self,
        file: IO[bytes],
        add_buffer: Callable[[pickle.PickleBuffer], None],
        comparison: Comparison,
        options: Options,
    ) -> None:
        self.steps = 0
        self.per_worker: list[object] = []  # Pipes and such, which travel separately.
        self.addresses: dict[int, Address] = {}
        self.literals = {id(text): text for text in options.literals}
        self._comparison, self._options = comparison, options
        self._imported = comparison.survey.modules
        # By id, what to send in an object's place: the number of its address, or a call.
        self._references: dict[int, int | Call] = dict(comparison.numbers)
        self._module_calls: dict[int, Call] = {}  # By the id of the module's globals.
        self._kept: list[object] = []  # Holds what these two list, so that no id is reused.
        self._later: deque[Iterator[Call]] = deque()
        self._global: tuple[dict[str, Any], str] | None = None  # The one being pickled.
        self._finds_subclasses = False
        self._depth = 0
        self._rehearsal = Rehearsal(self._references, self._imported)
        self._rules = Rules(self._rehearsal.is_sendable, shares_memory=not options.substitute)
        super().__init__(file, pickle.HIGHEST_PROTOCOL, buffer_callback=add_buffer)

    def write(self, contents: object) -> None:
        """Write the program, then the libraries' changes, and last of all `contents`."""
        listed = modules.users_modules(self._imported)
        copied = {id(it): it for it in listed.values() if self._is_copied_module(it)}
        namespaces = [globals_of(module) for module in copied.values()]
        self._refer_to_what_every_process_has(namespaces)
        changes = self._comparison.changes()
        patches = [*calls_for(changes, self._comparison, self._rehearsal.is_sendable)]
        settings = [Call(apply_setting, *item) for item in current_settings().items()]
        always_sent = [[*it.values()] for it in namespaces if not is_script(it)]
        self._contents = contents
        self._economy = Economy(
            [contents, always_sent, patches, settings], self._comparison.numbers
        )
        self._step(
            Call(modules.list_modules, {n: it for n, it in listed.items() if id(it) in copied})
        )
        self._steps(self._filling(namespaces))
        self._step(Call(modules.list_modules, listed))
        self._steps(iter([*patches, *settings]))
        self._step(contents)
        if self._finds_subclasses:
            self._step(Call(classes.register_in_order, classes.users_classes_by_age()))
        self._step(contents)  # Only a reference by now.

    def _is_copied_module(self, module: object) -> bool:
        name = globals_of(module).get("__name__")
        is_imported = is_library(name) and sys.modules.get(str(name)) is module
        is_known = id(module) in self._comparison.numbers
        is_source = issubclass(type(module), ModuleType) and not modules.is_compiled_module(module)
        return is_source and not is_known and not is_imported

    def _refer_to_what_every_process_has(self, copied: list[dict[str, Any]]) -> None:
        for namespace in copied:
            self._module_call(namespace)
        for module in list(sys.modules.values()):
            if namespace := globals_of(module):
                self._references.setdefault(id(namespace), Call(vars, module))
        for text in self.literals.values():
            self._references[id(text)] = Call(_interned, text.encode(errors="surrogatepass"))
        for name in _STREAMS:
            if (stream := getattr(sys, name)) and (name == "stdin" or not is_redirected(stream)):
                self._references[id(stream)] = Call(getattr, sys, name)
            if stream := getattr(sys, f"__{name}__"):
                self._references[id(stream)] = Call(getattr, sys, f"__{name}__")

    def _step(self, obj: object) -> None:
        self._steps(iter([obj]))

    def _steps(self, steps: Iterator[Any]) -> None:
        """Write each step, and after it those that it has put off."""
        for step in steps:
            self.dump(step)
            self.steps += 1
            while self._later:
                for put_off in self._later.popleft():
                    self.dump(put_off)
                    self.steps += 1

    def _module_call(self, namespace: dict[str, Any]) -> Call:
        """The call that makes an empty module, whose globals stand for `namespace`."""
        call = self._module_calls[id(namespace)] = Call(modules.new_module)
        self._references[id(namespace)] = Call(vars, call)
        self._kept.append(namespace)
        return call

    def _filling(self, namespaces: list[dict[str, Any]]) -> Iterator[Call]:
        """Set the globals in the order in which they were made, as each may need earlier ones."""
        tables = [(namespace, modules.globals_to_send(namespace)) for namespace in namespaces]
        for is_first_pass in (True, False):
            for namespace, values in tables:
                for name, value in values.items():
                    if modules.is_basic(name, value) == is_first_pass:
                        if is_script(namespace) and self._economy.leaves_behind(value):
                            value = Call(stand_in, type(value), LEFT_BEHIND)
                        self._global = namespace, name
                        yield Call(operator.setitem, namespace, name, value)
                        self._global = None
        for namespace, values in tables:
            yield Call(modules.put_in_order, namespace, list(values))

    def persistent_id(self, obj: object) -> int | Call | None:
        reference = self._references.get(id(obj))
        if reference is not None and type(reference) is int and reference not in self.addresses:
            self.addresses[reference] = self._comparison.survey.address(reference)
        return reference

    def reducer_override(self, obj: Any) -> Any:
        if type(obj) is Call:
            return NotImplemented
        try:
            return self._parts_of(obj)
        except (RecursionError, MemoryError):
            raise
        except Exception as error:
            absence = absence_of(obj, error)
            return stand_in, (type(obj), absence, self._recipe_for(obj, absence))

    def _parts_of(self, obj: Any) -> Any:
        if is_definition(obj):
            return NotImplemented if self._goes_by_name(obj) else self._definition_parts(obj)
        if issubclass(type(obj), ModuleType):
            return self._module_parts(obj)
        substitute = self._options.substitute
        if substitute and (parts := substitute(obj)) is not NotImplemented:
            return parts
        if is_pickled_per_worker(obj):
            is_on_gpu = is_instance(obj, "torch", "Tensor")
            require(
                not is_on_gpu or self._economy.is_held_by(self._contents, obj), "it is on a GPU"
            )
            self.per_worker.append(obj)
            return sent_separately, (len(self.per_worker) - 1,)
        if type(obj) is CodeType:
            self._note_code(obj)
        elif type(obj) is BuiltinFunctionType and (by_name := self._builtin_parts(obj)):
            return by_name
        parts = self._rules.parts_of(obj)
        if isinstance(parts, str):
            return modules.named_parts(obj, parts)
        return self._cut_if_deep(obj, parts) if self._options.cuts_chains else parts

    def _cut_if_deep(self, obj: object, parts: Parts) -> Parts:
        """Put off filling an object that is nested so deeply that pickle would give up."""
        if type(obj) is _EndOfObject:
            self._depth -= 1
            return tuple, ()
        if parts[-1] is not fill:
            return parts
        if self._depth == _DEEPEST:
            self._later.append(iter([Call(fill, obj, parts[2])]))
            return parts[:2]
        self._depth += 1
        return *parts[:2], (*parts[2], _EndOfObject()), *parts[3:]

    def _goes_by_name(self, definition: Any) -> bool:
        """Whether it has no address, and yet importing its module gives it."""
        home = definition.__module__
        if any(definition is type(value) for value in (None, ..., NotImplemented)):
            return True
        is_compared = home in self._imported and not is_exempt(home)
        is_imported = is_library(home) or modules.is_compiled_module(sys.modules.get(home))
        is_python = not issubclass(type(definition), type) or not is_compiled(definition)
        if is_python and (is_compared or not is_imported):
            return False
        is_patch = (
            type(definition) is FunctionType and id(definition.__globals__) in self._module_calls
        )
        return not is_patch and look_up(definition) is definition

    def _definition_parts(self, definition: Any) -> Parts:
        if type(definition) is FunctionType:
            self._adopt(definition.__globals__)
            return function_parts(definition)
        if not issubclass(type(definition), type):
            return self._rules.parts_of(definition)
        if is_compiled(definition):
            return modules.compiled_class_parts(definition)
        early, late = classes.members_of(definition)
        self._later.append(iter([Call(_finish_class, definition, late, [*vars(definition)])]))
        blueprint = id(definition), *classes.blueprint_of(definition)
        return attempt, (type, classes.copy_class, *blueprint), early, None, None, _set_members

    def _adopt(self, namespace: dict[str, Any]) -> None:
        """Send the globals of a module that is not listed, or of an `exec`, as a module's are."""
        if id(namespace) not in self._references:
            self._module_call(namespace)
            self._later.append(self._filling([namespace]))

    def _module_parts(self, module: ModuleType) -> Parts:
        namespace = globals_of(module)
        name = namespace.get("__name__")
        if modules.is_compiled_module(module) and not is_library(name):
            return attempt, (ModuleType, modules.load_compiled, name, namespace["__file__"])
        if id(namespace) not in self._module_calls:
            if is_library(name) and sys.modules.get(str(name)) is module:
                return attempt, (ModuleType, importlib.import_module, name)
            self._references.pop(id(namespace), None)
            self._adopt(namespace)
        if type(module) is not ModuleType:
            self._later.append(iter([Call(set_attribute, module, "__class__", type(module))]))
        return _itself, (self._module_calls[id(namespace)],)

    def _builtin_parts(self, builtin: Any) -> Parts | None:
        """A compiled function goes as an attribute of its module. Its methods pickle themselves."""
        module: Any = sys.modules.get(builtin.__module__)
        if getattr(module, builtin.__name__, None) is builtin:
            return attempt, (type(builtin), getattr, module, builtin.__name__)
        if module and builtin.__self__ is module and builtin.__module__ in self._imported:
            # A patch has taken its name. Addresses are looked up before any patch is applied.
            number = -id(builtin)
            self.addresses[number] = builtin.__module__, builtin.__name__
            self._references[id(builtin)] = number
            self._kept.append(builtin)
            return _itself, (builtin,)
        return None

    def _note_code(self, code: CodeType) -> None:
        self._finds_subclasses |= "__subclasses__" in code.co_names
        self.literals.update((id(text), text) for text in strings_after_is(code))

    def _recipe_for(self, obj: object, absence: Absence) -> Recipe | None:
        """How a worker can make `obj` for itself, if it is, or is inside, the global at hand."""
        if not self._global or absence is FORK_ONLY:  # A worker's own lock would guard nothing.
            return None
        namespace, name = self._global
        expression, value = recipe_for(namespace, name), namespace.get(name)
        is_sequence = hasattr(type(value), "__getitem__") or hasattr(type(value), "__iter__")
        may_be_dataset = expression and value is not obj and is_sequence
        if not expression or (may_be_dataset and self._economy.is_held_by(self._contents, value)):
            return None  # A dataset's constructor never runs again.
        return Recipe(namespace, name, expression)


def sent_separately(index: int) -> object:
    """A placeholder. The unpickler replaces it with a lookup in the list of such objects."""
    raise pickle.UnpicklingError("this pickle loads only with the objects that go with it")


def _itself(obj: object) -> object:
    return obj


def _interned(text: bytes) -> str:
    return sys.intern(text.decode(errors="surrogatepass"))


def _set_members(cls: type, members: dict[str, object]) -> None:
    for name, value in members.items() if not is_stand_in(cls) else ():
        # A compiled metaclass makes some members itself, as that of ctypes makes the fields.
        if not (is_stand_in(value) and name in vars(cls)):
            set_attribute(cls, name, value)


def _finish_class(cls: type, members: dict[str, object], order: list[str]) -> None:
    _set_members(cls, members)
    if not is_stand_in(cls):
        modules.put_in_order(class_namespace(cls), order)
