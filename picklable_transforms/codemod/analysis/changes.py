"""The places where a program changes a global, or puts another object in its place."""

import ast
import functools
import re
from collections.abc import Iterator

from ..syntax.module import Module, module_of, variable_of
from ..syntax.nodes import (
    call_given,
    call_of,
    is_changed_in_place,
    last_name,
    literal,
    parent,
    receiver_name,
)
from ..syntax.scopes import Variable
from .arguments import LOGGING
from .flow import Flow
from .imports import Imported
from .project import Project
from .trail import Event, Place
from .values import External

_READING_METHODS = {*dir(str), *dir(frozenset), *LOGGING, "get", "keys", "values", "items"}
_COMPUTING = re.compile(r"(numpy|torch|math|random)\..*|len|int|float|range|list|enumerate|zip")
_LOOKUP = re.compile(r"sys\.modules$|importlib\.")
_PATCHING_CALLS = "setattr|delattr|patch|object|multiple"


class Changes:
    def __init__(self, project: Project) -> None:
        self._project, self._values = project, project.values
        self._flow = Flow(project, self._observe, enters_libraries=False)
        self.patches = functools.cache(self._find_patches)

    def in_place(self, variable: Variable) -> set[ast.expr]:
        """The expressions through which the object in `variable` is changed, under any name."""
        return self._flow.facts(Place(variable))

    def may_change(self, value: ast.AST) -> bool:
        """Whether the object that `value` gives may be changed, here or where it comes from."""
        project, variables = self._project, set()
        sources: list[ast.AST | None] = [value]
        for source in sources:
            match source:
                case None:
                    return True
                case ast.Name() if variable_of(source) not in variables:
                    variables.add(variable_of(source))
                    variable = project.references.origin_of(variable_of(source))
                    if not variable.is_constant and self.in_place(variable):
                        return True
                    sites = (site for site in variable.bindings if type(site) is not ast.alias)
                    sources += [
                        argument for site in sites for argument in project.callers.given_to(site)
                    ]
                case ast.Call(function, arguments):
                    names = [getattr(callee, "name", "?") for callee in self._values.of(function)]
                    if not names or not all(_COMPUTING.fullmatch(name) for name in names):
                        return True
                    sources += arguments
                case ast.expr() if not isinstance(source, ast.Name | ast.BinOp):
                    sources += [n for n in ast.iter_child_nodes(source) if isinstance(n, ast.expr)]
        return False

    def _find_patches(self, variable: Variable) -> list[ast.AST]:
        """The code that may replace a global or a class's member from outside, as `patch` does."""
        scope, name = variable.scope, variable.name
        owner = scope if isinstance(scope, ast.ClassDef) else module_of(scope)
        sources, near = self._project.sources, [owner.name]
        stores = (n for n in sources.attributes(name, near) if type(n.ctx) is not ast.Load)
        found: list[ast.AST] = [node for node in stores if self._may_be(node.value, owner)]
        calls = sources.calls_named(_PATCHING_CALLS, near)
        calls = [call for call in calls if _may_know(module_of(call), owner)]
        found += [call for call in calls if self._may_patch(call, owner, name)]
        if isinstance(owner, Module):
            namespaces = (*owner.namespace_readers, *self._project.references.listings_of(owner))
            found += [n for n in namespaces if _may_set(n, name)]
        return found

    def _may_patch(self, call: ast.Call, owner: Module | ast.ClassDef, name: str) -> bool:
        match call.args:
            case [holder, attribute, *_] if isinstance(literal(attribute), str):
                is_any_holder = isinstance(owner, ast.ClassDef)  # An instance's hides the class's.
                if literal(attribute) == name and (is_any_holder or self._may_be(holder, owner)):
                    return True
            case [holder, *_] if self._values.of(holder) and self._may_be(holder, owner):
                return True  # The name is computed.
        is_keyword = any(keyword.arg == name for keyword in call.keywords)
        return is_keyword or (bool(call.args) and _last_word(call.args[0]) == name)

    def _may_be(self, holder: ast.expr, owner: Module | ast.ClassDef) -> bool:
        values, file = self._values.of(holder), module_of(holder)
        if not isinstance(owner, Module):
            return owner in values
        is_looked_up = any(_LOOKUP.match(value.name) for value in values if type(value) is External)
        if is_looked_up or not values:  # Then it may be any module that the file names.
            return _may_know(file, owner)
        return owner in (self._project.imports.file(v) for v in values if type(v) is Imported)

    def _observe(self, event: Event) -> Iterator[ast.expr]:
        match event:
            case Place(ast.expr() as node, ()):
                if is_changed_in_place(node) or _has_changed_part(node) or self._has_effect(node):
                    yield node
            case Place(Variable(bindings=sites), ()):
                yield from (site for site in sites if isinstance(parent(site), ast.AugAssign))

    def _has_effect(self, node: ast.expr, is_part: bool = False) -> bool:
        """Whether a call seems made to change `node`, as in `node.fit(x)` or `shuffle(node)`.

        Passing it to the project's own code does not count, since the flow follows it there.
        """
        outer = parent(node)
        if isinstance(outer, ast.Attribute) and (call := call_of(outer)):
            return outer.attr not in _READING_METHODS and isinstance(parent(call), ast.Expr)
        if isinstance(outer, ast.Attribute | ast.Subscript):
            return outer.value is node and self._has_effect(outer, is_part=True)
        if not (call := call_given(node)):
            return False
        name = last_name(call.func)
        if is_part:  # Most parts are numbers and strings.
            return name == "shuffle"
        if name == "next" or receiver_name(node) in ("out", "namespace"):
            return True
        is_own = any(isinstance(value, ast.AST) for value in self._values.of(call.func))
        if is_own or name in ("print", "__init__", "append", *LOGGING) or name[:1].isupper():
            return False
        return isinstance(parent(call), ast.Expr)


def _may_know(file: Module, owner: Module | ast.ClassDef) -> bool:
    return file is owner or owner.name in file.words


def _last_word(target: ast.expr) -> str | None:
    """The `name` of a target such as "package.name", or `__name__ + ".name"`."""
    text = literal(getattr(target, "values", [getattr(target, "right", target)])[-1])
    return text.rpartition(".")[2] if isinstance(text, str) else None


def _may_set(namespace: ast.expr, name: str) -> bool:
    """Whether this `globals()`, `vars(module)` or `exec(...)` may set the global `name`."""
    key = literal(getattr(parent(namespace), "slice", None))
    is_exec = last_name(getattr(namespace, "func", None)) == "exec"
    return is_exec or (is_changed_in_place(namespace) and key in (None, name))


def _has_changed_part(node: ast.expr) -> bool:
    """Whether `node` changes through an alias, as in `part = node["a"]; part["b"] = 1`."""
    while isinstance(outer := parent(node), ast.Attribute | ast.Subscript) and outer.value is node:
        node = outer
    match outer:
        case ast.Assign([ast.Name() as alias], value) if value is node:
            return any(map(is_changed_in_place, variable_of(alias).reads))
    return False
