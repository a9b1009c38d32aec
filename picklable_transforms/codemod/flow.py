"""Following a function or class forward, to see whether it reaches a pickle."""

import ast
from collections.abc import Iterable
from typing import Any

from .module import Closure, Def, Module
from .scopes import bindings, defaults, enclosing, owner, parameters, reads, scope_of
from .sinks import HARMLESS_KEYWORDS, PER_SAMPLE_METHODS, Callee, Sinks

_ADDING_METHODS = {"append", "insert", "extend", "add", "update", "setdefault"}
_TAKING_METHODS = {"get", "pop", "values", "items", "copy"}


class Flow:
    """`composed` says that the value is inside a transform by now.

    A bare function is harmless unless it arrives at a sink. A transform is made to be handed to
    a dataset, so it counts wherever we lose sight of it, and is harmless only if merely called.
    """

    def __init__(self, module: Module, sinks: Sinks, start: Closure) -> None:
        self._module, self._sinks, self._start = module, sinks, start
        self._seen: set[tuple[ast.AST, bool]] = set()
        self.picky_calls: list[ast.Call] = []  # Those on the way that take only real functions.
        self.is_pickled = self._follow_closure(start)

    def _follow_closure(self, closure: Closure) -> bool:
        if isinstance(closure, ast.Lambda):
            return self._follow(closure, False)
        if isinstance(closure, ast.ClassDef) and self._sinks.is_dataset(closure):
            return True
        scope = scope_of(self._module, closure)
        return not isinstance(scope, ast.ClassDef) and self._follow_variable(
            closure.name, scope, False
        )

    def _follow_all(self, values: Iterable[ast.AST], composed: bool) -> bool:
        # A list, so that every path is visited and no picky call is missed.
        return True in [self._follow(value, composed) for value in values]

    def _follow(self, value: Any, composed: bool) -> bool:
        if (value, composed) in self._seen:
            return False
        self._seen.add((value, composed))
        module, parent = self._module, self._module.parent(value)
        match parent:
            case ast.Call(func) if func is value:
                # An instance needs its class, but a result does not need its function.
                is_class = (
                    isinstance(self._start, ast.ClassDef)
                    and getattr(func, "id", "") == self._start.name
                )
                return is_class and self._follow(parent, composed)
            case ast.Call():
                return self._follow_argument(parent, value, None, composed)
            case ast.keyword(name) if isinstance(call := module.parent(parent), ast.Call):
                return self._follow_argument(call, value, name, composed)
            case ast.Dict(keys, values) if value in values:
                key = getattr(keys[values.index(value)], "value", None)
                return self._follow(parent, composed) | self._sinks.is_sink_name(key)
            case ast.Tuple(items) if targets := _unpacked(module.parent(parent), len(items)):
                return self._store(targets[items.index(value)], composed)
            case ast.IfExp(test) if test is value:
                return False
            case ast.List() | ast.Tuple() | ast.Set() | ast.Starred() | ast.IfExp() | ast.BoolOp():
                return self._follow(parent, composed)
            case (
                ast.ListComp() | ast.DictComp() | ast.GeneratorExp() | ast.BinOp() | ast.Subscript()
            ):
                return self._follow(parent, composed)
            case ast.Attribute(_, name) if name in _TAKING_METHODS:
                return isinstance(call := module.parent(parent), ast.Call) and self._follow(
                    call, composed
                )
            case ast.Attribute() if composed or isinstance(self._start, ast.ClassDef):
                return self._follow(parent, composed)
            case ast.Assign(targets):
                return True in [self._store(target, composed) for target in targets]
            case ast.NamedExpr(target):
                return self._store(target, composed) | self._follow(parent, composed)
            case (
                ast.AnnAssign(target)
                | ast.AugAssign(target)
                | ast.For(target)
                | ast.comprehension(target)
            ):
                return self._store(target, composed)
            case ast.arguments():
                function = module.parent(parent)
                name = next(arg.arg for arg, default in defaults(function) if default is value)
                return self._follow_variable(name, function, composed) or self._sinks.is_sink_name(
                    name
                )
            case ast.Return():
                return self._follow_result(enclosing(module, parent, Def), composed)
        return composed and isinstance(parent, ast.Expr | ast.Yield | ast.Lambda)

    def _follow_argument(
        self, call: ast.Call, value: Any, keyword: str | None, composed: bool
    ) -> bool:
        callee = self._sinks.classify(call)
        if callee is Callee.IS_SAFE and (
            composed and self._module.full_name(call.func).endswith("Compose")
        ):
            return True  # Ours wraps functions, but not what other containers hold.
        if callee is Callee.IS_SAFE or keyword in HARMLESS_KEYWORDS:
            return False
        if not composed and self._sinks.wants_real_function(call):
            self.picky_calls.append(call)
        if callee is Callee.COMPOSES:
            return self._follow(call, True)
        if isinstance(call.func, ast.Attribute) and call.func.attr in _ADDING_METHODS:
            return self._store(call.func.value, composed) or self._sinks.is_sink_name(keyword)
        is_kept = (
            callee is Callee.KEEPS
            or self._sinks.is_sink_name(keyword)
            or self._initialises_data(call)
        )
        is_passed_on = True in [
            self._follow_variable(name, function, composed)
            for function, name in self._receivers(call, value, keyword)
        ]
        if callee is Callee.WRAPS:
            is_passed_on |= self._follow(call, composed)
        is_lost = composed and self._module.full_name(call.func) not in ("print", "len", "map")
        return is_passed_on or ((is_kept or is_lost) and not self._runs_per_sample(call))

    def _receivers(
        self, call: ast.Call, value: Any, keyword: str | None
    ) -> Iterable[tuple[Any, str]]:
        """The parameters in this file that may receive `value`."""
        is_method = (
            isinstance(call.func, ast.Attribute) and getattr(call.func.value, "id", "") == "self"
        )
        name = getattr(call.func, "attr" if is_method else "id", "?")
        for function in self._module.definitions(name):
            if isinstance(function, ast.ClassDef):
                is_method = True
                function = next(
                    (f for f in function.body if getattr(f, "name", "") == "__init__"), None
                )
            names = (
                [parameter.arg for parameter in parameters(function)][is_method:]
                if function
                else []
            )
            if keyword in names:
                yield function, keyword
            elif value in call.args[: len(names)]:
                yield function, names[call.args.index(value)]

    def _store(self, target: Any, composed: bool) -> bool:
        module = self._module
        match target:
            case ast.Name(name):
                scope = owner(module, name, scope_of(module, target))
                if isinstance(scope, ast.ClassDef):
                    return (
                        self._follow_attribute(name, module.tree, composed)
                        or composed
                        or self._sinks.is_sink_name(name)
                    )
                is_exported = scope is module.tree and (composed or self._sinks.is_sink_name(name))
                return self._follow_variable(name, scope, composed) or is_exported
            case ast.Attribute(ast.Name("self"), name) if cls := enclosing(
                module, target, ast.ClassDef
            ):
                is_kept = (
                    composed
                    or self._sinks.is_on_data_path(cls)
                    or self._is_instantiated_into_pickle(cls)
                )
                is_named = self._sinks.is_sink_name(name) and not self._sinks.is_model(cls)
                return self._follow_attribute(name, cls, composed) or is_kept or is_named
            case ast.Attribute(holder, name):
                return composed or self._holds_dataset(holder) or self._sinks.is_sink_name(name)
            case ast.Subscript(holder, key):
                return self._store(holder, composed) or self._sinks.is_sink_name(
                    getattr(key, "value", None)
                )
            case ast.Tuple() | ast.List():
                return True in [self._store(item, composed) for item in module.children(target)]
        return False

    def _follow_variable(self, name: str, scope: Any, composed: bool) -> bool:
        uses = reads(self._module, name, scope)
        is_unused = composed and not uses and not self._runs_per_sample(self._start)
        return (
            self._follow_all(uses, composed)
            or is_unused
            or any(self._is_captured(use, scope) for use in uses)
        )

    def _is_captured(self, use: ast.Name, scope: Any) -> bool:
        """Whether `use` is inside a closure that is pickled, and so takes the value along."""
        for closure in self._module.ancestors(use):
            if closure is scope or (
                scope is self._module.tree and not self._module.is_guarded(self._start)
            ):
                break
            if (
                isinstance(closure, Closure)
                and closure is not self._start
                and (closure, False) not in self._seen
            ):
                if not isinstance(closure, ast.Lambda):
                    self._seen.add((closure, False))
                if self._follow_closure(closure):
                    return True
        return False

    def _follow_attribute(self, name: str, root: ast.AST, composed: bool) -> bool:
        attributes = (
            node for node in self._module.near(name, root) if isinstance(node, ast.Attribute)
        )
        return self._follow_all(
            [a for a in attributes if a.attr == name and isinstance(a.ctx, ast.Load)], composed
        )

    def _follow_result(self, function: Any, composed: bool) -> bool:
        if function is None:
            return False
        is_made_for_sink = composed or self._sinks.is_factory_name(function.name)
        is_returned = is_made_for_sink and function.name not in PER_SAMPLE_METHODS
        return self._follow_all(self._calls_of(function.name), composed) or is_returned

    def _is_instantiated_into_pickle(self, cls: ast.ClassDef) -> bool:
        """A bound method takes its instance along."""
        methods = [member.name for member in cls.body if isinstance(member, Def)]
        if self._follow_all(self._calls_of(cls.name), False):
            return True
        return any(
            self._follow_attribute(name, cls, False)
            for name in methods
            if self._sinks.is_factory_name(name)
        )

    def _holds_dataset(self, holder: ast.expr) -> bool:
        module = self._module
        name = module.full_name(holder)
        if not isinstance(holder, ast.Name):
            return "dataset" in name.lower()
        sites = bindings(module, holder.id, owner(module, holder.id, scope_of(module, holder)))
        values = [getattr(module.parent(site), "value", None) for site in sites]
        calls = (value for value in values if isinstance(value, ast.Call))
        return "dataset" in name.lower() or Callee.KEEPS in map(self._sinks.classify, calls)

    def _calls_of(self, name: str) -> list[ast.Call]:
        calls = (node for node in self._module.near(name) if isinstance(node, ast.Call))
        return [
            call
            for call in calls
            if name in (getattr(call.func, "id", ""), getattr(call.func, "attr", ""))
        ]

    def _initialises_data(self, call: ast.Call) -> bool:
        if not self._module.full_name(call.func).endswith(("__init__", "setattr")):
            return False
        cls = enclosing(self._module, call, ast.ClassDef)
        return cls is not None and self._sinks.is_on_data_path(cls)

    def _runs_per_sample(self, node: ast.AST) -> bool:
        return any(
            getattr(outer, "name", "") in PER_SAMPLE_METHODS
            for outer in self._module.ancestors(node)
        )


def _unpacked(statement: Any, count: int) -> list[ast.expr]:
    """The targets of `a, b = x, y`."""
    match statement:
        case ast.Assign([ast.Tuple(targets)]) if len(targets) == count:
            return targets
    return []
