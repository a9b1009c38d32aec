"""The pickler of the copy. It writes a series of steps, which share one memo."""

import gc
import itertools
import pickle
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import IO, Any

from ..._compat import is_instance
from ..._compat.cpython import class_namespace
from ..handles.row import require
from ..libraries.changes import calls_for
from ..libraries.comparison import Comparison, is_the_script
from ..libraries.imports import Surroundings
from ..libraries.settings import apply_settings, current_settings, is_redirected
from ..libraries.survey import Address
from ..memory.arrays import Memory
from ..memory.spawning import is_pickled_per_worker
from ..parts import Call, Parts
from ..program.by_name import is_definition
from ..program.objects import contents_of, is_compiled, set_contents
from . import classes, modules, sets
from .economy import Economy, is_script
from .functions import Functions
from .instances import fill
from .namespaces import Namespaces, Table
from .rules import FORK_ONLY, Rehearsal, Rules, Substitute, absence_of
from .skeleton import FIRST_NUMBER, Skeleton
from .stand_ins import attempt, is_stand_in, passed_on, stand_in

_DEEPEST = 20
_STREAMS = ("stdin", "stdout", "stderr")


@dataclass
class Lessons:
    """What earlier passes have found out about the program, which made them start again."""

    cuts_chains: bool = False  # Whether to count how deeply objects are nested, which takes time.
    functions: Functions = field(default_factory=Functions)


class _EndOfObject:
    """The last part of an object's state. pickle does not tell otherwise when it is done."""


