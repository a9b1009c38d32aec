"""What an expression may be, found by going back to the definitions and imports behind it."""

import ast
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeVar

from ..syntax.module import Module, module_of, variable_of
from ..syntax.nodes import Def, Function, decorator_names, is_property, last_name, parent
from ..syntax.scopes import Variable, enclosing
from .imports import Imported, Imports

PACKAGE = "picklable_transforms"

_Key = TypeVar("_Key")
_OUR_NAMES = ("Compose", "Lambda", "PerProcess", "from_lambda", "install", "worker_context")
# How many assignments, calls and imports are followed, to stay within Python's recursion limit.
_MAX_DEPTH = 40


class Instance(NamedTuple):
    cls: ast.ClassDef


class External(NamedTuple):
    """Something from outside the project, such as "h5py.File", or "h5py.File()" for its result."""

    name: str


Value = Function | ast.ClassDef | Instance | Imported | External


class Values:
    def __init__(self, imports: Imports) -> None:
        self._imports = imports
        self._known: dict[object, tuple[Value, ...]] = {}
        self._lineages: dict[ast.ClassDef, list[ast.ClassDef]] = {}
        self._assigned: dict[Module, dict[tuple[ast.ClassDef, str], list[ast.expr]]] = {}
        self._results: dict[Module, dict[Def, list[ast.expr]]] = {}
        self._depth = 0

    def of(self, node: ast.AST) -> tuple[Value, ...]:
        """The values that `node` may have. Empty if nothing is known, as for most parameters."""
        if isinstance(node, ast.Name):
            return self.of_variable(variable_of(node))
        return self._remember(node, self._evaluate)

    def of_variable(self, variable: Variable) -> tuple[Value, ...]:
        return self._remember(variable, self._evaluate_variable)

    def classes(self, node: ast.AST) -> list[ast.ClassDef]:
        """The project's classes that `node` may be."""
        return [value for value in self.of(node) if isinstance(value, ast.ClassDef)]

    def name(self, node: ast.AST) -> str:
        """The full name of `node`, such as "torchvision.transforms.Compose" for `T.Compose`.

        The project's own classes and functions have bare names.
        """
        match self.of(node):
            case [External(name) | Imported(name) | ast.ClassDef(name) | ast.FunctionDef(name), *_]:
                return name
        if isinstance(node, ast.Attribute):
            return f"{self.name(node.value)}.{node.attr}"
        return self.name(node.value) if isinstance(node, ast.Subscript) else last_name(node) or "?"

    def lineage(self, cls: ast.ClassDef) -> list[ast.ClassDef]:
        """`cls`, and those of its ancestors that are in the project."""
        if cls not in self._lineages:
            lineage = self._lineages[cls] = [cls]
            for ancestor in lineage:
                bases = (value for base in ancestor.bases for value in self.classes(base))
                lineage += [base for base in bases if base not in lineage]
        return self._lineages[cls]

    def methods(self, classes: Iterable[ast.ClassDef], name: str) -> list[Def]:
        """The definitions of `name` in the first of `classes` that has any."""
        members = (class_variable(cls, name).bindings for cls in classes)
        return [node for node in next(filter(None, members), []) if isinstance(node, Def)]

    def _remember(self, key: _Key, find: Callable[[_Key], Iterable[Value]]) -> tuple[Value, ...]:
        if key not in self._known and self._depth < _MAX_DEPTH:
            self._known[key] = ()  # Ends the recursion if a definition refers to itself.
            self._depth += 1
            self._known[key] = tuple(dict.fromkeys(find(key)))
            self._depth -= 1
        return self._known.get(key, ())

    def _of_any(self, nodes: Iterable[ast.AST]) -> list[Value]:
        return [value for node in nodes for value in self.of(node)]

    def _evaluate(self, node: ast.AST) -> Iterable[Value]:
        match node:
            case ast.Attribute(ast.Call(ast.Name("super")), name):
                cls = enclosing(node, ast.ClassDef)
                return self.methods(self.lineage(cls)[1:], name) if cls else ()
            case ast.Attribute(holder, name):
                return [member for value in self.of(holder) for member in self._member(value, name)]
            case ast.Call(function, [manager]) if last_name(function) in (
                "closing",
                "enter_context",
            ):
                return self.of(manager)
            case ast.Call(function):
                return [result for value in self.of(function) for result in self._result(value)]
            case ast.IfExp(_, chosen, otherwise):
                return self._of_any([chosen, otherwise])
            # A table of classes stands for its items, and `Dataset[int]` for `Dataset`.
            case ast.BoolOp(values=options) | ast.Dict(values=options):
                return self._of_any(options)
            case ast.Subscript(inner) | ast.NamedExpr(value=inner):
                return self.of(inner)
            case ast.BinOp(left, ast.Div()):  # `path / "name"` is a path too.
                return [value for value in self.of(left) if value == External("pathlib.Path()")]
            case ast.Lambda():
                return [node]
        return ()

    def _evaluate_variable(self, variable: Variable) -> Iterator[Value]:
        if not variable.bindings:
            yield from self._from_star_imports(module_of(variable.scope), variable.name)
        for site in variable.bindings:
            match site, parent(site):
                case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef(), _:
                    yield site
                case ast.alias(), ast.Import():
                    yield self._imports.bound_by(site)
                case ast.alias(name), statement:
                    yield from self._member(self._imports.source_of(statement), name)
                case ast.arg(), _ if cls := class_of_self(site):
                    is_class = "classmethod" in decorator_names(variable.scope)
                    yield cls if is_class else Instance(cls)
                case ast.arg(annotation=ast.expr() as annotation), _:
                    yield from map(Instance, self.classes(annotation))
                case ast.Name(), ast.Assign(value=value) | ast.AnnAssign(value=ast.expr() as value):
                    yield from self.of(value)
                case ast.Name(), ast.withitem(manager):
                    yield from (value for value in self.of(manager) if isinstance(value, External))
                case ast.Name(), ast.Tuple(names) as target:
                    match parent(target):
                        case ast.Assign(value=ast.Tuple(items)) if len(items) == len(names):
                            yield from self.of(items[names.index(site)])

    def _from_star_imports(self, module: Module, name: str) -> list[Value]:
        """What a global that the file never binds may be."""
        for source in map(self._imports.source_of, reversed(module.star_imports)):
            if source.name == PACKAGE and name in _OUR_NAMES:
                return [External(f"{PACKAGE}.{name}")]
            found = list(self._member(source, name)) if source.location else []
            if found and found != [External(f"{source.name}.{name}")]:
                return found
        return [External(name)]

    def _member(self, holder: Value, name: str) -> Iterable[Value]:
        match holder:
            case Imported(package):
                file = self._imports.file(holder)
                if submodule := self._imports.submodule(holder, name):
                    own = self.of_variable(file.global_variable(name)) if file else ()
                    defined = [value for value in own if not isinstance(value, External)]
                    return defined or [submodule]
                found = self.of_variable(file.global_variable(name)) if file else [External(name)]
                return [External(f"{package}.{name}") if v == External(name) else v for v in found]
            case External(outer):
                # Shorten a chain such as `a().b().c` to `a().c`, so that names stay bounded.
                first, call, _ = outer.partition("()")
                return [External(f"{first}{call}.{name}")]
            case ast.ClassDef():
                return self.methods(self.lineage(holder), name)
            case Instance(cls):
                return self._remember((cls, name), self._attribute)
        return ()

    def _attribute(self, key: tuple[ast.ClassDef, str]) -> Iterator[Value]:
        cls, name = key
        for method in self.methods(self.lineage(cls), name):
            yield from self._result(method) if is_property(method) else [method]
        for ancestor in self.lineage(cls):
            yield from self._of_any(
                self._assignments(module_of(ancestor)).get((ancestor, name), ())
            )

    def _result(self, function: Value) -> Iterable[Value]:
        match function:
            case ast.ClassDef():
                return [Instance(function)]
            case External(name) if name.endswith("multiprocessing.get_context"):
                return [External("multiprocessing")]  # A context has the module's classes.
            case External(name):
                return [External(name.partition("()")[0] + "()")]
            case ast.FunctionDef():
                return self._of_any(self._returns(module_of(function)).get(function, ()))
        return ()

    def _assignments(self, module: Module) -> dict[tuple[ast.ClassDef, str], list[ast.expr]]:
        if module not in self._assigned:
            assigned = self._assigned[module] = {}
            for statement in module.nodes(ast.Assign):
                match statement.targets:
                    case [ast.Attribute(ast.Name("self"), name)]:
                        key = enclosing(statement, ast.ClassDef), name
                        assigned.setdefault(key, []).append(statement.value)
        return self._assigned[module]

    def _returns(self, module: Module) -> dict[Def, list[ast.expr]]:
        if module not in self._results:
            results = self._results[module] = {}
            for statement in module.nodes(ast.Return):
                if statement.value:
                    results.setdefault(enclosing(statement, Def), []).append(statement.value)
        return self._results[module]


def class_variable(cls: ast.ClassDef, name: str) -> Variable:
    variable = module_of(cls).variables.seen_from(cls, name)
    return variable if variable.scope is cls else Variable(name, cls)


def class_of_self(parameter: ast.AST) -> ast.ClassDef | None:
    """The class of a method, given its first parameter."""
    if not isinstance(parameter, ast.arg):
        return None
    arguments = parent(parameter)
    method, first = parent(arguments), (arguments.posonlyargs or arguments.args)[:1]
    is_self = first == [parameter] and "staticmethod" not in decorator_names(method)
    return parent(method) if is_self and isinstance(parent(method), ast.ClassDef) else None
