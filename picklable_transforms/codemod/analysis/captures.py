"""What a closure would lose at the top of its module."""

import ast
import builtins
import functools
import sys
from dataclasses import dataclass, field

from ..syntax.module import is_guarded, is_local, module_of, variable_of
from ..syntax.nodes import (
    Closure,
    Function,
    ancestors,
    argument,
    call_of,
    defaults,
    host_of,
    is_within,
    parameters,
    parent,
    position,
    statement_of,
)
from ..syntax.scopes import Variable, enclosing, scope_of
from .imports import Imported
from .late_binding import Assignments, NoValueYet
from .project import Project
from .shared_state import SharedState
from .values import External, Instance, class_of_self

# Programs do not rebind the names in these packages, so importing one later gives the same object.
_STEADY_PACKAGES = {*sys.stdlib_module_names, "torch", "torchvision", "numpy", "scipy", "PIL"}
_IMPORTED_BY_NAME = External("importlib.import_module()")


class Declined(Exception):
    """A fix cannot be made. The message gives the reason, for the user to read."""


@dataclass
class Captures:
    """What a closure takes from the scopes around it, and the risk in lifting it."""

    values: list[str] = field(default_factory=list)  # In the order of first use.
    imports: list[str] = field(default_factory=list)  # Statements, since modules do not pickle.
    is_recursive: bool = False
    risk: str | None = None


class Capturing:
    """Works out Captures. Answers are cached by variable, as many closures may use one."""

    def __init__(self, project: Project, state: SharedState) -> None:
        self._project, self._state = project, state
        self._assignments = functools.cache(Assignments)
        self._may_be_module = functools.cache(self._find_module)
        self._is_imported = functools.cache(_is_imported)
        self._holds_local_class = functools.cache(self._find_local_class)

    def of(self, closure: Closure | ast.Call) -> Captures:
        """What `closure` captures. Raises Declined if it cannot go to the top of its file.

        `closure` may also be an expression that is to be evaluated there.
        """
        if any(getattr(node, "type_params", None) for node in (closure, *ancestors(closure))):
            raise Declined("it is within reach of type parameters")
        later: dict[Variable, None] = {}
        for name in _outside_names(closure):
            variable, function = variable_of(name), enclosing(name, Function)
            if not isinstance(name.ctx, ast.Load) and not self._is_importable(variable):
                raise Declined(f"it rebinds `{name.id}`, which is not its own")
            if function and is_within(function, closure):
                _check_frame_is_unused(name, closure)
                later[variable] = None
            else:
                _check_available(variable, closure)
        captures = Captures(risk=self._state.risk_of_any_fix(closure))
        for variable in later:
            risk = self._capture(variable, closure, captures)
            captures.risk = captures.risk or risk
        return captures

    def _capture(self, variable: Variable, closure: ast.AST, captures: Captures) -> str | None:
        """Add `variable` to `captures` if the top of the file lacks it, and return any risk."""
        name, module = variable.name, module_of(closure)
        is_global = variable.scope is module.tree
        if variable.bindings == [closure]:
            captures.is_recursive = True
            return None
        if self._is_importable(variable):
            return self._state.risk_of_importing(variable)
        if self._is_imported(variable):
            captures.imports.append(_import_statement(variable, closure))
            return _risk_of_importing_later(variable.bindings[0])
        if module.variables.seen_from(scope_of(closure), name) is not variable:
            raise Declined(f"`{name}` means something else in the class body")
        if self._holds_local_class(variable):
            raise Declined(f"`{name}` is a local class, or an instance of one")
        if self._may_be_module(variable):
            raise Declined(f"`{name}` may be a module, which cannot be pickled")
        captures.values.append(name)
        if is_global and (enclosing(closure, Function) or not variable.bindings):
            return f"the global `{name}` is not set at import, and would be read once"
        if is_global and (module.namespace_readers or any(map(is_guarded, module.star_imports))):
            return f"the global `{name}` may be set without being named, and would be read once"
        try:
            return self._assignments(variable).risk_of_reading_at(closure)
        except NoValueYet as error:
            raise Declined(error) from None

    def _is_importable(self, variable: Variable) -> bool:
        is_global = isinstance(variable.scope, ast.Module)
        return is_global and not self._state.is_rebound_by_parent(variable)

    def _find_module(self, variable: Variable) -> bool:
        """Whether `variable` may hold a module, also as an argument that a caller passes."""
        project = self._project
        values = list(project.values.of_variable(variable))
        if variable.bindings and isinstance(parameter := variable.bindings[0], ast.arg):
            index = parameters(variable.scope).index(parameter)
            index -= any(map(class_of_self, parameters(variable.scope)[:1]))
            calls = (c for c in project.callers.calls(variable.scope) if isinstance(c, ast.Call))
            given = [argument(call, variable.name, index) for call in calls if index >= 0]
            given += [value for each, value in defaults(variable.scope) if each is parameter]
            values += [value for node in filter(None, given) for value in project.values.of(node)]
        return any(isinstance(each, Imported) or each == _IMPORTED_BY_NAME for each in values)

    def _find_local_class(self, variable: Variable) -> bool:
        values = self._project.values.of_variable(variable)
        classes = (value.cls if isinstance(value, Instance) else value for value in values)
        return any(isinstance(cls, ast.ClassDef) and is_local(cls) for cls in classes)


