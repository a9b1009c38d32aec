"""Lambdas, and functions and classes that a worker cannot import."""

import ast
import re
from collections.abc import Iterator
from typing import Any

from ..analysis.captures import Capturing, Declined
from ..analysis.project import Project
from ..analysis.usage import Usage, Use
from ..analysis.worker_globals import WorkerGlobals
from ..fixes.fix import Fix
from ..fixes.lifting import Lifting
from ..fixes.moving import ClassMoves
from ..fixes.wrapping import wrap
from ..syntax.module import Module, is_guarded
from ..syntax.nodes import Function, is_in_f_string, literal, parent
from ..syntax.scopes import scope_of
from .finding import Finding, Options, with_fix
from .notebooks import notebook_finding

_TEST_FILE = re.compile(r"/tests?/(.*/)?(test_\w*|\w*_test)\.py$")
_CLASS_MAKERS = "namedtuple|NamedTuple|make_dataclass|type"
_FUNCTION_REMEDY = "Use worker_context(), or `picklable-transforms run`"
_CLASS_REMEDY = "Move it to the top and pass values to __init__, or use worker_context()"


class Closures:
    def __init__(self, project: Project, options: Options) -> None:
        self._project, self._options, self._usage = project, options, Usage(project)
        self._globals = WorkerGlobals(project)
        capturing = Capturing(project, self._globals)
        self._lifting = Lifting(project, capturing)
        self._moves = ClassMoves(project, capturing)

    def find(self, module: Module) -> Iterator[Finding]:
        project, usage = self._project, self._usage
        if module.is_notebook and project.loaders.are_ours_in(module):
            return
        # Nearly every notebook defines a dataset, and most never start a worker.
        cells_matter = module.is_notebook and project.loaders.are_asked_for_in(module)
        # No other project imports a test, so what it loses sight of goes to no loader.
        is_test = bool(_TEST_FILE.search(module.path.as_posix() if module.path else ""))
        closures = module.nodes(ast.Lambda, ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
        makers = module.calls_named(_CLASS_MAKERS)
        for node in (*closures, *(call for call in makers if len(call.args + call.keywords) > 1)):
            if not (problem := _problem(node, module, cells_matter)):
                continue
            uses = usage.of(node)
            uses = uses if isinstance(node, Function) else uses | usage.of_instances(node)
            if (Use.SURELY_PICKLED if is_test else Use.PICKLED) not in uses:
                if Use.IDLE in uses:
                    yield Finding(node, *problem, is_idle=True)
            elif module.is_notebook:
                yield notebook_finding(node, *problem, self._options)
            elif isinstance(node, Function):
                yield with_fix(node, *problem, self._function_fix(node), _FUNCTION_REMEDY)
            else:
                yield with_fix(node, *problem, self._lift(self._moves, node), _CLASS_REMEDY)

    def _function_fix(self, function: Function) -> Fix | str:
        fix, is_task = self._best_fix(function), Use.TASK in self._usage.of(function)
        if isinstance(fix, Fix) and is_task and not fix.risk:
            return fix._replace(risk=self._globals.risk_per_task(function))
        return fix

    def _best_fix(self, function: Function) -> Fix | str:
        """A safe lift, else a safe wrap, else an unsafe fix, else the reason why there is none.

        `--standalone` rules out wrapping.
        """
        if Use.BOUND in self._usage.of(function):
            return "a bound method is pickled by its name"
        lift = self._lift(self._lifting, function)
        if self._options.standalone or (isinstance(lift, Fix) and not lift.risk):
            return lift
        if not (wrapping := wrap(function, self._usage, self._globals)):
            return lift
        if not wrapping.risk or isinstance(lift, str):
            return wrapping
        if wrapping.risk == lift.risk:
            return lift
        return lift._replace(risk=f"{lift.risk}; and if it were wrapped, {wrapping.risk}")

    def _lift(self, lifting: Lifting | ClassMoves, node: Any) -> Fix | str:
        if is_in_f_string(node):
            return "it is in an f-string"
        try:
            return lifting.fix(node, self._usage.of(node))
        except Declined as reason:
            return str(reason)


def _problem(node: ast.AST, module: Module, cells_matter: bool) -> tuple[str, str] | None:
    """The code and message for `node` if a worker cannot import it, or else None."""
    if isinstance(node, ast.Lambda):
        return "PKL001", "lambda cannot be pickled for worker processes"
    if isinstance(parent(node), ast.ClassDef) or isinstance(scope := scope_of(node), ast.ClassDef):
        return None
    name = literal(node.args[0]) if isinstance(node, ast.Call) and node.args else None
    label = f" `{name}`" if (name := getattr(node, "name", name)) else ""
    if scope is not module.tree and isinstance(node, Function):
        return "PKL002", f"nested function{label} cannot be pickled for worker processes"
    if scope is not module.tree:
        return "PKL003", f"local class{label} cannot be pickled for worker processes"
    subject = label.strip() or "this class"
    if cells_matter:
        return "PKL004", f"{subject} is defined in a notebook, which workers cannot import"
    if not module.is_notebook and is_guarded(node):
        return "PKL004", f"{subject} is under the `__main__` guard, hidden from workers"
    return None
