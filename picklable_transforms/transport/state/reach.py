"""Which of the user's globals and class attributes the dataset's code can reach."""

import sys
from collections.abc import Callable
from functools import partial
from types import (
    FunctionType,
    GetSetDescriptorType,
    MemberDescriptorType,
    ModuleType,
)
from typing import Any, NamedTuple

from ..pickling.pickled import Pickled
from ..program.by_name import goes_by_name, is_definition
from ..program.bytecode import Uses, modules_along, uses_of
from ..program.imports import absolute_name, code_of_unimported, with_packages
from ..program.modules import MAIN_NAMES, is_importable, is_library
from ..program.namespaces import CACHED_RESULT, Home, Place, home_of
from .definitions import (
    CONSTRUCTORS,
    INNER_FUNCTIONS,
    is_cached_getter,
    is_called_from_outside,
    is_defined_at,
    is_non_model_class,
    is_reserved,
    values_hidden_in,
)
from .monkeypatches import Monkeypatch, monkeypatches

_ATOMS = (type(None), bool, int, float, complex, str, bytes)
# Code with one of these words may look up a global, or a module, by a string.
_LOOKS_UP_GLOBALS = {"globals", "eval", "exec", "modules"}
_LOOKS_UP_MODULES = {"import_module", "__import__", "modules"}
# Code with one of these words may load pickles, which name their classes.
_UNPICKLES = {"pickle", "pkl", "dill", "joblib", "read_pickle", "allow_pickle", "weights_only"}


class _PostponedMember(NamedTuple):
    """A class member that is followed only once something names it, or as a guess."""

    owner: type
    name: str
    follow: Callable[[], None]


