"""Lifting a function to the top of its module, as a function or as a callable class."""

import ast

from ..analysis.captures import Captures, Capturing, Declined
from ..analysis.project import Project
from ..analysis.risks import ONLY_FUNCTIONS, Risks
from ..analysis.usage import Usage, Use
from ..analysis.values import PACKAGE
from ..syntax.module import module_of
from ..syntax.nodes import Def, Function, parameters, parent
from ..syntax.source import Edit
from . import naming, relocation
from .additions import Additions
from .definition_text import Writer
from .equivalents import Equivalents
from .fix import Fix, Stage
from .moving import move


class Lifting:
    def __init__(
        self, project: Project, usage: Usage, capturing: Capturing, standalone: bool
    ) -> None:
        self._usage = usage
        self._capturing, self._risks = capturing, Risks(project)
        self._equivalents, self._standalone = Equivalents(project), standalone

    def fix(self, function: Function, uses: set[Use]) -> Fix:
        """The fix that lifts `function`. Raises Declined if there is none."""
        if isinstance(function, Def) and function.decorator_list:
            raise Declined("its decorator would run once instead of each time")
        captures = self._capturing.of(function)
        is_unobserved = not captures.risk and uses.isdisjoint([Use.ATTRIBUTES, Use.COMPARED])
        name = isinstance(function, ast.Lambda) and self._equivalents.forwarded_to(function)
        if name and is_unobserved:
            edit = module_of(function).source.replace(function, name)
            return Fix([function], lambda _: [edit], stage=Stage.MOVE)
        writer = Writer(function, captures)
        # A plain closure stays a real function. Any other becomes a callable object.
        is_plain = not (captures.values or writer.bound_defaults)
        if any(arg in function.args.posonlyargs for arg, _ in writer.bound_defaults):
            raise Declined("a positional-only parameter has a computed default")
        has_self = any(each.arg in ("self", "cls") for each in parameters(function)[:1])
        if Use.METHOD in uses and has_self and not is_plain:
            raise Declined("it is a method, which a callable object would not be")
        risk = captures.risk or self._risks.of_function(function, uses, is_plain)
        if isinstance(function, Def) and is_plain:
            return move(function, captures, writer, naming.function_names(function), risk)
        if isinstance(function, Def):
            return _replace_def(function, captures, writer, uses, risk)
        if is_plain and (name := relocation.name_for_def_in_place(statement := parent(function))):
            code = writer.as_function(name, module_of(function).source.indent(statement.lineno))
            return Fix([statement], lambda _: relocation.def_in_place(statement, code), risk)
        replaced: ast.expr = function
        if Use.NEEDS_FUNCTION in uses and not is_plain:
            replaced = _droppable_step(self._usage.lambda_step_around(function))
            risk = f"{ONLY_FUNCTIONS}, which is dropped"

        def write(additions: Additions) -> list[Edit]:
            text = self._as_scale_std(function, uses, additions)
            text = text or _define(function, captures, writer, additions)
            return [module_of(function).source.replace(replaced, text)]

        return Fix([replaced], write, risk)

    def _as_scale_std(
        self, function: ast.Lambda, uses: set[Use], additions: Additions
    ) -> str | None:
        is_only_called = uses <= {Use.PICKLED, Use.MANY_ARGUMENTS}
        if is_only_called and not self._standalone and (std := self._equivalents.std_of(function)):
            return f"{additions.imported(function, PACKAGE, 'ScaleStd')}({std})"
        return None


def _droppable_step(call: ast.Call | None) -> ast.Call:
    """`call`, if it is a `Lambda(function)` in a list, where the function alone does the same."""
    if call and isinstance(parent(call), ast.List) and len(call.args + call.keywords) == 1:
        return call
    raise Declined(ONLY_FUNCTIONS)


def _replace_def(
    function: Def, captures: Captures, writer: Writer, uses: set[Use], risk: str | None
) -> Fix:
    if Use.NEEDS_FUNCTION in uses:
        raise Declined(ONLY_FUNCTIONS)
    if captures.is_recursive and not writer.suits_class():
        raise Declined("it calls itself, and cannot become a class")

    def write(additions: Additions) -> list[Edit]:
        value = _define(function, captures, writer, additions)
        return [relocation.assignment_instead(function, value)]

    return Fix([function], write, risk)


def _define(function: Function, captures: Captures, writer: Writer, additions: Additions) -> str:
    """Add a definition, and return the expression that stands for the closure."""
    if captures.values and writer.suits_class():
        name = additions.define(function, naming.class_names(function), writer.as_class)
        return f"{name}({', '.join(captures.values)})"
    name = additions.define(function, naming.function_names(function), writer.as_function)
    keywords = [f"{arg.arg}={_as_argument(value)}" for arg, value in writer.bound_defaults]
    if not (arguments := captures.values + keywords):
        return name
    partial = additions.imported(function, "functools", "partial")
    return f"{partial}({', '.join([name, *arguments])})"


def _as_argument(value: ast.expr) -> str:
    text = module_of(value).source.of(value)
    return f"({text})" if isinstance(value, ast.NamedExpr | ast.Yield | ast.YieldFrom) else text
