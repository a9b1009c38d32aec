"""Whether a fixed function sees the same globals in a spawned worker as it did under fork.

A worker imports each file anew. A global is *repeatable* if that surely gives it the value that it
has in the parent: only pure code makes it, and nothing changes it after import. Any other global
must travel with the function, which is right only if no other code in the worker uses it.
"""

import ast
import builtins
import functools
import sys
from collections.abc import Iterator

from ..syntax.module import is_guarded, is_local, module_of, variable_of
from ..syntax.nodes import (
    Def,
    Function,
    host_of,
    is_changed_in_place,
    is_constant,
    last_name,
    parent,
    statement_of,
)
from ..syntax.scopes import Variable, enclosing
from .changes import Changes
from .imports import Imported
from .project import Project
from .purity import is_pure_call, is_unsteady
from .values import External, Instance, class_variable

# Programs do not change what they import from these packages, as they would a config.
_STEADY_PACKAGES = {*sys.stdlib_module_names, "torch", "torchvision", "numpy", "scipy", "PIL"}

_Definition = Def | ast.ClassDef


class WorkerGlobals:
    def __init__(self, project: Project) -> None:
        self._project, self._changes = project, Changes(project)
        self._repeatable: dict[Variable, bool] = {}
        self._reach = functools.cache(self._find_reach)

    def is_repeatable(self, variable: Variable) -> bool:
        if variable not in self._repeatable:
            self._repeatable[variable] = True  # For the code that makes it, which mentions it too.
            self._repeatable[variable] = self._is_repeatable(variable)
        return self._repeatable[variable]

    def is_set_late(self, variable: Variable) -> bool:
        """Whether the parent binds `variable` in code that an import does not run."""
        if not variable.bindings and not hasattr(builtins, variable.name):
            return any(map(is_guarded, module_of(variable.scope).star_imports))
        return any(map(self._is_late, variable.bindings))

    def is_replaced(self, variable: Variable) -> bool:
        """Whether the name may come to mean another object, here or where it is imported from."""
        origin = self._project.references.origin_of(variable)
        return bool(self._patches(variable) or self._patches(origin))

    def _patches(self, variable: Variable) -> list[ast.AST]:
        owner = variable.scope if isinstance(variable.scope, ast.ClassDef) else None
        return self._changes.patches(owner or module_of(variable.scope), variable.name)

    def risk_beyond(self, closure: ast.AST) -> str | None:
        """The risk in what `closure` reads through modules, classes and importable functions.

        That stays behind, whether the closure is lifted or wrapped.
        """
        for code in (reached := [closure]):
            missing, definitions = self._reach(code, code is closure)
            if missing:
                return risk_of_missing(missing)
            reached += [each for each in definitions if each not in reached]
        return None

    def risk_of_wrapping(self, function: ast.AST) -> str | None:
        """The risk in sending `function` by value, with a copy of each global that it names."""
        for code in (carried := [function]):
            if risk := self.risk_beyond(code):
                return risk
            for variable in _variables_in(code):
                values = self._project.values.of_variable(variable)
                carried += [
                    value
                    for value in values
                    if isinstance(value, Function) and is_local(value) and value not in carried
                ]
                if isinstance(variable.scope, ast.Module) and not self._may_be_copied(variable):
                    return f"it would get its own copy of `{variable.name}`, which other code uses"
        return None

    def can_travel(self, variable: Variable) -> bool:
        """Whether a worker reaches the object only through what it is sent, and by no global name.

        A statement that runs at import may give it any of the other names in that statement.
        """
        references, callers = self._project.references, self._project.callers
        for each in (tied := [references.origin_of(variable)]):
            if not all(map(callers.runs_in_parent, each.bindings)):
                return False
            for use in references.to_variable(each):
                while (closure := enclosing(use, Function)) and _must_be_sent(closure):
                    use = closure
                if not callers.runs_in_parent(use):
                    return False
                if callers.runs_only_at_import(use):
                    statement = statement_of(use)
                    others = () if hasattr(statement, "body") else _variables_in(statement)
                    tied += [v for v in others if _is_global_data(v) and v not in tied]
        return True

    def _may_be_copied(self, variable: Variable) -> bool:
        callers, origin = self._project.callers, self._project.references.origin_of(variable)
        if self.is_repeatable(variable):
            return all(
                map(callers.runs_only_at_import, (*origin.bindings, *self._changes_to(origin)))
            )
        return self.can_travel(variable)

    def _is_repeatable(self, variable: Variable) -> bool:
        callers = self._project.callers
        if self.is_set_late(variable) or any(map(self._is_late, self._patches(variable))):
            return False
        if (origin := self._project.references.origin_of(variable)) is not variable:
            return self.is_repeatable(origin)
        changes = self._changes_to(variable)
        # A worker's change reaches the global only by its name: any other way leads to a copy.
        named = self._project.references.to_variable(variable) if changes else ()
        early = [use for use in changes if callers.runs_only_at_import(use)]
        if not all(
            use in early or (use in named and callers.runs_in_worker(use)) for use in changes
        ):
            return False
        made = [site for site in variable.bindings if isinstance(site, ast.Name)]
        early += filter(callers.runs_only_at_import, (*made, *self._patches(variable)))
        is_member = isinstance(variable.scope, ast.ClassDef)
        return all(map(self._is_pure, set(map(statement_of if is_member else host_of, early))))

    def _changes_to(self, variable: Variable) -> list[ast.AST]:
        if _is_global_data(variable):
            values = (getattr(parent(site), "value", None) or site for site in variable.bindings)
            return [] if all(map(is_constant, values)) else [*self._changes.in_place(variable)]
        match self._project.values.of_variable(variable):
            case [External(name)] if name.partition(".")[0] not in _STEADY_PACKAGES:
                return [*filter(is_changed_in_place, variable.reads)]  # It may be a config.
        return []

    def _is_pure(self, statement: ast.AST) -> bool:
        values = self._project.values
        for code in (reached := [statement]):
            for node in ast.walk(code):
                if is_unsteady(node) or self._misses(node):
                    return False
                if isinstance(node, ast.Call):
                    own = [each for each in values.of(node.func) if isinstance(each, ast.AST)]
                    if not own and not is_pure_call(values.name(node.func)):
                        return False
                    classes = values.classes(node.func)
                    bases = (
                        base for cls in classes for base in self._project.sinks.foreign_bases(cls)
                    )
                    if not all(base == "object" or is_pure_call(base) for base in bases):
                        return False
                    own += [base for cls in classes for base in values.lineage(cls)[1:]]
                    reached += [each for each in own if each not in reached]
        return True

    def _find_reach(self, code: ast.AST, is_sent: bool) -> tuple[str | None, list[ast.AST]]:
        """The first thing that `code` would miss in a worker, and the definitions that it uses."""
        values, definitions = self._project.values, []
        for node in ast.walk(code):
            if not isinstance(node, ast.Name | ast.Attribute):
                continue
            if not (is_sent and isinstance(node, ast.Name)) and self._misses(node):
                return ast.unparse(node), []
            # Of a class or an instance whose member is taken, only that member counts.
            if not isinstance(parent(node), ast.Attribute):
                definitions += [v for v in values.of(node) if isinstance(v, _Definition)]
        return None, [each for each in definitions if not is_local(each)]

    def _misses(self, node: ast.AST) -> bool:
        """Whether `node` is a global, or a member of a module or class, that a worker may lack."""
        if isinstance(node, ast.Name):
            variable = variable_of(node)
            is_read = isinstance(variable.scope, ast.Module) and isinstance(node.ctx, ast.Load)
            return is_read and not self.is_repeatable(variable)
        # Workers inherit the environment.
        if not isinstance(node, ast.Attribute) or node.attr == "environ":
            return False
        values, name = self._project.values, node.attr
        for holder in values.of(node.value):
            holder = holder.cls if isinstance(holder, Instance) else holder
            members = []
            if isinstance(holder, Imported) and (file := self._project.imports.file(holder)):
                members = [file.global_variable(name)]
            elif isinstance(holder, ast.ClassDef) and not is_local(holder):
                members = [class_variable(cls, name) for cls in values.lineage(holder)]
            elif isinstance(holder, Imported) or (isinstance(holder, Def) and not is_local(holder)):
                namesakes = self._project.sources.attributes(name, [last_name(node.value)])
                changed = (
                    n for n in namesakes if type(n.ctx) is ast.Store or is_changed_in_place(n)
                )
                return any(holder in values.of(n.value) and self._is_late(n) for n in changed)
            if not all(map(self.is_repeatable, members)):
                return True
        return False

    def _is_late(self, node: ast.AST) -> bool:
        """Whether `node` may run in the parent, and is not repeated when a worker imports."""
        callers = self._project.callers
        return not callers.runs_only_at_import(node) and not callers.runs_in_worker(node)


def risk_of_missing(name: str) -> str:
    return f"workers may not get the value that `{name}` has in this process"


def _must_be_sent(function: Function) -> bool:
    return isinstance(function, ast.Lambda) or is_local(function)


def _variables_in(code: ast.AST) -> Iterator[Variable]:
    names = (node for node in ast.walk(code) if isinstance(node, ast.Name))
    return iter(dict.fromkeys(map(variable_of, names)))


def _is_global_data(variable: Variable) -> bool:
    is_global = isinstance(variable.scope, ast.Module | ast.ClassDef)
    return is_global and any(isinstance(site, ast.Name) for site in variable.bindings)
