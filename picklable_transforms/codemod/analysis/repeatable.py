"""Whether a spawned worker, which imports each file anew, gets a global as the parent has it.

Such a global is *repeatable*: only pure code makes it, and nothing changes it after import.
"""

import ast
import builtins
import sys

from ..syntax.module import is_guarded, is_local, module_of, variable_of
from ..syntax.nodes import Def, host_of, is_changed_in_place, last_name, statement_of
from ..syntax.scopes import Variable
from .changes import Changes
from .imports import Imported
from .project import Project
from .purity import is_pure_call, is_unsteady
from .values import External, Instance, class_variable

# Programs do not change what they import from these packages, as they would a config.
_STEADY_PACKAGES = {*sys.stdlib_module_names, "torch", "torchvision", "numpy", "scipy", "PIL"}


class Repeatable:
    def __init__(self, project: Project) -> None:
        self._project, self._changes = project, Changes(project)
        self._known: dict[Variable, bool] = {}

    def holds_for(self, variable: Variable) -> bool:
        if variable not in self._known:
            self._known[variable] = True  # For the code that makes it, which mentions it too.
            self._known[variable] = self._decide(variable)
        return self._known[variable]

    def is_set_late(self, variable: Variable) -> bool:
        """Whether the parent binds `variable` in code that an import does not run."""
        sites = variable.bindings
        if not sites and not hasattr(builtins, variable.name):
            return any(map(is_guarded, module_of(variable.scope).star_imports))
        is_one_import = all(isinstance(site, ast.alias) for site in sites)
        if is_one_import and len(self._project.values.of_variable(variable)) == 1:
            return bool(sites) and all(map(self._is_late, sites))
        return any(map(self._is_late, sites))

    def is_replaced(self, variable: Variable) -> bool:
        """Whether the name may come to mean another object, here or where it is imported from."""
        origin = self._project.references.origin_of(variable)
        return bool(self._changes.patches(variable) or self._changes.patches(origin))

    def changes_to(self, variable: Variable) -> list[ast.AST]:
        if variable.is_data:
            return [] if variable.is_constant else [*self._changes.in_place(variable)]
        match self._project.values.of_variable(variable):
            case [External(name)] if name.partition(".")[0] not in _STEADY_PACKAGES:
                return [*filter(is_changed_in_place, variable.reads)]  # It may be a config.
        return []

    def is_pure(self, code: ast.AST) -> bool:
        """Whether `code`, with all that it calls, does the same in a worker."""
        values, sinks = self._project.values, self._project.sinks
        for part in (reached := [code]):
            for node in ast.walk(part):
                if is_unsteady(node) or self.misses(node):
                    return False
                if isinstance(node, ast.Call):
                    classes = values.classes(node.func)
                    own = [value for value in values.of(node.func) if isinstance(value, ast.AST)]
                    foreign = [base for cls in classes for base in sinks.foreign_bases(cls)]
                    if not all(map(is_pure_call, foreign if own else [values.name(node.func)])):
                        return False
                    own += [base for cls in classes for base in values.lineage(cls)[1:]]
                    reached += [definition for definition in own if definition not in reached]
        return True

    def misses(self, node: ast.AST) -> bool:
        """Whether `node` is a global, or a member of a module or class, that a worker may lack."""
        if isinstance(node, ast.Name):
            variable = variable_of(node)
            is_read = isinstance(variable.scope, ast.Module) and isinstance(node.ctx, ast.Load)
            return is_read and not self.holds_for(variable)
        if not isinstance(node, ast.Attribute) or node.attr == "environ":  # Workers inherit that.
            return False
        values, name = self._project.values, node.attr
        for holder in values.of(node.value):
            members = []
            if isinstance(holder, Imported) and (file := self._project.imports.file(holder)):
                members = [file.global_variable(name)]
            elif isinstance(
                cls := holder.cls if isinstance(holder, Instance) else holder, ast.ClassDef
            ):
                members = [class_variable(c, name) for c in values.lineage(cls) if not is_local(c)]
            elif isinstance(holder, Imported) or (isinstance(holder, Def) and not is_local(holder)):
                uses = self._project.sources.attributes(name, [last_name(node.value)])
                changed = (n for n in uses if type(n.ctx) is ast.Store or is_changed_in_place(n))
                return any(holder in values.of(n.value) and self._is_late(n) for n in changed)
            if not all(map(self.holds_for, members)):
                return True
        return False

    def _decide(self, variable: Variable) -> bool:
        callers, references = self._project.callers, self._project.references
        if self.is_set_late(variable):
            return False
        home, patches = module_of(variable.scope), self._changes.patches(variable)
        origin = references.origin_of(variable)
        changes = self.changes_to(variable) if origin is variable else []
        early = [use for use in (*patches, *changes) if callers.runs_only_at_import(use, home)]
        # A worker's change reaches the global only by its name: any other way leads to a copy.
        named = (*patches, *references.to_variable(variable)) if changes else patches
        late = (use for use in (*patches, *changes) if use not in early)
        if not all(use in named and callers.runs_in_worker(use) for use in late):
            return False
        early += [
            s for s in variable.bindings if type(s) is ast.Name and callers.runs_only_at_import(s)
        ]
        statements = map(host_of if variable.scope is home.tree else statement_of, early)
        return all(map(self.is_pure, set(statements))) and self.holds_for(origin)

    def _is_late(self, node: ast.AST) -> bool:
        """Whether `node` may run in the parent, and is not repeated when a worker imports."""
        callers = self._project.callers
        return not callers.runs_only_at_import(node) and not callers.runs_in_worker(node)
