"""Following a function or class forward, to see whether it reaches a pickle."""

import ast
import itertools
from collections.abc import Iterable, Iterator
from typing import Any

from .module import Closure, Def, Module
from .scopes import defaults, enclosing, owner, parameters, reads, scope_of
from .sinks import HARMLESS_KEYWORDS, PER_SAMPLE_METHODS, Callee, Sinks

_ADDING_METHODS = {"append", "insert", "extend", "add", "update", "setdefault"}
_TAKING_METHODS = {"get", "pop", "values", "items", "copy"}
_COLLECTIONS = ast.List | ast.Tuple | ast.Set | ast.ListComp | ast.DictComp | ast.GeneratorExp
_CARRIERS = _COLLECTIONS | ast.Starred | ast.IfExp | ast.BoolOp | ast.BinOp | ast.Subscript
_SINGLE_BINDINGS = ast.AnnAssign | ast.AugAssign | ast.For | ast.comprehension


class Flow:
    """`composed` says that the value is inside a transform by now.

    A bare function is harmless unless it arrives at a sink. A transform is made to be handed to
    a dataset, so it counts wherever we lose sight of it, and is harmless only if merely called.
    """

    def __init__(self, module: Module, sinks: Sinks, start: Closure) -> None:
        self._module, self._sinks, self._start = module, sinks, start
        self._seen: set[tuple[ast.AST, bool | None]] = set()
        self.picky_calls: list[ast.Call] = []  # Those on the way that take only real functions.
        self.is_pickled = self._follow_closure(start)

    def _follow_closure(self, closure: Closure) -> bool:
        if not self._is_new(closure, None):
            return False
        if isinstance(closure, ast.Lambda):
            return self._follow(closure, False)
        if isinstance(closure, ast.ClassDef) and self._sinks.is_dataset(closure):
            return True
        scope = scope_of(self._module, closure)
        is_member = isinstance(scope, ast.ClassDef)
        return not is_member and self._follow_variable(closure.name, scope, False)

    def _follow(self, value: Any, composed: bool) -> bool:
        if not self._is_new(value, composed):
            return False
        module, sinks, parent = self._module, self._sinks, self._module.parent(value)
        class_name = self._start.name if isinstance(self._start, ast.ClassDef) else None
        match parent:
            case ast.Call(func) if func is value:
                # An instance needs its class, but a result does not need its function.
                return getattr(func, "id", "") == class_name and self._follow(parent, composed)
            case ast.Call():
                return self._follow_argument(parent, value, None, composed)
            case ast.keyword(name) if isinstance(call := module.parent(parent), ast.Call):
                return self._follow_argument(call, value, name, composed)
            case ast.Dict(keys, values) if value in values:
                key = getattr(keys[values.index(value)], "value", None)
                return self._follow(parent, composed) or sinks.is_sink_name(key)
            case ast.Assign(targets):
                return _any_of(self._store(target, composed) for target in targets)
            case ast.Tuple(items) if targets := _unpacked(module.parent(parent), len(items)):
                return self._store(targets[items.index(value)], composed)
            case ast.NamedExpr(target):
                return self._store(target, composed) | self._follow(parent, composed)
            case ast.Attribute(_, name) if name in _TAKING_METHODS:
                call = module.parent(parent)
                return isinstance(call, ast.Call) and self._follow(call, composed)
            case ast.Attribute() if composed or class_name:
                return self._follow(parent, composed)
            case ast.arguments():
                function = module.parent(parent)
                name = next(arg.arg for arg, default in defaults(function) if default is value)
                return self._follow_variable(name, function, composed) or sinks.is_sink_name(name)
            case ast.Return() if function := enclosing(module, parent, Def):
                return self._follow_result(function, composed)
        if isinstance(parent, _SINGLE_BINDINGS):
            return self._store(parent.target, composed)
        if isinstance(parent, _CARRIERS):
            return value is not getattr(parent, "test", None) and self._follow(parent, composed)
        return composed and isinstance(parent, ast.Expr | ast.Yield | ast.Lambda)

    def _follow_argument(
        self, call: ast.Call, value: Any, keyword: str | None, composed: bool
    ) -> bool:
        sinks, name = self._sinks, self._module.full_name(call.func)
        callee = sinks.classify(call)
        if callee is Callee.IS_SAFE or keyword in HARMLESS_KEYWORDS:
            # Our Compose wraps functions, but not what other containers in it hold.
            return composed and name.endswith("Compose")
        if not composed and sinks.wants_real_function(call):
            self.picky_calls.append(call)
        if callee is Callee.COMPOSES:
            return self._follow(call, True)
        if isinstance(call.func, ast.Attribute) and call.func.attr in _ADDING_METHODS:
            return self._store(call.func.value, composed) or sinks.is_sink_name(keyword)
        receivers = self._receivers(call, value, keyword)
        is_passed_on = _any_of(self._follow_variable(*each, composed) for each in receivers)
        if callee is Callee.WRAPS:
            is_passed_on |= self._follow(call, composed)
        is_kept = callee is Callee.KEEPS or sinks.is_sink_name(keyword)
        is_lost = composed and name not in ("print", "len", "map")
        return is_passed_on or ((is_kept or is_lost) and not self._runs_per_sample(call))

    def _receivers(
        self, call: ast.Call, value: Any, keyword: str | None
    ) -> Iterator[tuple[str, Any]]:
        """The parameters in this file that may receive `value`, each with its function."""
        called = self._module.full_name(call.func)
        for definition in self._module.definitions(called.removeprefix("self.")):
            is_class = isinstance(definition, ast.ClassDef)
            constructors = (f for f in definition.body if getattr(f, "name", "") == "__init__")
            for function in constructors if is_class else [definition]:
                skipped = is_class or called.startswith("self.")
                names = [parameter.arg for parameter in parameters(function)][skipped:]
                if keyword in names:
                    yield keyword, function
                elif value in call.args[: len(names)]:
                    yield names[call.args.index(value)], function

    def _store(self, target: Any, composed: bool) -> bool:
        module, sinks = self._module, self._sinks
        match target:
            case ast.Name(name):
                scope = owner(module, name, scope_of(module, target))
                if isinstance(scope, ast.ClassDef):
                    is_used = self._follow_attribute(name, module.tree, composed)
                else:
                    is_used = self._follow_variable(name, scope, composed)
                is_exported = isinstance(scope, ast.Module | ast.ClassDef)
                return is_used or (is_exported and (composed or sinks.is_sink_name(name)))
            case ast.Attribute(ast.Name("self"), name):
                if not (cls := enclosing(module, target, ast.ClassDef)):
                    return composed or sinks.is_sink_name(name)
                is_named = sinks.is_sink_name(name) and not sinks.is_model(cls)
                is_used = self._follow_attribute(name, cls, composed)
                return is_used or is_named or composed or self._has_pickled_instances(cls)
            case ast.Attribute(holder, name):
                return composed or sinks.is_sink_name(name) or sinks.holds_dataset(holder)
            case ast.Subscript(holder, key):
                is_named = sinks.is_sink_name(getattr(key, "value", None))
                return self._store(holder, composed) or is_named
            case ast.Tuple(items) | ast.List(items):
                return _any_of(self._store(item, composed) for item in items)
        return False

    def _follow_variable(self, name: str, scope: Any, composed: bool) -> bool:
        if not (uses := reads(self._module, name, scope)):
            return composed and not self._runs_per_sample(self._start)
        if _any_of(self._follow(use, composed) for use in uses):
            return True
        # A closure that is pickled takes along what it uses, unless a worker can import that.
        if scope is self._module.tree and not self._module.is_guarded(self._start):
            return False
        for use in uses:
            around = itertools.takewhile(
                lambda node: node is not scope, self._module.ancestors(use)
            )
            if any(self._follow_closure(node) for node in around if isinstance(node, Closure)):
                return True
        return False

    def _follow_attribute(self, name: str, root: ast.AST, composed: bool) -> bool:
        found = (
            node for node in self._module.near(name, root) if getattr(node, "attr", "") == name
        )
        return _any_of(self._follow(n, composed) for n in found if isinstance(n.ctx, ast.Load))

    def _follow_result(self, function: Def, composed: bool) -> bool:
        is_made_for_sink = composed or self._sinks.is_factory_name(function.name)
        is_handed_out = is_made_for_sink and function.name not in PER_SAMPLE_METHODS
        return self._follow_calls(function.name, composed) or is_handed_out

    def _follow_calls(self, name: str, composed: bool) -> bool:
        calls = (node for node in self._module.near(name) if isinstance(node, ast.Call))
        named = (c for c in calls if name == getattr(c.func, "id", getattr(c.func, "attr", "")))
        return _any_of(self._follow(call, composed) for call in named)

    def _has_pickled_instances(self, cls: ast.ClassDef) -> bool:
        if self._sinks.is_on_data_path(cls) or self._follow_calls(cls.name, False):
            return True
        # A bound method takes its instance along.
        methods = (member.name for member in cls.body if isinstance(member, Def))
        handed_out = filter(self._sinks.is_factory_name, methods)
        return any(self._follow_attribute(name, cls, False) for name in handed_out)

    def _runs_per_sample(self, node: ast.AST) -> bool:
        names = (getattr(outer, "name", "") for outer in self._module.ancestors(node))
        return not PER_SAMPLE_METHODS.isdisjoint(names)

    def _is_new(self, node: ast.AST, composed: bool | None) -> bool:
        is_new = (node, composed) not in self._seen
        self._seen.add((node, composed))
        return is_new


def _any_of(results: Iterable[bool]) -> bool:
    """`any` that does not stop early, so that no picky call on another path is missed."""
    return True in list(results)


def _unpacked(statement: Any, count: int) -> list[ast.expr]:
    """The targets of `a, b = x, y`."""
    match statement:
        case ast.Assign([ast.Tuple(targets)]) if len(targets) == count:
            return targets
    return []
