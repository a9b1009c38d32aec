"""A loader with workers that is iterated whenever the script is imported."""

import ast
import builtins
from collections.abc import Iterator

from ..analysis.arguments import LOGGING
from ..analysis.flow import Flow
from ..analysis.loaders import installs_our_context, loaders_with_workers
from ..analysis.project import Project
from ..analysis.trail import Pickling, Place
from ..syntax.module import Module, module_of
from ..syntax.nodes import Function, argument, call_given, host_of, literal, parent, position
from .finding import Finding, Options, with_fix

_PROBLEM = "a DataLoader is iterated at import, so each worker would start workers"
_REMEDY = 'Put the training code under `if __name__ == "__main__":`'
_ITERATING_BUILTINS = {"iter", "list", "tuple", "enumerate", "zip", "map", "sum", "sorted"}
_NON_ITERATING_CALLS = {
    "append",
    "insert",
    "add",
    "setdefault",
    "update",
    "prepare",
    "partial",
    "deepcopy",
}


class Guard:
    def __init__(self, project: Project, options: Options) -> None:
        self._project, self._flow = project, Flow(project, self._observe)
        self._reported: set[Module] = set()

    def find(self, module: Module) -> Iterator[Finding]:
        """A finding for each script, in any file, that iterates a loader of `module` unguarded."""
        for loader in loaders_with_workers(self._project, module):
            context = argument(loader, "multiprocessing_context")
            if context and literal(context) not in ("spawn", "forkserver"):
                continue
            starts = self._project.callers.at_import(loader)
            for script in dict.fromkeys(map(module_of, starts)):
                if script not in self._reported and not self._needs_no_guard(script):
                    facts = self._flow.facts(Place(loader))
                    if statements := [each for each in facts if module_of(each) is script]:
                        self._reported.add(script)
                        first = min(statements, key=position)
                        yield with_fix(
                            first, "PKL007", _PROBLEM, "only you know what workers need", _REMEDY
                        )

    def _needs_no_guard(self, script: Module) -> bool:
        calls = self._project.references.calls_named("set_start_method", script)
        forks = any(literal(argument(call, "method", 0)) == "fork" for call in calls)
        return script.is_notebook or forks or installs_our_context(self._project, script)

    def _observe(self, step: Place | Pickling) -> Iterator[ast.stmt]:
        """The top-level statements that iterate the loader."""
        match step:
            case Place(ast.expr() as node, ()) if self._is_iterated(node):
                yield from map(host_of, self._project.callers.at_import(node))

    def _is_iterated(self, node: ast.expr) -> bool:
        if isinstance(parent(node), ast.For | ast.comprehension | ast.YieldFrom | ast.Starred):
            return getattr(parent(node), "iter", node) is node
        if not (call := call_given(node)):
            return False
        values = self._project.values
        if any(isinstance(value, Function | ast.ClassDef) for value in values.of(call.func)):
            return False  # The flow follows the loader into the project's own code.
        name = values.name(call.func)
        if hasattr(builtins, name):
            return name in _ITERATING_BUILTINS
        # Assume that a function out of sight, such as `train` or `trainer.fit`, iterates it.
        name = name.rpartition(".")[2]
        return not name[:1].isupper() and name not in _NON_ITERATING_CALLS | LOGGING
