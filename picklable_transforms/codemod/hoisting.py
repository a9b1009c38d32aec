"""Deciding how to lift a closure to the top of its module."""

import ast
import re
from collections.abc import Callable
from typing import Any

from . import naming, relocation, risks
from .additions import Additions
from .captures import captures_of, is_private
from .equivalents import catalogue_call, forwarded_to
from .findings import Declined, Edit, Fix, Options
from .module import Def, Module
from .scopes import scope_of
from .writing import Writer

_PICKY = "the project's own Lambda may accept only real functions"


class Hoist:
    """`picky_calls` are the calls on the closure's way that may take only real functions."""

    def __init__(
        self, module: Module, closure: Any, picky_calls: list[ast.Call], options: Options
    ) -> None:
        if isinstance(closure, Def) and closure.decorator_list:
            raise Declined("its decorator would run once instead of each time")
        self._module, self._closure = module, closure
        self._picky_calls, self._options = picky_calls, options
        self._captures = captures_of(module, closure)
        self._writer = Writer(module, closure, self._captures)
        # Whether it can stay a real function.
        self._is_plain = not (self._captures.values or self._writer.bound_defaults)

    def fix(self) -> Fix:
        if isinstance(self._closure, ast.Lambda):
            return self._fix_in_place() or self._fix_lambda()
        return self._fix_def() if isinstance(self._closure, Def) else self._fix_class()

    def _fix_in_place(self) -> Fix | None:
        module, statement = self._module, self._module.parent(self._closure)
        name = self._is_plain and relocation.name_for_def_in_place(module, statement)
        if not name:
            return None
        code = self._writer.as_function(name, module.source.indent(statement.lineno))
        return Fix(statement, lambda _: relocation.def_in_place(module, statement, code))

    def _fix_lambda(self) -> Fix:
        module, closure, picky_calls = self._module, self._closure, self._picky_calls
        replaced, risk = closure, self._function_risk()
        if picky_calls and not self._is_plain:
            call = module.parent(closure)
            is_bare_step = isinstance(module.parent(call), ast.List) and picky_calls == [call]
            if not is_bare_step or len(call.args + call.keywords) > 1:
                raise Declined(_PICKY)
            replaced, risk, picky_calls = call, f"{_PICKY}, so it would be dropped", []

        def write(additions: Additions) -> list[Edit]:
            may_be_object = not (picky_calls or risks.is_method(module, closure))
            text = (may_be_object and self._equivalent(additions)) or self._define(additions)
            return [module.source.replace(replaced, text)]

        return Fix(replaced, write, risk)

    def _fix_def(self) -> Fix:
        module, closure, risk = self._module, self._closure, self._function_risk()
        if self._is_plain:
            return self._move(naming.function_name(module, closure), self._writer.as_function, risk)
        if self._picky_calls:
            raise Declined(_PICKY)
        if self._captures.is_recursive and not self._writer.suits_class():
            raise Declined("it calls itself, and cannot become a class")
        if scope_of(module, closure) is module.tree and not risk:
            risk = "it reads values set under the guard, and would stop being a global function"

        def write(additions: Additions) -> list[Edit]:
            return [relocation.assignment_instead(module, closure, self._define(additions))]

        return Fix(closure, write, risk)

    def _fix_class(self) -> Fix:
        module, closure = self._module, self._closure
        if lacking := self._captures.values or self._captures.imports:
            needed = ", ".join(f"`{name}`" for name in lacking)
            raise Declined(f"it uses {needed}, which the top of the module lacks")
        is_mangled = any(map(is_private, re.findall(r"\w+", module.source.of(closure))))
        if is_mangled and not relocation.can_keep_name(module, closure):
            raise Declined("its name is taken, and its private attributes depend on that name")
        wish = f"_{closure.name.lstrip('_')}"
        return self._move(wish, self._writer.as_moved_class, risks.of_class(module, closure))

    def _function_risk(self) -> str | None:
        module, closure = self._module, self._closure
        if not self._is_plain and risks.is_method(module, closure):
            raise Declined("it is a method, which a callable object would not be")
        return (
            risks.of_function(module, closure, self._writer.bound_defaults) or self._captures.risk
        )

    def _move(self, wish: str, render: Callable[[str], str], risk: str | None) -> Fix:
        module, closure = self._module, self._closure
        keeps_name = relocation.can_keep_name(module, closure)
        can_be_named = keeps_name or self._writer.can_rename([closure.name])
        if self._captures.is_recursive and not can_be_named:
            raise Declined("its name is taken, and it refers to itself")

        def write(additions: Additions) -> list[Edit]:
            if not keeps_name:
                additions.insert(closure, render(name := additions.fresh_name(wish)))
                return [relocation.assignment_instead(module, closure, name)]
            if not additions.claim(closure.name):
                return []  # A namesake has just moved. The next pass will see that.
            additions.insert(closure, render(closure.name))
            return [relocation.removal(module, closure)]

        return Fix(closure, write, risk, goes_first=True)

    def _equivalent(self, additions: Additions) -> str | None:
        lambda_in_context = self._module, self._closure, self._captures
        if not self._options.standalone and (call := catalogue_call(*lambda_in_context)):
            return additions.imported(self._closure, "picklable_transforms", call[0]) + call[1]
        return forwarded_to(*lambda_in_context)

    def _define(self, additions: Additions) -> str:
        """Add a definition, and return the expression that stands for the closure."""
        module, closure, writer = self._module, self._closure, self._writer
        if not self._is_plain and writer.suits_class():
            name = additions.define(closure, naming.class_name(module, closure), writer.as_class)
            return f"{name}({', '.join(self._captures.values)})"
        name = additions.define(closure, naming.function_name(module, closure), writer.as_function)
        if self._is_plain:
            return name
        keywords = [f"{arg.arg}={ast.unparse(value)}" for arg, value in writer.bound_defaults]
        partial = additions.imported(closure, "functools", "partial")
        return f"{partial}({', '.join([name, *self._captures.values, *keywords])})"
