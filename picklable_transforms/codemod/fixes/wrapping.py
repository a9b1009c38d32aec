"""Wrapping a function in `from_lambda` where it stands, with the variables that it uses."""

import ast

from ..analysis.usage import Usage, Use
from ..analysis.values import PACKAGE
from ..analysis.worker_globals import WorkerGlobals
from ..syntax.module import module_of, variable_of
from ..syntax.nodes import Def, Function, is_in_f_string, parent
from ..syntax.source import Edit
from .additions import Additions
from .fix import Fix, Stage


def wrap(function: Function, usage: Usage, worker_globals: WorkerGlobals) -> Fix | None:
    """The fix that wraps `function`, or None if it cannot be wrapped where it stands."""
    sites, source = _sites(function, usage), module_of(function).source
    if not sites or any(map(is_in_f_string, sites)):
        return None

    def edits_at(site: ast.AST, additions: Additions) -> list[Edit]:
        wrapper = additions.imported(site, PACKAGE, "from_lambda")
        if isinstance(site, Def):
            line = source.decorator_line(site)
            return [source.replace_lines(line, line, f"{source.indent(line)}@{wrapper}\n")]
        start, end = source.start(site), source.end(site)
        return [Edit(start, start, f"{wrapper}("), Edit(end, end, ")")]

    def write(additions: Additions) -> list[Edit]:
        return [edit for site in sites for edit in edits_at(site, additions)]

    return Fix(sites, write, worker_globals.risk_of_wrapping(function), Stage.WRAP)


def _sites(node: ast.AST, usage: Usage) -> list[ast.AST] | None:
    """The nodes to wrap, or None if one of the pickled uses of `node` cannot be wrapped.

    The wrapper is an object, so it must go outside a `Lambda` that accepts only real functions.
    """
    uses = usage.of(node)
    if Use.NEEDS_FUNCTION not in uses:
        return [node] if Use.PICKLED in uses else []
    if call := usage.lambda_step_around(node):
        return [call]
    match node, parent(node):
        case (ast.FunctionDef() as binding, _) | (
            ast.Lambda(),
            ast.Assign([ast.Name() as binding]),
        ):
            sites = []
            for read in variable_of(binding).reads:
                if (found := _sites(read, usage)) is None:
                    return None
                sites += found
            return sites
    return None if Use.PICKLED in uses else []
