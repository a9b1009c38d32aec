"""A loader with workers that is iterated whenever the script is imported."""

import ast
import builtins
import functools
from collections import defaultdict
from collections.abc import Iterator

from ..analysis.arguments import LOGGING
from ..analysis.flow import Flow
from ..analysis.project import Project
from ..analysis.trail import Event, Place
from ..analysis.values import External
from ..syntax.module import Module, module_of
from ..syntax.nodes import (
    Function,
    argument,
    call_given,
    host_of,
    is_constant,
    last_name,
    literal,
    parent,
    position,
)
from .finding import Finding, Options, with_fix

_PROBLEM = "a DataLoader is iterated at import, so each worker would start workers"
_REMEDY = 'Put the training code under `if __name__ == "__main__":`'
_DEFINITIONS = ast.FunctionDef | ast.ClassDef
_ITERATING_BUILTINS = {"iter", "list", "tuple", "enumerate", "zip", "map", "sum", "sorted"}
_NON_ITERATING_CALLS = {
    *("append", "insert", "add", "setdefault", "update"),
    *("prepare", "partial", "deepcopy"),
}


class Guard:
    def __init__(self, project: Project, options: Options) -> None:
        self._project, self._flow = project, Flow(project, self._observe)

    def find(self, module: Module) -> Iterator[Finding]:
        """A finding if `module` iterates a loader, which any file may make, with no guard."""
        top = (node for node in module.tree.body if not isinstance(node, _DEFINITIONS))
        unguarded = (statement for statement in top if statement not in module.guards)
        nodes = (node for statement in unguarded for node in ast.walk(statement))
        if not any(map(self._may_iterate, nodes)):  # Most files need no search for loaders.
            return
        loaders = self._made_at_import.get(module, ())
        facts = (fact for loader in loaders for fact in self._flow.facts(Place(loader)))
        first = min((at for at in facts if module_of(at) is module), key=position, default=None)
        if first and not self._needs_no_guard(module):
            yield with_fix(first, "PKL007", _PROBLEM, "only you know what workers need", _REMEDY)

    @functools.cached_property
    def _made_at_import(self) -> dict[Module, list[ast.Call]]:
        """The loaders that spawn workers, by each file whose import makes them."""
        project, made = self._project, defaultdict(list)
        for loader in filter(project.loaders.has_workers, project.loaders.every()):
            context = argument(loader, "multiprocessing_context")
            if not context or literal(context) in ("spawn", "forkserver"):
                for script in dict.fromkeys(map(module_of, project.callers.at_import(loader))):
                    made[script].append(loader)
        return made

    def _may_iterate(self, node: ast.AST) -> bool:
        if not isinstance(node, ast.Call):
            return isinstance(node, ast.For | ast.comprehension | ast.Starred)
        is_library = {*map(type, self._project.values.of(node.func))} == {External}
        given = (*node.args, *(keyword.value for keyword in node.keywords))
        is_given_nothing = all(is_constant(v) or last_name(v) == "__name__" for v in given)
        return not (is_library and is_given_nothing)

    def _needs_no_guard(self, script: Module) -> bool:
        calls = script.calls_named("set_start_method")
        forks = any(literal(argument(call, "method", 0)) == "fork" for call in calls)
        return script.is_notebook or forks or self._project.loaders.are_ours_in(script)

    def _observe(self, step: Event) -> Iterator[ast.stmt]:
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
