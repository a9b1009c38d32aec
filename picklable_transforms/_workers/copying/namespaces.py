"""The steps that give a worker the user's modules: each is made empty, and then filled."""

import importlib
import inspect
import operator
import sys
from collections import deque
from collections.abc import Iterator
from types import GeneratorType, ModuleType
from typing import Any

from ..parts import Call, Parts
from ..program.modules import globals_of, is_compiled_module
from ..program.objects import set_attribute
from ..program.top_level import recipe_for
from . import modules
from .economy import LEFT_BEHIND, Economy, is_script
from .stand_ins import Recipe, attempt, stand_in

Table = tuple[dict[str, Any], dict[str, Any]]  # A namespace, and the globals to send of it.


class Namespaces:
    """Adds to `references` the call that stands for each dict of globals, by its id.

    It puts steps in `later` for the namespaces that turn up while something else is pickled.
    `kept` has the globals that a worker has already, by the id of their namespace.
    """

    def __init__(
        self,
        references: dict[int, Any],
        later: deque[Iterator[Call]],
        economy: Economy,
        kept: dict[int, dict[str, Any]],
    ) -> None:
        self._kept = kept
        self._references, self._later, self._economy = references, later, economy
        self._copied: dict[int, tuple[Call, object]] = {}  # The call that makes each one's module.
        self._at_hand: tuple[dict[str, Any], str] | None = None  # The global being pickled.
        for module in list(sys.modules.values()):
            if namespace := globals_of(module):
                references.setdefault(id(namespace), Call(vars, module))

    def steps(
        self, listed: dict[str, object], copied: dict[str, object], tables: list[Table]
    ) -> Iterator[Call]:
        """`copied` is the part of `listed` that is neither compiled nor a mere alias."""
        for namespace, _ in tables:
            if id(namespace) not in self._kept:
                self._add(namespace)
        yield Call(modules.list_modules, copied)
        yield from self._filling(tables)
        yield Call(modules.list_modules, listed)

    def is_copied(self, namespace: dict[str, Any]) -> bool:
        return id(namespace) in self._copied or id(namespace) in self._kept

    def adopt(self, namespace: dict[str, Any]) -> None:
        """Send the globals of a module that is not listed, or of an `exec`, as a module's are."""
        if id(namespace) not in self._references:
            self._add(namespace)
            self._later.append(self._filling([(namespace, modules.globals_to_send(namespace))]))

    def module_parts(self, module: ModuleType) -> Parts:
        namespace = globals_of(module)
        if not self.is_copied(namespace):
            if modules.is_imported(module):
                return attempt, (ModuleType, importlib.import_module, namespace["__name__"])
            if is_compiled_module(module):
                return modules.compiled_module_parts(module)
            self._references.pop(id(namespace), None)
            self.adopt(namespace)
        if type(module) is not ModuleType:
            self._later.append(iter([Call(set_attribute, module, "__class__", type(module))]))
        return modules.itself, (self._copied[id(namespace)][0],)

    def recipe_for(self, obj: object) -> Recipe | None:
        """How a worker can make `obj` for itself, if it is, or is inside, the global at hand."""
        statement = self._at_hand and recipe_for(*self._at_hand)
        if not self._at_hand or not statement:
            return None
        if type(obj) is GeneratorType and inspect.getgeneratorstate(obj) != inspect.GEN_CREATED:
            return None
        namespace, name = self._at_hand
        value = namespace.get(name)
        has_items = hasattr(type(value), "__getitem__") or hasattr(type(value), "__iter__")
        is_dataset = value is not obj and has_items and self._economy.is_in_contents(value)
        return None if is_dataset else Recipe(namespace, name, statement)

    def _add(self, namespace: dict[str, Any]) -> None:
        call = Call(modules.new_module)
        self._copied[id(namespace)] = call, namespace
        self._references[id(namespace)] = Call(vars, call)

    def _filling(self, tables: list[Table]) -> Iterator[Call]:
        """Set the globals in the order in which they were made, as each may need earlier ones."""
        entries = []
        for namespace, values in tables:
            kept, inert = self._kept.get(id(namespace), {}), {}
            for name, value in values.items():
                if name in kept and kept[name] is value:
                    continue
                if modules.is_inert(value) and not is_script(namespace):
                    inert[name] = value
                else:
                    entries.append((namespace, name, value))
            if inert:
                yield Call(dict.update, namespace, inert)
        for namespace, name, value in sorted(
            entries, key=lambda entry: not modules.is_basic(*entry[1:])
        ):
            if is_script(namespace) and self._economy.leaves_behind(value):
                value = Call(stand_in, type(value), LEFT_BEHIND)
            self._at_hand = namespace, name
            yield Call(operator.setitem, namespace, name, value)
            self._at_hand = None
        for namespace, values in tables:
            kept = self._kept.get(id(namespace), {})
            if [*values] != [*kept]:
                yield Call(
                    modules.put_in_order, namespace, [*values], [*kept.keys() - values.keys()]
                )