class CopyPickler(pickle.Pickler):
    def __init__(
        self,
        file: IO[bytes],
        add_buffer: Callable[[pickle.PickleBuffer], None] | None,
        comparison: Comparison,
        lessons: Lessons,
        substitute: Substitute | None,
        skeleton: Skeleton | None,
        is_whole: bool = False,
    ) -> None:
        self._steps, self._is_whole = 0, is_whole
        self.per_worker: list[object] = []  # Pipes and such, which travel separately.
        self._addressed: set[int] = set()
        self._addresses: dict[int, Address] = {}  # Those that no survey has.
        self._comparison, self._lessons, self._substitute = comparison, lessons, substitute
        self._imported = comparison.survey.modules
        # By id, what to send in an object's place: the number of its address, or a call.
        self._known: dict[int, Any] = comparison.numbers | (skeleton.references if skeleton else {})
        self._references = self._known | _references(lessons.functions.literals.values())
        self._kept_globals = skeleton.globals if skeleton else {}
        self._kept: list[object] = []  # Holds the objects added to those, so that no id is reused.
        self._later: deque[Iterator[Call]] = deque()
        self._depth = 0
        self._special = (set, list, dict) if lessons.cuts_chains else (set,)
        self._is_sendable = Rehearsal(self._references, self._imported).is_sendable
        self._rules = Rules(self._is_sendable, Memory(not substitute, guards_maps=is_whole))
        super().__init__(file, pickle.HIGHEST_PROTOCOL, buffer_callback=add_buffer)

    def write(self, contents: object) -> None:
        """Write the user's modules, then the libraries' changes, and last of all `contents`."""
        listed = modules.users_modules(self._imported)
        copied = modules.made_from_source(listed, self._comparison.numbers)
        tables = modules.tables_of(copied)
        changes = [*calls_for(self._comparison, self._is_sendable)]
        changes.append(Call(apply_settings, current_settings()))
        whole = [[*values.values()] for namespace, values in tables if not is_script(namespace)]
        # A library that only holds the script reads none of its globals.
        readers = [whole, [call for call in changes if not any(map(is_the_script, call.args))]]
        self._economy = Economy(contents, None if self._is_whole else readers, self._known)
        self._namespaces = Namespaces(
            self._references, self._later, self._economy, self._kept_globals
        )
        steps = self._namespaces.steps(listed, copied, tables)
        self._write(itertools.chain(steps, changes, [contents]))
        if self._lessons.functions.finds_subclasses:
            self._write([Call(classes.register_in_order, classes.users_classes_by_age())])
        self._write([contents])  # The last step gives the result. It is only a reference by now.

    def write_part(self, copied: dict[str, object], tables: list[Table]) -> None:
        """Write only these modules, with only these globals."""
        self._economy = Economy(None, None, ())
        self._namespaces = Namespaces(self._references, self._later, self._economy, {})
        self._write(self._namespaces.steps(copied, copied, tables))

    def header(self) -> bytes:
        surveyed = self._addressed - self._addresses.keys()
        addresses = {number: self._comparison.survey.address(number) for number in surveyed}
        return pickle.dumps((Surroundings.current(), addresses | self._addresses, self._steps))

    def _write(self, steps: Iterable[object]) -> None:
        """Write each step, and after it those that it has put off."""
        for step in steps:
            self._later.append(iter([step]))  # type: ignore[list-item]
            while self._later:
                for due in self._later.popleft():
                    self.dump(due)
                    self._steps += 1

    def persistent_id(self, obj: object) -> object:
        """pickle asks this of every object, even of those that it would not let us take apart."""
        reference = self._references.get(id(obj))
        if reference is None:
            if type(obj) not in self._special or not (reference := self._call_for(obj)):
                return None
            self._references[id(obj)] = reference
            self._kept.append(obj)
        elif type(reference) is int and reference < FIRST_NUMBER:
            self._addressed.add(reference)
        return reference

    def _call_for(self, container: Any) -> Call | None:
        if type(container) is set:
            return sets.call_for(container)
        if not _begins_a_chain(container):
            return None
        self._later.append(iter([Call(set_contents, container, (*contents_of(container),))]))
        return Call(type(container))

    def reducer_override(self, obj: Any) -> Any:
        if type(obj) is Call:
            return NotImplemented
        if type(obj) is FunctionType and self._namespaces.is_copied(obj.__globals__):
            return self._lessons.functions.parts_of(obj)
        try:
            return self._parts_of(obj)
        except (RecursionError, MemoryError):
            raise
        except Exception as error:
            absence = absence_of(obj, error)
            # A lock that a worker made for itself would guard nothing.
            recipe = None if absence is FORK_ONLY else self._namespaces.recipe_for(obj)
            return stand_in, (type(obj), absence, recipe)

    def _parts_of(self, obj: Any) -> Any:
        if is_stand_in(obj):
            return passed_on(obj)
        if is_definition(obj):
            is_imported = modules.comes_by_import(obj, self._imported)
            return NotImplemented if is_imported else self._definition_parts(obj)
        if issubclass(type(obj), ModuleType):
            return self._namespaces.module_parts(obj)
        if self._substitute and (parts := self._substitute(obj)) is not NotImplemented:
            return parts
        if is_pickled_per_worker(obj):
            is_on_gpu = is_instance(obj, "torch", "Tensor")
            require(not is_on_gpu or self._economy.is_in_contents(obj), "it is on a GPU")
            self.per_worker.append(obj)
            return sent_separately, (len(self.per_worker) - 1,)
        if type(obj) is CodeType:
            self._lessons.functions.note(obj)
        elif type(obj) is BuiltinFunctionType and (by_name := self._builtin_parts(obj)):
            return by_name
        parts = self._rules.parts_of(obj)
        if isinstance(parts, str):
            return modules.named_parts(obj, parts)
        return self._cut_if_deep(obj, parts) if self._lessons.cuts_chains else parts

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

    def _definition_parts(self, definition: Any) -> Parts:
        if type(definition) is FunctionType:
            self._namespaces.adopt(definition.__globals__)
            return self._lessons.functions.parts_of(definition)
        if not issubclass(type(definition), type):
            return self._rules.parts_of(definition)
        if array := classes.c_array_parts(definition):
            return array
        if is_compiled(definition):
            return modules.compiled_class_parts(definition)
        # From Python 3.14, the code of its annotations holds its namespace.
        self._references[id(class_namespace(definition))] = Call(class_namespace, definition)
        early, late = classes.members_of(definition)
        order = [*vars(definition)]
        if late:
            self._later.append(iter([Call(classes.set_members, definition, (late, order))]))
        making = type, classes.copy_class, id(definition), *classes.blueprint_of(definition)
        return attempt, making, (early, [] if late else order), None, None, classes.set_members

    def _builtin_parts(self, builtin: Any) -> Parts | None:
        """A compiled function goes as an attribute of its module. Its methods pickle themselves."""
        module: Any = sys.modules.get(builtin.__module__)
        name = builtin.__name__
        if getattr(module, name, None) is builtin:
            return attempt, (type(builtin), getattr, module, name)
        if module and builtin.__self__ is module and builtin.__module__ in self._imported:
            # A patch has taken its name. Addresses are looked up before any patch is applied.
            number = -id(builtin)
            self._addresses[number] = builtin.__module__, name
            self._references[id(builtin)] = number
            self._kept.append(builtin)
            return modules.itself, (builtin,)
        return None


def sent_separately(index: int) -> object:
    """A placeholder. The unpickler replaces it with a lookup in the list of such objects."""
    raise pickle.UnpicklingError("this pickle loads only with the objects that go with it")


def _begins_a_chain(container: object) -> bool:
    """Whether lists or dicts are nested very deeply in this one, going by the first of each."""
    for _ in range(_DEEPEST):
        inner = (part for part in gc.get_referents(container) if type(part) in (list, dict))
        if (container := next(inner, None)) is None:
            return False
    return True


def _references(literals: Iterable[str]) -> dict[int, Call]:
    """By id, the calls that give a worker's own standard streams, and its interned strings."""
    names = [name for name in _STREAMS if name == "stdin" or not is_redirected(getattr(sys, name))]
    streams = {name: getattr(sys, name) for name in (*names, *(f"__{name}__" for name in _STREAMS))}
    calls = {id(stream): Call(getattr, sys, name) for name, stream in streams.items() if stream}
    return calls | {
        id(text): Call(_interned, text.encode(errors="surrogatepass")) for text in literals
    }


def _interned(text: bytes) -> str:
    return sys.intern(text.decode(errors="surrogatepass"))
