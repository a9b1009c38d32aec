"""Global state that changes while the program runs, and which process changes it."""

import ast
import builtins
import functools
from collections import defaultdict
from collections.abc import Iterator

from ..syntax.module import Module, is_guarded, is_local, module_of, variable_of
from ..syntax.nodes import Def, Function, is_changed_in_place, is_within, last_name, parent
from ..syntax.scopes import Variable, enclosing
from .changes import Changes, is_drawn_at_random
from .imports import Imported
from .project import Project
from .usage import Usage, Use
from .values import External, Value


class SharedState:
    """The ways in which a fixed function could see other globals in a worker than under fork.

    A lifted function uses the worker's globals, and a wrapped one takes copies along. Neither gets
    what the parent has set on a module or a class, or in the globals of a function that it calls.
    """

    def __init__(self, project: Project, usage: Usage) -> None:
        self._project, self._usage, self._changes = project, usage, Changes(project)
        self.is_rebound_by_parent = functools.cache(self._is_rebound_by_parent)
        self._is_changed_by_parent = functools.cache(self._find_change_by_parent)
        self._changing_uses = functools.cache(self._find_changing_uses)
        self._shared_uses = functools.cache(self._find_shared_uses)
        self._risk_and_helpers = functools.cache(self._find_risk_and_helpers)
        self._risk_in_globals = functools.cache(self._find_risk_in_globals)
        self._stores = functools.cache(self._find_stores)
        self._sets_unnamed_globals = functools.cache(self._find_unnamed_store)

    def risk_of_importing(self, variable: Variable) -> str | None:
        """The risk in lifting a function that reads the global `variable`, or None."""
        is_changed = self._is_changed_by_parent(variable)
        return _risk_of_missing(variable.name) if is_changed else None

    def risk_of_copying(self, function: ast.AST) -> str | None:
        """The risk in wrapping `function`, which then has its own copy of its globals, or None.

        For example, `worker_init_fn` would seed one generator, and `function` draw from another.
        """
        for carried in self._carried_by(function):
            if risk := self.risk_of_any_fix(carried):
                return risk
            names = (node for node in ast.walk(carried) if isinstance(node, ast.Name))
            for variable in dict.fromkeys(map(variable_of, names)):
                uses = self._shared_uses(variable) if isinstance(variable.scope, ast.Module) else ()
                if not all(is_within(use, carried) for use in uses):
                    return f"it would get its own copy of `{variable.name}`, which other code uses"
        return None

    def risk_of_any_fix(self, closure: ast.AST) -> str | None:
        """The risk that lifting and wrapping `closure` share, or None.

        Both miss what the parent sets on a module or class that the closure reads, and in the
        globals of the functions that it calls.
        """
        seen = {closure}
        for code in (pending := [closure]):
            risk, helpers = self._risk_and_helpers(code)
            if risk := risk or (None if code is closure else self._risk_in_globals(code)):
                return risk
            pending += [helper for helper in helpers if helper not in seen]
            seen.update(helpers)
        return None

    def _find_risk_and_helpers(self, code: ast.AST) -> tuple[str | None, list[Def]]:
        """The risk in reads such as `config.SCALE` in `code`, and the top-level defs it uses."""
        values = self._project.values
        helpers: dict[Def, None] = {}
        for node in ast.walk(code):
            # A change to `os.environ` is harmless, as workers inherit the environment.
            if isinstance(node, ast.Attribute) and node.attr != "environ":
                holders = values.of(node.value)
                if any(self._is_attribute_changed(holder, node.attr) for holder in holders):
                    return _risk_of_missing(ast.unparse(node)), []
            for value in values.of(node) if isinstance(node, ast.Name | ast.Attribute) else ():
                if isinstance(value, Def) and isinstance(parent(value), ast.Module):
                    helpers[value] = None
        return None, list(helpers)

    def _find_risk_in_globals(self, helper: ast.AST) -> str | None:
        """The risk in the globals that `helper` reads, except those it changes, such as a cache."""
        names = [node for node in ast.walk(helper) if isinstance(node, ast.Name)]
        changed = (n for n in names if not isinstance(n.ctx, ast.Load) or is_changed_in_place(n))
        own = set(map(variable_of, changed))
        for variable in dict.fromkeys(map(variable_of, names)):
            is_given = isinstance(variable.scope, ast.Module) and variable not in own
            if is_given and self._differs_in_worker(variable):
                return _risk_of_missing(variable.name)
        return None

    def _differs_in_worker(self, variable: Variable) -> bool:
        return self.is_rebound_by_parent(variable) or self._is_changed_by_parent(variable)

    def _is_attribute_changed(self, holder: Value, name: str) -> bool:
        if isinstance(holder, Imported) and (file := self._project.imports.file(holder)):
            return self._differs_in_worker(file.global_variable(name))
        return any(map(self._is_by_parent, self._stores(name).get(holder, ())))

    def _is_rebound_by_parent(self, variable: Variable) -> bool:
        """Whether the parent binds `variable` after import, so that a worker lacks that value."""
        if not variable.bindings and not hasattr(builtins, variable.name):
            return any(map(is_guarded, module_of(variable.scope).star_imports))
        return any(map(self._is_by_parent, variable.bindings))

    def _find_change_by_parent(self, variable: Variable) -> bool:
        """Whether the object in `variable` may differ from what a worker's import would make."""
        origin = self._project.references.origin_of(variable)
        uses = self._changing_uses(origin)
        if any(self._is_by_parent(use) and not self._is_sent(use) for use in uses):
            return True
        at_import = filter(self._project.callers.runs_only_at_import, (*origin.bindings, *uses))
        is_data = any(isinstance(site, ast.Name) for site in origin.bindings)
        is_set_unnamed = self._sets_unnamed_globals(module_of(origin.scope))
        return is_data and (is_set_unnamed or any(map(is_drawn_at_random, at_import)))

    def _find_shared_uses(self, variable: Variable) -> list[ast.AST]:
        """The uses of `variable` that may run in a worker, or none if no such use changes it."""
        references, in_parent = self._project.references, self._project.callers.runs_in_parent
        origin = references.origin_of(variable)
        rebindings = (site for site in origin.bindings if enclosing(site, Function))
        every_change = (*rebindings, *self._changing_uses(origin))
        changes = [use for use in every_change if not in_parent(use)]
        reads = references.to_variable(origin) if changes else ()
        return changes + [read for read in reads if not in_parent(read)]

    def _find_changing_uses(self, variable: Variable) -> list[ast.expr]:
        """The uses that change the object in `variable`, and assignments such as `config.x = 1`."""
        reads = list(self._project.references.to_variable(variable))
        stores = self._stores(variable.name).get(module_of(variable.scope), [])
        values = self._project.values.of_variable(variable)
        if any(isinstance(value, External) and "()" not in value.name for value in values):
            # The value comes from a file that was not given, and may be a config object.
            return stores + list(filter(is_changed_in_place, reads))
        return stores + self._changes.changing(variable, reads)

    def _find_stores(self, name: str) -> dict[Module | Value, list[ast.expr]]:
        """Each `x.name = ...` or `x.name[0] = ...`, by the file, class or function that `x` is."""
        project = self._project
        stores: dict[Module | Value, list[ast.expr]] = defaultdict(list)
        for node in project.references.attributes.get(name, ()):
            if isinstance(node.ctx, ast.Load) and not is_changed_in_place(node):
                continue
            for holder in project.values.of(node.value):
                if isinstance(holder, Imported):
                    stores[project.imports.file(holder) or holder].append(node)
                elif isinstance(holder, Def | ast.ClassDef) and not enclosing(holder, Function):
                    stores[holder].append(node)
        return stores

    def _find_unnamed_store(self, module: Module) -> bool:
        """Whether the parent may set globals of `module` through `globals()` or `exec`."""
        calls = filter(self._is_by_parent, module.namespace_readers)
        names = (last_name(call.func) for call in calls if is_changed_in_place(call) or call.args)
        return not {"globals", "exec"}.isdisjoint(names)

    def _is_by_parent(self, node: ast.AST) -> bool:
        """Whether `node` may run in the parent, and is not repeated when a worker imports."""
        callers = self._project.callers
        return not callers.runs_only_at_import(node) and not callers.runs_in_worker(node)

    def _is_sent(self, node: ast.AST) -> bool:
        """Whether `node` is in a function that goes to workers, and that nothing calls by name."""
        function = enclosing(node, Function)
        if not function or isinstance(parent(function), ast.ClassDef):
            return False
        is_called = any(self._project.callers.calls(function))
        return not is_called and Use.PICKLED in self._usage.of(function)

    def _carried_by(self, function: ast.AST) -> Iterator[ast.AST]:
        """`function`, and the local functions that it uses, which are pickled with it."""
        carried = {function}
        for each in (pending := [function]):
            yield each
            names = (node for node in ast.walk(each) if isinstance(node, ast.Name))
            for value in (value for name in names for value in self._project.values.of(name)):
                if isinstance(value, Function) and is_local(value) and value not in carried:
                    carried.add(value)
                    pending.append(value)


def _risk_of_missing(name: str) -> str:
    return f"workers would not get the value that `{name}` has in this process"
