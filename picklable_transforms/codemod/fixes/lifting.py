"""Lifting a function to the top of its module, or to its class, with a partial for its values."""

import ast

from ..analysis.captures import Captures, Capturing, Declined
from ..analysis.project import Project
from ..analysis.risks import Risks
from ..analysis.usage import Use
from ..syntax.module import module_of, variable_of
from ..syntax.nodes import Def, Function, is_in_f_string, parameters, parent
from ..syntax.scopes import scope_of
from ..syntax.source import Edit
from . import naming, relocation
from .additions import Additions
from .definition_text import Writer
from .fix import Fix, Stage
from .forwarding import Forwarding
from .moving import move


class Lifting:
    def __init__(self, project: Project, capturing: Capturing) -> None:
        self._capturing, self._risks = capturing, Risks(project)
        self._forwarding = Forwarding(project, capturing.globals)

    def fix(self, function: Function, uses: set[Use]) -> Fix:
        """The fix that lifts `function`. Raises Declined if there is none."""
        if isinstance(function, Def) and function.decorator_list:
            raise Declined("its decorator would run once instead of each time")
        captures = self._capturing.of(function)
        if isinstance(function, ast.Lambda) and (fix := self._forward(function, captures, uses)):
            return fix
        writer = Writer(function, captures)
        # A plain closure stays a real function. Any other becomes a partial or a bound method.
        is_plain = not (captures.values or writer.bound_defaults)
        if any(arg in function.args.posonlyargs for arg, _ in writer.bound_defaults):
            raise Declined("a positional-only parameter has a computed default")
        has_self = any(parameter.arg in ("self", "cls") for parameter in parameters(function)[:1])
        if Use.METHOD in uses and has_self and not is_plain:
            raise Declined("it is a method, which a partial would not be")
        risk = captures.risk or self._risks.of_function(function, uses, captures, is_plain)
        if Use.NEEDS_FUNCTION in uses and not is_plain:
            raise Declined("it is given to code that may accept only real functions")
        if isinstance(function, Def) and is_plain:
            return move(function, captures, writer, naming.function_names(function), risk)
        if isinstance(function, Def):
            return _replace_def(function, captures, writer, risk)
        source, statement = module_of(function).source, parent(function)
        needs_nothing = is_plain and not captures.imports
        if needs_nothing and (name := relocation.name_for_def_in_place(statement)):
            code = writer.as_function(name, source.indent(statement.lineno))
            return Fix([statement], lambda _: relocation.def_in_place(statement, code), risk)

        def write(additions: Additions) -> list[Edit]:
            return [source.replace(function, _define(function, captures, writer, additions))]

        return Fix([function], write, risk)

    def _forward(self, function: ast.Lambda, captures: Captures, uses: set[Use]) -> Fix | None:
        found = self._forwarding.of(function, captures)
        if not found or captures.risk or captures.imports:
            return None
        is_overcalled = Use.MANY_ARGUMENTS in uses and len(function.args.args) < 2
        is_exacting = is_overcalled or Use.NEEDS_FUNCTION in uses or Use.KEYWORDS in uses
        risk = self._risks.of_function(function, uses, captures, found.is_same_function)
        if risk or (is_exacting and not found.is_same_function):
            return None
        source = module_of(function).source
        keywords = [f"{name}={source.of(value)}" for name, value in found.keywords.items()]

        def write(additions: Additions) -> list[Edit]:
            text = _bound(function, source.of(found.callee), keywords, additions)
            return [source.replace(function, text)]

        return Fix([function], write, stage=Stage.MOVE)


def _replace_def(function: Def, captures: Captures, writer: Writer, risk: str | None) -> Fix:
    if captures.is_recursive:
        raise Declined("it calls itself, and captures values")
    variable, source = variable_of(function), module_of(function).source
    # If it has one use, the partial goes there. Its values are the same at any later point.
    is_inlined = (
        not (risk or writer.bound_defaults or any(map(is_in_f_string, variable.reads)))
        and [scope_of(read) for read in variable.reads] == [variable.scope]
        and isinstance(variable.scope, Def)
        and relocation.can_remove(function, variable)
    )

    def write(additions: Additions) -> list[Edit]:
        value = _define(function, captures, writer, additions)
        if is_inlined:
            return [relocation.removal(function), source.replace(variable.reads[0], value)]
        return [relocation.assignment_instead(function, value)]

    return Fix([function, *variable.reads] if is_inlined else [function], write, risk)


def _define(function: Function, captures: Captures, writer: Writer, additions: Additions) -> str:
    """Add a definition, and return the expression that stands for the closure."""
    wishes = naming.function_names(function)
    additions.repeat_imports(function, captures.imports)
    if captures.method:
        name = additions.define_method(captures.method, wishes, writer.as_method)
        name = f"self.{name}"
    else:
        name = additions.define(function, wishes, writer.as_function)
    arguments = [*writer.leading, *(f"{value}={value}" for value in writer.trailing)]
    arguments += [f"{arg.arg}={_as_argument(value)}" for arg, value in writer.bound_defaults]
    return _bound(function, name, arguments, additions)


def _bound(user: ast.AST, callee: str, arguments: list[str], additions: Additions) -> str:
    if not arguments:
        return callee
    return f"{additions.imported(user, 'functools', 'partial')}({', '.join([callee, *arguments])})"


def _as_argument(value: ast.expr) -> str:
    text = module_of(value).source.of(value)
    return f"({text})" if isinstance(value, ast.NamedExpr | ast.Yield | ast.YieldFrom) else text
