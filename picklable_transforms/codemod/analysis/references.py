"""Every place in the project that refers to a variable, a definition or a name."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from ..syntax.module import Module, module_of, variable_of
from ..syntax.nodes import Def, call_of, parent, position
from ..syntax.scopes import Variable
from .imports import Imported, Imports
from .values import Instance, Values

_Holder = Module | ast.ClassDef | None  # The file or class of the `x` in `x.name`, if known.

# On an object of unknown type, these are most likely the built-in methods.
_COMMON_METHODS = {*dir(dict), *dir(list), *dir(set), *dir(str), "read", "close", "to", "map"}


class References:
    def __init__(self, modules: Sequence[Module], imports: Imports, values: Values) -> None:
        self._modules, self._imports, self._values = modules, imports, values
        self._reads: dict[Variable, list[ast.expr]] = {}
        self._by_holder: dict[str, defaultdict[_Holder, list[ast.expr]]] = {}
        self._calls: dict[str, defaultdict[Module, list[ast.Call]]] = {}
        self._families: dict[ast.ClassDef, list[ast.ClassDef]] = {}

    def to_variable(self, variable: Variable) -> Sequence[ast.expr]:
        """The reads of `variable`, also in the files that import it, under any name."""
        if not isinstance(variable.scope, ast.Module):
            return variable.reads
        if variable not in self._reads:
            reads = self._reads[variable] = []
            copies = {variable: None}
            for each in (pending := [variable]):
                reads += each.reads
                if isinstance(each.scope, ast.Module):
                    reads += self._attributes_on(each.name).get(module_of(each.scope), ())
                    pending += (new := [c for c in self._imported_copies(each) if c not in copies])
                    copies |= dict.fromkeys(new)
        return self._reads[variable]

    def origin_of(self, variable: Variable) -> Variable:
        """The global that `variable` is imported from, or else `variable` itself."""
        imports, seen = self._imports, set()
        while variable not in seen:
            seen.add(variable)
            match variable.bindings:
                case [ast.alias(name) as alias] if isinstance(parent(alias), ast.ImportFrom):
                    statements = [parent(alias)]
                case []:
                    name, statements = variable.name, module_of(variable.scope).star_imports
                case _:
                    break
            files = filter(None, map(imports.file, map(imports.source_of, reversed(statements))))
            sources = (file.global_variable(name) for file in files)
            variable = next((source for source in sources if source.bindings), variable)
        return variable

    def to_definition(self, definition: Def | ast.ClassDef) -> Sequence[ast.expr]:
        variable = variable_of(definition)
        if isinstance(variable.scope, ast.ClassDef):
            return self.to_member(variable.scope, variable.name)
        return self.to_variable(variable)

    def to_member(self, cls: ast.ClassDef, name: str) -> list[ast.expr]:
        """The reads of the attribute `name` on `cls`, or on an instance of it."""
        holders = self._attributes_on(name)
        reads = [node for each in self.family(cls) for node in holders.get(each, ())]
        is_only_one = any(parent(method) is cls for method in self.sole_methods(name))
        return reads + holders.get(None, []) * is_only_one

    def sole_methods(self, name: str) -> list[Def]:
        """The methods called `name`, if all are in one class hierarchy, or else none."""
        methods = [] if name in _COMMON_METHODS else self.methods.get(name, [])
        roots = (self._values.lineage(parent(method))[-1] for method in methods)
        first = next(roots, None)
        return methods if all(root is first for root in roots) else []

    def family(self, cls: ast.ClassDef) -> list[ast.ClassDef]:
        """The classes whose methods may run on an instance of `cls`."""
        if cls not in self._families:
            lineages = map(self._values.lineage, self.descendants(cls))
            self._families[cls] = list(dict.fromkeys(each for line in lineages for each in line))
        return self._families[cls]

    def descendants(self, cls: ast.ClassDef) -> list[ast.ClassDef]:
        """`cls` and its subclasses."""
        return self._descendants[cls]

    def calls_named(self, pattern: str, module: Module) -> Sequence[ast.Call]:
        """The calls in `module` of a name that matches the regex `pattern`, or of its aliases."""
        if pattern not in self._calls:
            calls = self._calls[pattern] = defaultdict(list)
            for call in sorted(self._calls_named(pattern), key=position):
                calls[module_of(call)].append(call)
        return self._calls[pattern].get(module, ())

    def _calls_named(self, pattern: str) -> Iterator[ast.Call]:
        names = list(filter(re.compile(pattern).fullmatch, self._names))
        nodes: list[ast.AST] = [node for name in names for node in self.attributes.get(name, ())]
        for name in names:
            for module in self._names[name]:
                nodes += module.variables.mentions.get(name, ())
                aliases = module.imports_named.get(name, ())
                nodes += [read for each in aliases for read in self.to_variable(variable_of(each))]
        seen = set()
        for node in nodes:
            if node not in seen and isinstance(node, ast.expr):
                seen.add(node)
                match parent(node):
                    case ast.Assign([ast.Name() as other]) if other is not node:
                        nodes += self.to_variable(variable_of(other))
                    case _ if call := call_of(node):
                        yield call

    @cached_property
    def attributes(self) -> dict[str, list[ast.Attribute]]:
        attributes = defaultdict(list)
        for module in self._modules:
            for node in module.nodes(ast.Attribute):
                attributes[node.attr].append(node)
        return attributes

    @cached_property
    def methods(self) -> dict[str, list[Def]]:
        methods = defaultdict(list)
        for module in self._modules:
            functions: list[Def] = module.nodes(ast.FunctionDef, ast.AsyncFunctionDef)
            for node in functions:
                if isinstance(parent(node), ast.ClassDef):
                    methods[node.name].append(node)
        return methods

    @cached_property
    def _names(self) -> dict[str, list[Module]]:
        """Every name and attribute, with the files that mention or import that name."""
        names: dict[str, list[Module]] = {name: [] for name in self.attributes}
        for module in self._modules:
            for name in {*module.variables.mentions, *module.imports_named}:
                names.setdefault(name, []).append(module)
        return names

    @cached_property
    def _descendants(self) -> dict[ast.ClassDef, list[ast.ClassDef]]:
        descendants = defaultdict(list)
        for module in self._modules:
            for cls in module.nodes(ast.ClassDef):
                for ancestor in self._values.lineage(cls):
                    descendants[ancestor].append(cls)
        return descendants

    def _imported_copies(self, variable: Variable) -> Iterator[Variable]:
        module, name = module_of(variable.scope), variable.name
        yield from map(variable_of, self._imports.importers(module, name))
        for star in self._imports.importers(module, "*"):
            if not (copy := module_of(star).global_variable(name)).bindings:
                yield copy

    def _attributes_on(self, name: str) -> dict[_Holder, list[ast.expr]]:
        """The reads of `x.name`, by the file or class of `x`, or by None if that is unknown."""
        if name not in self._by_holder:
            holders = self._by_holder[name] = defaultdict(list)
            for node in self.attributes.get(name, ()):
                if isinstance(node.ctx, ast.Load):
                    for holder in self._holders(node):
                        holders[holder].append(node)
        return self._by_holder[name]

    def _holders(self, node: ast.Attribute) -> Iterator[_Holder]:
        if not (values := self._values.of(node.value)):
            methods = (each for each in self._values.of(node) if isinstance(each, Def))
            # In `super().f`, the method is known although its holder is not.
            yield from [parent(method) for method in methods] or [None]
        for value in values:
            match value:
                case Instance(cls) | (ast.ClassDef() as cls):
                    yield cls
                case Imported() if file := self._imports.file(value):
                    yield file
