"""A generator kept on a dataset."""

import ast
import functools
from collections.abc import Iterator

from ..analysis.flow import Flow
from ..analysis.keeping import observe_keeping
from ..analysis.project import Project
from ..analysis.trail import RESULT, Place
from ..syntax.module import Module
from ..syntax.nodes import Def, decorator_names
from ..syntax.scopes import enclosing
from .finding import Finding, Options, with_fix

_YIELDING_CALLS = "r?glob|iglob|iterdir|scandir|walk"
_REASON = "a list of it may be endless, or too large"
_REMEDY = "Store a list, or make it in __iter__"


class Generators:
    def __init__(self, project: Project, options: Options) -> None:
        self._project = project
        self._flow = Flow(
            project, functools.partial(observe_keeping, project), enters_libraries=False
        )

    def find(self, module: Module) -> Iterator[Finding]:
        for origin in self._origins(module):
            if kept := self._flow.facts(origin):
                problem = f"`{min(kept).attribute}` keeps a generator, which cannot be pickled"
                yield with_fix(origin.at, "PKL008", problem, _REASON, _REMEDY)

    def _origins(self, module: Module) -> Iterator[Place]:
        yield from map(Place, module.nodes(ast.GeneratorExp))
        functions = (enclosing(node, Def) for node in module.nodes(ast.Yield, ast.YieldFrom))
        for function in dict.fromkeys(functions):
            if function and not decorator_names(function) - {"staticmethod", "classmethod"}:
                yield Place(function, (RESULT,))
        for call in module.calls_named(_YIELDING_CALLS):
            name = self._project.values.name(call.func)
            is_path_method = isinstance(call.func, ast.Attribute) and name.startswith("pathlib.")
            if is_path_method or name in ("glob.iglob", "os.scandir", "os.walk"):
                yield Place(call)
