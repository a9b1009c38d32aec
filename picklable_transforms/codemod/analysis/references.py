"""Every place in the project that refers to a variable, a definition or a name."""

import ast
import functools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from ..syntax.module import Module, module_of, variable_of
from ..syntax.nodes import Def, parent
from ..syntax.scopes import Variable
from .imports import Imported, Imports
from .sources import Sources
from .values import Instance, Values

_Holder = Module | ast.ClassDef | None  # The file or class of the `x` in `x.name`, if known.

# On an object of unknown type, these are most likely the built-in methods.
_COMMON_METHODS = {*dir(dict), *dir(list), *dir(set), *dir(str), "read", "close", "to", "map"}


class References:
    def __init__(self, sources: Sources, imports: Imports, values: Values) -> None:
        self._sources, self._imports, self._values = sources, imports, values
        self._reads: dict[Variable, list[ast.expr]] = {}
        self._by_holder: defaultdict[tuple[str, _Holder], list[ast.expr]] = defaultdict(list)
        self._sorted: Counter[str] = Counter()  # How many attributes of a name `_by_holder` has.
        self.descendants = functools.cache(self._find_descendants)
        self.listings_of = functools.cache(self._find_listings)
        self.family = functools.cache(self._find_family)
        self.sole_methods = functools.cache(self._find_sole_methods)

    def to_variable(self, variable: Variable) -> Sequence[ast.expr]:
        """The reads of `variable`, also in the files that import it, under any name."""
        if not isinstance(variable.scope, ast.Module):
            return variable.reads
        if variable not in self._reads:
            reads = self._reads[variable] = []
            copies = {variable: None}
            for alias in (pending := [variable]):
                reads += alias.reads
                if isinstance(alias.scope, ast.Module):
                    reads += self._reads_on([module_of(alias.scope)], alias.name)
                    pending += (new := [c for c in self._imported_copies(alias) if c not in copies])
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
        is_only_one = any(parent(method) is cls for method in self.sole_methods(name))
        return self._reads_on([*self.family(cls), None] if is_only_one else self.family(cls), name)

    def _find_listings(self, module: Module) -> list[ast.expr]:
        """The expressions that give all globals of `module`, such as `vars(datasets)`."""
        calls = self._sources.calls_named("vars|dir|getmembers", [module.name])
        found: list[tuple[ast.expr, ast.expr]] = [(c, c.args[0]) for c in calls if c.args]
        found += [
            (node, node.value) for node in self._sources.attributes("__dict__", [module.name])
        ]
        return [listing for listing, holder in found if module in self._holders_in(holder)]

    def _find_sole_methods(self, name: str) -> list[Def]:
        """The methods called `name`, if all are in one class hierarchy, or else none."""
        is_common = name in _COMMON_METHODS or name.startswith("__")
        methods = [] if is_common else self._sources.methods(name)
        roots = (self._values.lineage(parent(method))[-1] for method in methods)
        first = next(roots, None)
        return methods if all(root is first for root in roots) else []

    def _find_family(self, cls: ast.ClassDef) -> list[ast.ClassDef]:
        """The classes whose methods may run on an instance of `cls`."""
        lineages = map(self._values.lineage, self.descendants(cls))
        return list(dict.fromkeys(ancestor for line in lineages for ancestor in line))

    def _find_descendants(self, cls: ast.ClassDef) -> list[ast.ClassDef]:
        """`cls` and its subclasses."""
        for ancestor in (found := [cls]):
            for base, heir in self._sources.bases(ancestor.name):
                if heir not in found and ancestor in self._values.classes(base):
                    found.append(heir)
        return found

    def _imported_copies(self, variable: Variable) -> Iterator[Variable]:
        module, name = module_of(variable.scope), variable.name
        yield from map(variable_of, self._imports.importers(module, name))
        for star in self._imports.importers(module, "*"):
            if not (copy := module_of(star).global_variable(name)).bindings:
                yield copy

    def _reads_on(self, holders: Sequence[_Holder], name: str) -> list[ast.expr]:
        """The reads of `x.name`, where `x` is one of these files or classes, or unknown if None."""
        nodes = self._sources.attributes(name, (holder.name for holder in holders if holder))
        while (index := self._sorted[name]) < len(nodes):
            self._sorted[name] += 1
            if isinstance((node := nodes[index]).ctx, ast.Load):
                for holder in self._holders_of(node):
                    self._by_holder[name, holder].append(node)
        return [node for holder in holders for node in self._by_holder.get((name, holder), ())]

    def _holders_of(self, node: ast.Attribute) -> Iterable[_Holder]:
        if self._values.of(node.value):
            return self._holders_in(node.value)
        # In `super().f`, the method is known although its holder is not.
        methods = (value for value in self._values.of(node) if isinstance(value, Def))
        return [*map(parent, methods)] or [None]

    def _holders_in(self, node: ast.expr) -> Iterator[_Holder]:
        for value in self._values.of(node):
            match value:
                case Instance(cls) | (ast.ClassDef() as cls):
                    yield cls
                case Imported() if file := self._imports.file(value):
                    yield file
