"""Whether reading a variable once, where a closure is made, gives what reading it later would."""

import ast
import bisect
import functools
import itertools
from collections.abc import Sequence

from ..syntax.nodes import Comprehension, ancestors, end_position, parent, place_in_block, position
from ..syntax.scopes import Variable, binding_scope, scope_of

_LOOPS = ast.For | ast.AsyncFor | ast.While | Comprehension
_SURE_BINDERS = (
    ast.Assign | ast.AnnAssign | ast.Import | ast.ImportFrom | ast.withitem | ast.pattern
)
_EXITS = ast.Return | ast.Raise | ast.Continue | ast.Break


class NoValueYet(Exception):
    """Reading the variable where the closure is made would always fail."""


class Assignments:
    """The bindings of one variable. They are in source order, so bisection can search them."""

    def __init__(self, variable: Variable) -> None:
        self._variable, self._sites = variable, variable.bindings

    def risk_of_reading_at(self, closure: ast.AST) -> str | None:
        """How reading the variable once, at `closure`, could change a result, or else None.

        Raises NoValueYet if no binding comes before the closure.
        """
        name, scope, sites = self._variable.name, self._variable.scope, self._sites
        if self._is_rebound_elsewhere:
            return f"`{name}` is rebound through `global` or `nonlocal`, and would be read once"
        path = [closure, *ancestors(closure)]
        path = path[: path.index(scope) + 1]
        for loop in (node for node in path if isinstance(node, _LOOPS)):
            if self._count_before(position(loop)) < self._count_before(end_position(loop)):
                return f"`{name}` changes in a loop, and would keep each turn's value, not the last"
        own = (node for node in path[:-1] if isinstance(node, ast.stmt) and scope_of(node) is scope)
        if not (earlier := self._count_before(position(next(own, closure)))):
            raise NoValueYet(f"`{name}` has no value yet at this point")
        if later := self._first_that_may_follow(earlier, path):
            line = position(later)[0]
            return f"`{name}` is rebound on line {line}, and would keep its earlier value"
        candidates = sites[0], sites[earlier - 1]
        if self._is_deleted or not any(self._has_surely_run(site, path) for site in candidates):
            return f"`{name}` may have no value at this point"
        return None

    @functools.cached_property
    def _is_rebound_elsewhere(self) -> bool:
        return any(binding_scope(site) is not self._variable.scope for site in self._sites)

    @functools.cached_property
    def _is_deleted(self) -> bool:
        uses = (getattr(site, "ctx", site) for site in self._sites)
        return any(isinstance(use, ast.Del | ast.ExceptHandler) for use in uses)

    def _count_before(self, place: tuple[int, int]) -> int:
        return bisect.bisect_left(self._sites, place, key=position)

    def _first_that_may_follow(self, index: int, path: list[ast.AST]) -> ast.AST | None:
        """The first binding, from `index` on, that may run after the closure is made, or None.

        A binding in the `else` of an `if` whose body has the closure is skipped.
        """
        for child, fork in itertools.pairwise(path):
            if not (isinstance(fork, ast.If) and isinstance(child, ast.stmt)):
                continue
            if fork.orelse and place_in_block(child)[0] is fork.body:
                if index < self._count_before(position(fork.orelse[0])):
                    break
                index = self._count_before(end_position(fork))
        return self._sites[index] if index < len(self._sites) else None

    def _has_surely_run(self, site: ast.AST, path: list[ast.AST]) -> bool:
        """Whether the statement around `site` binds the variable on every way to the closure."""
        if isinstance(site, ast.arg):
            return True
        while (fork := parent(site)) not in path:
            site = fork
        other = path[path.index(fork) - 1]
        if isinstance(site, ast.stmt) and isinstance(other, ast.stmt):
            return place_in_block(site)[0] is place_in_block(other)[0] and self._binds(site)
        return isinstance(site, ast.withitem | ast.pattern) and self._binds(site)

    def _binds(self, node: ast.AST) -> bool:
        """Whether every way through `node` binds the variable, or leaves the block."""

        def any_binds(block: Sequence[ast.AST]) -> bool:
            return any(map(self._binds, block))

        match node:
            case ast.If(_, body, orelse):
                return any_binds(body) and any_binds(orelse)
            case ast.With(items, body):
                may_stop = any("suppress" in ast.unparse(item) for item in items)
                return any_binds(items if may_stop else [*items, *body])
            case ast.Try(body, handlers, orelse):
                return all(map(any_binds, [body + orelse, *(handler.body for handler in handlers)]))
        first, after = map(self._count_before, _span(node))
        if isinstance(node, _SURE_BINDERS) and getattr(node, "value", True) is not None:
            return any(not isinstance(parent(s), ast.NamedExpr) for s in self._sites[first:after])
        return isinstance(node, _EXITS) or node in self._sites[first : first + 1]


def _span(node: ast.AST) -> tuple[tuple[int, int], tuple[int, int]]:
    if isinstance(node, ast.withitem):
        node = node.optional_vars or node.context_expr
    return position(node), end_position(node)
