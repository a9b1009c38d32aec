"""What a closure would lose at the top of its module."""

import ast
import builtins
import functools
import sys
from dataclasses import dataclass, field

from ..syntax.module import is_bound_above, is_guarded, is_local, module_of, variable_of
from ..syntax.nodes import (
    Closure,
    Def,
    Function,
    ancestors,
    call_of,
    defaults,
    end_position,
    host_of,
    is_within,
    parent,
    position,
)
from ..syntax.scopes import Variable, enclosing, scope_of
from .imports import Imported
from .late_binding import Assignments, NoValueYet
from .project import Project
from .values import External, Instance, class_of_self
from .worker_globals import WorkerGlobals, risk_of_missing

_IMPORTED_BY_NAME = External("importlib.import_module()")


class Declined(Exception):
    """A fix cannot be made. The message gives the reason, for the user to read."""


@dataclass
class Captures:
    """What a closure takes from the scopes around it, and the risk in lifting it."""

    values: list[str] = field(default_factory=list)  # In the order of first use.
    imports: list[str] = field(default_factory=list)  # Statements, since modules do not pickle.
    method: Def | None = None  # The method whose `self` is among the values.
    is_recursive: bool = False
    risk: str | None = None


class Capturing:
    """Works out Captures. Answers are cached by variable, as many closures may use one."""

    def __init__(self, project: Project, worker_globals: WorkerGlobals) -> None:
        self._project, self.globals = project, worker_globals
        self._assignments = functools.cache(Assignments)
        self._cannot_be_pickled = functools.cache(self._find_what_cannot_be_pickled)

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
        captures = Captures(risk=self.globals.risk_beyond(closure))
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
        if is_global and self.globals.holds_for(variable):
            return None
        if self._is_importable(variable) and not self._can_carry(variable, closure):
            return risk_of_missing(name)
        if not self._is_importable(variable) and _is_imported(variable):
            captures.imports.append(_import_statement(variable, closure))
            return None
        if module.variables.seen_from(scope_of(closure), name) is not variable:
            raise Declined(f"`{name}` means something else in the class body")
        if reason := self._cannot_be_pickled(variable):
            raise Declined(f"`{name}` may be {reason}, which cannot be pickled")
        captures.values.append(name)
        if name == "self" and isinstance(variable.scope, Def) and _is_self(variable):
            captures.method = variable.scope
        if self._is_importable(variable):
            return None
        if is_global and (enclosing(closure, Function) or not variable.bindings):
            return f"the global `{name}` is not set at import, and would be read once"
        if is_global and (module.namespace_readers or any(map(is_guarded, module.star_imports))):
            return f"the global `{name}` may be set without being named, and would be read once"
        if is_global and not self.globals.can_travel(variable):
            return risk_of_missing(name)
        try:
            return self._assignments(variable).risk_of_reading_at(closure)
        except NoValueYet as error:
            raise Declined(error) from None

    def _is_importable(self, variable: Variable) -> bool:
        return isinstance(variable.scope, ast.Module) and not self.globals.is_set_late(variable)

    def _can_carry(self, variable: Variable, closure: ast.AST) -> bool:
        """Whether `closure` can take this global along as a value, and see no difference."""
        is_there = bool(variable.bindings) and is_bound_above(variable, closure)
        if not (is_there and isinstance(closure, Function)) or self._cannot_be_pickled(variable):
            return False
        return not self.globals.is_replaced(variable) and self.globals.can_travel(variable)

    def _find_what_cannot_be_pickled(self, variable: Variable) -> str | None:
        """What `variable` may hold, also as an argument that a caller passes, or else None."""
        origins = filter(None, self._project.callers.origins(variable.reads[0]))
        nodes = (variable.reads[0], *origins)
        for value in (value for node in nodes for value in self._project.values.of(node)):
            cls = value.cls if isinstance(value, Instance) else value
            if isinstance(cls, ast.ClassDef) and is_local(cls):
                return "a local class, or an instance of one"
            if isinstance(value, Imported) or value == _IMPORTED_BY_NAME:
                return "a module"
        return None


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
    name, stars = variable.name, module_of(closure).star_imports
    is_starred = bool(stars) and all(end_position(s) < position(host_of(closure)) for s in stars)
    is_known = variable.bindings or hasattr(builtins, name) or is_starred
    if not (is_known and is_bound_above(variable, closure)):
        raise Declined(f"it needs `{name}`, which may be missing at the top of the file")


def _is_self(variable: Variable) -> bool:
    return any(map(class_of_self, variable.bindings))


def _is_imported(variable: Variable) -> bool:
    return any(isinstance(site, ast.alias) for site in variable.bindings)


def _import_statement(variable: Variable, closure: ast.AST) -> str:
    """The import, in a function or under the guard, that is to be repeated at the top of the file.

    Any other than a standard module may be imported late for a reason.
    """
    name, top = variable.name, module_of(closure).global_variable(variable.name)
    is_free = top is variable or not (top.bindings or top.reads)
    match variable.bindings:
        case [ast.alias() as alias] if is_free and is_within(closure, parent(parent(alias))):
            statement = parent(alias)
            text = ast.unparse(type(statement)(**dict(ast.iter_fields(statement), names=[alias])))
            is_sure = not isinstance(parent(statement), ast.Try)
            if is_sure and text.split()[1].partition(".")[0] in sys.stdlib_module_names:
                return text
    raise Declined(f"`{name}` is imported only here, or only sometimes")
