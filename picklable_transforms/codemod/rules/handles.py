"""An open file kept on a dataset, or a part of one, such as a dataset of an HDF5 file."""

import ast
import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

from ..._workers.handles.table import HANDLES
from ..analysis.captures import Declined
from ..analysis.flow import Flow
from ..analysis.keeping import Kept, observe_keeping
from ..analysis.project import Project
from ..analysis.trail import Event, Place
from ..analysis.values import PACKAGE
from ..fixes.fix import Fix
from ..fixes.per_process import check_is_read_only, per_process
from ..syntax.module import Module, module_of
from ..syntax.nodes import call_given, call_of, literal, parent, position
from .finding import Finding, Options, with_fix
from .notebooks import notebook_finding

_ROWS = {opener: row for row in HANDLES for opener in row.openers}
_OPENER_NAME = "|".join({re.escape(opener.rpartition(".")[2]) for opener in _ROWS} | {"PerProcess"})
_PACKAGES_WITH_PARTS = {name.partition(".")[0] for name, row in _ROWS.items() if row.part_getters}


class _Opened(NamedTuple):
    """An expression that gives a handle. `whole` is the handle that it is a part of, if any."""

    node: ast.expr
    opener: str
    is_per_process: bool
    whole: "_Opened | None" = None


class _Taken(NamedTuple):
    """An expression that takes something from a handle, such as `file["x"]` or `env.begin()`."""

    node: ast.expr
    method: str  # Empty if the handle is passed to `PerProcess`.


class Handles:
    def __init__(self, project: Project, options: Options) -> None:
        self._project, self._options = project, options
        self._flow = Flow(project, self._observe, enters_libraries=False)

    def find(self, module: Module) -> Iterator[Finding]:
        if not (module.is_notebook and self._project.loaders.are_ours_in(module)):
            wholes = (kept for kept in self._follow(module) if not kept[0].whole)
            parts = (kept for node, kept in self._kept_parts.items() if module_of(node) is module)
            yield from (self._finding(*kept) for kept in (*wholes, *parts))

    @functools.cached_property
    def _kept_parts(self) -> dict[ast.expr, tuple[_Opened, str]]:
        """The parts that datasets keep. The handle that they are taken from may be in any file."""
        calls = self._project.sources.calls_named(_OPENER_NAME, _PACKAGES_WITH_PARTS)
        files = dict.fromkeys(map(module_of, calls))
        modules = (file for file in files if _PACKAGES_WITH_PARTS & file.packages)
        kept = (fact for module in modules for fact in self._follow(module))
        return {handle.node: (handle, attribute) for handle, attribute in kept if handle.whole}

    def _follow(self, module: Module) -> Iterator[tuple[_Opened, str]]:
        """The handles that `module` opens, and their parts, with the attributes that keep them."""
        handles, seen = list(self._opened_in(module)), set()
        for handle in handles:
            facts = self._flow.facts(Place(handle.node))
            taken = (fact for fact in facts if isinstance(fact, _Taken))
            for candidate in sorted(taken, key=lambda fact: position(fact.node)):
                if candidate.node not in seen and _is_part(candidate, handle):
                    seen.add(candidate.node)
                    handles.append(
                        _Opened(candidate.node, handle.opener, candidate.method == "", handle)
                    )
            kept = [fact for fact in facts if isinstance(fact, Kept)]
            if kept and not handle.is_per_process:
                yield handle, min(kept).attribute

    def _opened_in(self, module: Module) -> Iterator[_Opened]:
        project = self._project
        for call in module.calls_named(_OPENER_NAME):
            is_per_process = self._is_per_process(call)
            opener = project.values.name(call.args[0] if is_per_process else call.func)
            if opener in _ROWS and not project.callers.runs_in_worker(call):
                yield _Opened(call, opener, is_per_process)

    def _is_per_process(self, call: ast.Call) -> bool:
        return bool(call.args) and self._project.values.name(call.func) == f"{PACKAGE}.PerProcess"

    def _observe(self, step: Event) -> Iterator[Kept | _Taken]:
        yield from observe_keeping(self._project, step)
        if not isinstance(step, Place) or step.layers or not isinstance(step.at, ast.expr):
            return
        match parent(step.at):
            case ast.Subscript(holder, _, ast.Load()) as item if holder is step.at:
                yield _Taken(item, "__getitem__")
            case ast.Attribute(_, method) as attribute if call := call_of(attribute):
                yield _Taken(call, method)
            case _ if (call := call_given(step.at)) and self._is_per_process(call):
                yield _Taken(call, "")

    def _finding(self, handle: _Opened, attribute: str) -> Finding:
        problem = f"`self.{attribute}` keeps an open handle, which cannot be pickled"
        if module_of(handle.node).is_notebook:
            return notebook_finding(handle.node, "PKL006", problem, self._options)
        recipe = f"{handle.opener}, {_ROWS[handle.opener].openers[handle.opener]}"
        if handle.whole:
            is_item = isinstance(handle.node, ast.Subscript)
            recipe = (
                "operator.getitem, file, key" if is_item else "operator.methodcaller(...), file"
            )
        return with_fix(
            handle.node, "PKL006", problem, self._fix(handle), f"Store PerProcess({recipe})"
        )

    def _fix(self, handle: _Opened) -> Fix | str:
        """The fix for `handle`, or the reason why there is none.

        A part can be a PerProcess only if its whole is one, so each pass fixes the outermost handle
        that is not one yet.
        """
        while handle.whole and not handle.whole.is_per_process:
            handle = handle.whole
        if self._options.standalone or module_of(handle.node).is_notebook:
            return "that needs this package"
        try:
            if isinstance(handle.node, ast.Call) and not handle.whole:
                check_is_read_only(handle.node, _ROWS[handle.opener])
            return per_process(handle.node, is_part=bool(handle.whole))
        except Declined as reason:
            return str(reason)


def _is_part(taken: _Taken, whole: _Opened) -> bool:
    """Whether `taken` is a handle too. `file["x"]` is one, but `file["x"][0]` is data."""
    if taken.method != "__getitem__" or not isinstance(taken.node, ast.Subscript):
        return taken.method in ("", *_ROWS[whole.opener].part_getters)
    key = taken.node.slice
    is_name = isinstance(literal(key), str) or isinstance(key, ast.JoinedStr)
    return "__getitem__" in _ROWS[whole.opener].part_getters and (is_name or not whole.whole)