class Reach:
    """Follows code to the places that it reads, and their values to more code.

    It starts with the code that a worker is known to be able to run. A method that none of that
    code names, such as the dataset's constructor, most likely runs in the parent alone, and may
    well use the model. Such methods are followed last, in case a library calls them, and what they
    read is called a guess.
    """

    def __init__(
        self, dataset: Pickled, take: Callable[[Place, Any, bool], Pickled | None]
    ) -> None:
        """Do the whole search, calling `take(place, value, is_guess)` for each place found.

        `take` returns the pickled value, whose code is followed in turn, or None to skip it.
        """
        self.functions: set[str] = set()  # The names of the functions that were followed.
        self.homes: dict[Home, None] = {}  # The modules that this code needs imported.
        self.after_is: set[str] = set()  # The names and strings on the right of `is`.
        self._pickle_value = take
        self._is_guessing = False
        self._words: set[str] = set()  # Every name and string in the code followed so far.
        self.strings: set[str] = set()
        self._pickles: list[Pickled] = []
        self._pending: list[object] = []
        self._seen: dict[object, object] = {}
        self._places: set[Place] = set()
        # Modules that are used as a whole, so that any of their globals may be read.
        self._whole_modules: dict[Home, None] = {}
        self._postponed: list[_PostponedMember] = []
        self._add_pickle(dataset)
        self._follow_pending()
        patches = [each for each in monkeypatches() if not is_defined_at(each.place, each.value)]
        self._reach_monkeypatches(patches)
        self.sure_words = frozenset(self._words)  # The words found before any guessing.
        self._is_guessing = True
        self._reach_monkeypatches(patches)
        self._reach_what_data_may_name()

    def _add_pickle(self, pickled: Pickled) -> None:
        """Queue the code in a pickle. Ordinary methods of a class sent by value are postponed."""
        self._pickles.append(pickled)
        self._pending += pickled.pickler.code
        self._words |= pickled.pickler.bound_methods
        for cls in (each for each in pickled.pickler.sent_by_value if isinstance(each, type)):
            for name, value in vars(cls).items():
                is_method = isinstance(value, FunctionType) and value.__name__ == name
                if is_method and not is_called_from_outside(cls, name):
                    self._seen[id(value)] = value
                    self._postponed.append(
                        _PostponedMember(cls, name, partial(self._follow_function, value))
                    )

    def _reach_monkeypatches(self, patches: list[Monkeypatch]) -> None:
        for owner, place, value in patches:
            if self._is_guessing or id(owner) in self._seen or place.path[-1] in self._words:
                self._reach(place, value)
        self._follow_pending()

    def _reach_what_data_may_name(self) -> None:
        """Reach definitions that no import makes, if a computed name or a pickle may need them."""
        homes = (
            [*self._whole_modules, Home("__main__")]
            if self._words & _UNPICKLES
            else [*self._whole_modules]
        )
        for home in (each for each in homes if each.name == "__main__" or not each.is_importable):
            is_wanted = is_definition if home in self._whole_modules else is_non_model_class
            for name, value in list(home.globals().items()):
                is_own = is_wanted(value) and not is_library(value.__module__)
                if is_own and not goes_by_name(value):
                    self._reach(Place(home, (name,)), value)
        self._follow_pending()

    def _follow_pending(self) -> None:
        while self._pending or self._reach_newly_named():
            while self._pending:
                self._follow(self._pending.pop())

    def _reach_newly_named(self) -> bool:
        """Reach the postponed members and whole modules' globals that the code so far names.

        Returns whether there were any.
        """
        count = len(self._places)
        due = [member for member in self._postponed if self._is_due(member)]
        for member in due:
            self._postponed.remove(member)
            member.follow()
        for home in list(self._whole_modules):
            for name, value in list(home.globals().items()):
                place = Place(home, (name,))
                is_new = place not in self._places and not name.startswith("__")
                if is_new and (self._is_named(place, value) or _is_plain_data(value)):
                    self._reach(place, value)
        return bool(due) or len(self._places) > count

    def _is_due(self, member: _PostponedMember) -> bool:
        """Whether a postponed member should be followed now."""
        if member.name in CONSTRUCTORS:
            return self._is_guessing or bool({member.owner.__name__, member.name} & self._words)
        if is_reserved(member.name):
            return member.name in self._words
        if self._is_guessing or {"getattr", member.name} & self._words:
            return True
        # The pickle of a class that goes by value mentions all of its methods.
        return goes_by_name(member.owner) and self._is_mentioned(member.name)

    def _is_mentioned(self, name: str) -> bool:
        return name in self._words or any(each.mentions(name) for each in self._pickles)

    def _is_named(self, place: Place, value: object) -> bool:
        """Whether the code or the data names this global of a module that is used as a whole."""
        (name,) = place.path
        # The script holds the model, which an attribute of the same name must not bring along.
        if place.home.name == "__main__" and not is_definition(value):
            return name in self.strings
        return self._is_mentioned(name)

    def _follow(self, code: object) -> None:
        if id(code) in self._seen:
            return
        self._seen[id(code)] = code
        if isinstance(code, FunctionType) and code.__name__ == "__annotate__":
            return  # Python 3.14 makes these to evaluate annotations.
        if isinstance(code, ModuleType):
            if not is_library(code.__name__):
                self._whole_modules[home_of(code)] = None
        elif is_definition(code) and goes_by_name(code) and not is_library(code.__module__):
            name = "__main__" if code.__module__ in MAIN_NAMES else code.__module__
            place = Place(Home(name), tuple(code.__qualname__.split(".")))
            if isinstance(code, type):
                self._follow_class(place, code)
            else:
                self._reach(place, code)
        if isinstance(code, FunctionType):
            self._follow_function(code)

    def _follow_function(self, fn: FunctionType) -> None:
        if is_library(fn.__globals__.get("__name__")):
            return
        home, uses = home_of(fn), uses_of(fn.__code__)
        # Its `getattr` only passes on names that other code asks for.
        if fn.__code__.co_name == "__getattr__":
            uses = uses._replace(words=uses.words - {"getattr"})
        self.functions.add(fn.__code__.co_name)
        self.after_is |= uses.after_is
        for chain in uses.chains:
            self._follow_chain(home, chain)
        if uses.words & _LOOKS_UP_GLOBALS:
            self._whole_modules[home] = None
        self._follow_imports(uses, fn.__globals__.get("__package__"))

    def _follow_imports(self, uses: Uses, package: str | None) -> None:
        self._words |= uses.words
        self.strings |= uses.strings
        names = [absolute_name(name, package) for name in uses.imports]
        if uses.words & _LOOKS_UP_MODULES:
            names += sorted(uses.strings & sys.modules.keys())
        for name in (each for full in names for each in with_packages(full)):
            if isinstance(module := sys.modules.get(name), ModuleType):
                if not is_library(name):
                    self.homes[home_of(module)] = None
                    self._pending.append(module)
            elif name not in self._seen:  # The worker will import it, and it may import others.
                self._seen[name] = code = code_of_unimported(name)
                if code:
                    is_package = code.co_filename.endswith("__init__.py")
                    self._follow_imports(
                        uses_of(code), name if is_package else name.rpartition(".")[0]
                    )

    def _follow_chain(self, home: Home, chain: tuple[str, ...]) -> None:
        """Reach the places along a dotted name.

        `config.SIZE` reaches `config` and its `SIZE`, and none of its other globals.
        """
        namespace = home.globals()
        if chain[0] not in namespace:  # A built-in, or not bound yet.
            return
        self._reach(Place(home, chain[:1]), namespace[chain[0]], is_used_whole=len(chain) == 1)
        for depth, module in enumerate(modules_along(chain, namespace), 1):
            name = module.__name__
            if "." in name and sys.modules.get(name) is module and is_importable(name):
                self.homes[Home(name)] = None  # Importing its package may not import it.
            if depth < len(chain) and not is_library(name):
                # The module's `__getattr__` may read any global.
                if chain[depth] not in vars(module):
                    self._pending += [module, vars(module).get("__getattr__")]
                    return
                self._follow_chain(home_of(module), chain[depth:])
                return
            if depth < len(chain) and _may_be_setting(module, chain[depth]):
                self._reach(Place(Home(name), (chain[depth],)), vars(module)[chain[depth]])

    def _follow_class(self, place: Place, cls: type) -> None:
        self._pending += [*cls.__bases__, type(cls)]
        for name, value in list(vars(cls).items()):
            reach = partial(self._reach, place._replace(path=(*place.path, name)), value)
            is_method = isinstance(value, FunctionType | classmethod | staticmethod | property)
            if isinstance(value, MemberDescriptorType | GetSetDescriptorType):
                continue
            if not is_called_from_outside(cls, name) if is_method else is_reserved(name):
                self._postponed.append(_PostponedMember(cls, name, reach))
            else:
                reach()

    def _reach(self, place: Place, value: Any, is_used_whole: bool = True) -> None:
        is_module = issubclass(type(value), ModuleType)
        if is_module and is_used_whole:
            self._pending.append(value)
        if place in self._places:
            return
        self._places.add(place)
        if is_cached_getter(value):
            self._reach(place._replace(path=(*place.path, CACHED_RESULT)), value())
        if is_defined_at(place, value):
            self._reach_inside(place, value)
        elif (pickled := self._pickle_value(place, value, self._is_guessing)) and not is_module:
            self._add_pickle(pickled)

    def _reach_inside(self, place: Place, definition: object) -> None:
        """Reach what a definition holds, which may have changed since the import that made it."""
        if isinstance(definition, type | FunctionType):
            self._pending.append(definition)
        if isinstance(definition, type):
            return
        names = [name for name in INNER_FUNCTIONS if callable(getattr(definition, name, None))]
        if isinstance(definition, FunctionType) and not names:
            # Even the code may differ: an `if` may have chosen it, or the file been edited since.
            names += ["__code__", "__defaults__", "__kwdefaults__"]
            names += [name for name in vars(definition) if not name.startswith("__")]
        for name in names:
            if (value := getattr(definition, name)) is not None:
                self._reach(place._replace(path=(*place.path, name)), value)
        self._pending += filter(
            is_definition, values_hidden_in(getattr(definition, "dispatcher", definition))
        )


def _may_be_setting(library: ModuleType, name: str) -> bool:
    """Whether `library.name` is a third-party package's data, and not a function or a submodule."""
    value, module = vars(library).get(name), library.__name__
    is_third_party = module.partition(".")[0] not in sys.stdlib_module_names
    is_data = value is not None and not callable(value) and not isinstance(value, ModuleType)
    return is_third_party and is_data and sys.modules.get(module) is library


def _is_plain_data(value: Any, depth: int = 8) -> bool:
    if type(value) in (dict, list, tuple, set, frozenset):
        items = value.values() if type(value) is dict else value
        return depth > 0 and all(_is_plain_data(item, depth - 1) for item in items)
    return type(value) in _ATOMS
