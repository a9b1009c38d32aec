"""Which variable a name means, and where that variable is bound and read."""

import ast
import bisect
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from types import UnionType
from typing import Any

from .nodes import (
    Closure,
    Comprehension,
    Def,
    bound_names,
    end_position,
    is_constant,
    is_within,
    parent,
    position,
)

_DEFINITIONS = {ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef}
_SCOPES = {*_DEFINITIONS, ast.Module, ast.Lambda, *Comprehension.__args__}
_OTHER_BINDERS = (
    *(ast.alias, ast.Global, ast.Nonlocal, ast.ExceptHandler),
    *(ast.MatchAs, ast.MatchStar, ast.MatchMapping),
)


@dataclass(eq=False)
class Variable:
    name: str
    scope: Any
    bindings: list[Any] = field(default_factory=list)  # From any scope; `del` counts too.
    reads: list[ast.Name] = field(default_factory=list)

    @property
    def is_data(self) -> bool:
        """Whether it is assigned, and not only defined or imported."""
        return any(isinstance(site, ast.Name) for site in self.bindings)

    @property
    def is_constant(self) -> bool:
        values = (getattr(parent(site), "value", None) or site for site in self.bindings)
        return all(map(is_constant, values))

    def version_at(self, node: ast.AST) -> "Variable":
        """The part of this variable that is live at `node`, with only its own bindings and reads.

        An assignment directly in a function's body starts a new version: after `x = list(x)`, no
        read of `x` can give the argument `x`.
        """
        return self._versions[self._version_index(node)] if self._version_starts else self

    @cached_property
    def _version_starts(self) -> list[tuple[int, int]]:
        """Where each version after the first starts. Empty if a closure uses the variable."""
        if len(self.bindings) < 2 or not isinstance(self.scope, Def):
            return []
        uses = (node for node in self.bindings + self.reads if not isinstance(node, ast.arg))
        if any(enclosing(node, Closure) is not self.scope for node in uses):
            return []
        return [end_position(parent(node)) for node in self.bindings if self._starts_version(node)]

    @cached_property
    def _versions(self) -> list["Variable"]:
        versions = [Variable(self.name, self.scope) for _ in range(len(self._version_starts) + 1)]
        for node in self.bindings:
            versions[self._version_index(node)].bindings.append(node)
        for node in self.reads:
            versions[self._version_index(node)].reads.append(node)
        return versions

    def _version_index(self, node: ast.AST) -> int:
        moment = end_position(parent(node)) if self._starts_version(node) else position(node)
        return bisect.bisect_right(self._version_starts, moment)

    def _starts_version(self, node: ast.AST) -> bool:
        match parent(node):
            case ast.Assign(targets) as statement:
                return node in targets and parent(statement) is self.scope
        return False


def scope_of(node: Any) -> ast.AST:
    """The scope that evaluates `node`. Defaults, decorators and bases belong to the outer one."""
    child = node
    while True:
        outer = child.parent
        if (kind := type(outer)) in _SCOPES:
            if kind is ast.Module or isinstance(child, ast.stmt):
                return outer
            if kind is ast.Lambda:
                if child is outer.body:
                    return outer
            elif kind not in _DEFINITIONS and not is_within(node, outer.generators[0].iter):
                return outer
        child = outer


def enclosing(node: ast.AST, kind: type | UnionType) -> Any:
    """The nearest scope of that kind around `node`, or None."""
    while not isinstance(node, ast.Module):
        if isinstance(node := scope_of(node), kind):
            return node
    return None


class Variables:
    """The variables of one file. Each name is resolved when it is first asked for."""

    def __init__(self, nodes: Mapping[type, list[Any]]) -> None:
        self.mentions: defaultdict[str, list[ast.AST]] = defaultdict(list)
        for node in nodes[ast.Name]:
            self.mentions[node.id].append(node)
        for node in nodes[ast.arg]:
            self.mentions[node.arg].append(node)
        for kind in _DEFINITIONS:
            for node in nodes[kind]:
                self.mentions[node.name].append(node)
        for other in _OTHER_BINDERS:
            for node in nodes[other]:
                for name in bound_names(node):
                    self.mentions[name].append(node)
        self._namesakes: dict[str, _Namesakes] = {}

    def seen_from(self, scope: ast.AST, name: str) -> Variable:
        """The variable that `name` means in `scope`."""
        if name not in self._namesakes:
            self._namesakes[name] = _Namesakes(name, self.mentions.get(name, []))
        return self._namesakes[name].seen_from(scope)


class _Namesakes:
    """All the variables of one name."""

    def __init__(self, name: str, mentions: list[Any]) -> None:
        self._name = name
        self._variables: dict[ast.AST, Variable] = {}  # By the scope that sees it.
        self._declared: dict[ast.AST, type] = {}
        self._binding_scopes: set[ast.AST] = set()
        uses = []
        for node in sorted(mentions, key=position):
            if type(node) is ast.Name and type(node.ctx) is ast.Load:
                uses.append((node, scope_of(node), True))
            elif type(node) in (ast.Global, ast.Nonlocal):
                self._declared[scope_of(node)] = type(node)
            else:
                self._binding_scopes.add(scope := binding_scope(node))
                uses.append((node, scope, False))
        for node, scope, is_read in uses:
            variable = self.seen_from(scope)
            (variable.reads if is_read else variable.bindings).append(node)

    def seen_from(self, scope: ast.AST) -> Variable:
        if scope not in self._variables:
            owner = self._owner(scope)
            variable = Variable(self._name, scope) if owner is scope else self.seen_from(owner)
            self._variables[scope] = variable
        return self._variables[scope]

    def _owner(self, innermost: ast.AST) -> ast.AST:
        """The scope whose variable this name means, when it is used in `innermost`."""
        scope = innermost
        while type(scope) is not ast.Module:
            if scope is innermost or type(scope) is not ast.ClassDef:
                if self._declared.get(scope) is ast.Global:
                    return enclosing(scope, ast.Module)
                if scope in self._binding_scopes and scope not in self._declared:
                    break
            scope = scope_of(scope)
        return scope


def binding_scope(node: ast.AST) -> ast.AST:
    """The scope in which `node` binds its name, or reads it."""
    if isinstance(node, ast.arg):
        return parent(parent(node))
    scope, outer = scope_of(node), parent(node)
    while (
        type(outer) is ast.NamedExpr and outer.target is node and isinstance(scope, Comprehension)
    ):
        scope = scope_of(scope)
    return scope