def _outside_names(closure: ast.AST) -> list[ast.Name]:
    """The names in `closure` that mean a variable outside it.

    Names in its own defaults are left out, as those are still evaluated where it stood.
    """
    skipped = {value for _, value in defaults(closure)} if isinstance(closure, Function) else set()
    has_lazy_annotations = module_of(closure).has_lazy_annotations
    names, nodes = [], [closure]
    for node in nodes:
        if has_lazy_annotations:
            skipped |= {getattr(node, "annotation", node), getattr(node, "returns", node)}
        nodes += [child for child in ast.iter_child_nodes(node) if child not in skipped]
        if isinstance(node, ast.Name) and not is_within(variable_of(node).scope, closure):
            names.append(node)
    return sorted(names, key=position)


def _check_frame_is_unused(name: ast.Name, closure: ast.AST) -> None:
    """Raise Declined if `name` depends on where it is written, as `super()` and `eval` do."""
    call, cls = call_of(name), enclosing(name, ast.ClassDef)
    is_bare_call = call is not None and not call.args
    if name.id == "__class__" or (name.id == "super" and is_bare_call):
        uses_frame = not cls or not is_within(cls, closure)
    else:
        readers = ("locals", "eval", "exec", *(("vars", "dir") if is_bare_call else ()))
        uses_frame = name.id in readers and not variable_of(name).bindings
    if uses_frame:
        raise Declined(f"`{name.id}` depends on where it is written")


def _check_available(variable: Variable, closure: ast.AST) -> None:
    """Raise Declined unless `variable` is sure to exist where `closure` would be put.

    Bases, annotations and class bodies run at once, so their names must exist by then.
    """
    module, host = module_of(closure), host_of(closure)
    sites = variable.bindings
    if not sites and not hasattr(builtins, variable.name):
        sites = module.star_imports or [host]
    statements = map(statement_of, sites)
    if not all(parent(each) is module.tree and each.lineno < host.lineno for each in statements):
        raise Declined(f"it needs `{variable.name}`, which may be missing at the top of the file")


def _is_imported(variable: Variable) -> bool:
    return any(isinstance(site, ast.alias) for site in variable.bindings)


def _import_statement(variable: Variable, closure: ast.AST) -> str:
    name, statements = variable.name, set()
    for site in variable.bindings:
        if not isinstance(site, ast.alias):
            raise Declined(f"`{name}` is sometimes imported and sometimes assigned")
        statement = parent(site)
        if not is_within(closure, parent(statement)) or isinstance(parent(statement), ast.Try):
            raise Declined(f"`{name}` is imported only sometimes")
        fields = dict(ast.iter_fields(statement), names=[site])
        statements.add(ast.unparse(type(statement)(**fields)))
    if len(statements) > 1 and not all(line.startswith(f"import {name}") for line in statements):
        raise Declined(f"`{name}` is imported from more than one place")
    return "\n".join(sorted(statements))


def _risk_of_importing_later(alias: ast.alias) -> str | None:
    match parent(alias):
        case ast.ImportFrom(source, _, level):
            if level or str(source).partition(".")[0] not in _STEADY_PACKAGES:
                return f"`{alias.name}` would be imported at each call, and may change meanwhile"
    return None
