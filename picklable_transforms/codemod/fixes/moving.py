"""Moving a definition that needs nothing from its function to the top of the module."""

import ast
from collections.abc import Sequence

from ..analysis.captures import Captures, Capturing, Declined
from ..analysis.project import Project
from ..analysis.risks import SHARED_ATTRIBUTES, Risks
from ..analysis.usage import Use
from ..syntax.module import module_of, variable_of
from ..syntax.nodes import Def, argument, is_in_f_string, is_within, literal, parent, underscored
from ..syntax.source import Edit
from . import relocation
from .additions import Additions
from .definition_text import Writer
from .fix import Fix, Stage
from .naming import is_telling


class ClassMoves:
    def __init__(self, project: Project, capturing: Capturing) -> None:
        self._values = project.values
        self._capturing, self._risks = capturing, Risks(project)

    def fix(self, cls: ast.ClassDef | ast.Call, uses: set[Use]) -> Fix:
        """The fix that moves a class, or a call such as `namedtuple(...)` that makes one.

        Raises Declined if there is none.
        """
        captures = self._capturing.of(cls)
        if captures.values:
            needed = ", ".join(f"`{name}`" for name in captures.values)
            raise Declined(f"it uses {needed}, which the top of the file lacks")
        if isinstance(cls, ast.Call):
            return self._fix_call(cls, uses)
        risk = captures.risk or self._risks.of_class(cls, uses)
        return move(cls, captures, Writer(cls, captures), [underscored(cls.name)], risk)

    def _fix_call(self, call: ast.Call, uses: set[Use]) -> Fix:
        given = (node for argument in (*call.args, *call.keywords) for node in ast.walk(argument))
        is_computed = any(isinstance(node, ast.Name | ast.Dict | ast.Lambda) for node in given)
        title = str(literal(argument(call, "typename", 0)) or "")
        if (
            is_computed
            or not title.isidentifier()
            or not self._values.name(call.func).endswith("namedtuple")
        ):
            raise Declined("only a namedtuple with literal arguments can be moved")
        source, statement = module_of(call).source, parent(call)

        def write(additions: Additions) -> list[Edit]:
            match statement:
                case ast.Assign([ast.Name(name) as target]) if name == title:
                    if _keeps_name(statement, target, additions):
                        additions.insert(call, source.statement(statement, [], ""))
                        return [relocation.removal(statement)]
            name = additions.fresh_name(underscored(title))
            dedenting = source.reindent(call, call.lineno + 1, source.indent(call.lineno), "")
            code = source.edited(dedenting, source.start(call), source.end(call))
            quoted = module_of(call).quoted(name)
            additions.insert(call, f"{name} = {code}\n{name}.__qualname__ = {quoted}")
            return [source.replace(call, name)]

        return Fix([call], write, SHARED_ATTRIBUTES if Use.ATTRIBUTES in uses else None, Stage.MOVE)


def move(
    definition: Def | ast.ClassDef,
    captures: Captures,
    writer: Writer,
    wishes: Sequence[str],
    risk: str | None,
) -> Fix:
    if captures.is_recursive and not writer.can_rename():
        raise Declined("it refers to itself in a way that could not be renamed")
    variable, source = variable_of(definition), module_of(definition).source
    is_class = isinstance(definition, ast.ClassDef)
    is_global = isinstance(variable.scope, ast.Module)
    render = writer.as_moved_class if is_class else writer.as_function
    can_go = not is_global and relocation.can_remove(definition, variable)
    is_renamed = can_go and not any(map(is_in_f_string, variable.reads))
    reads = [read for read in variable.reads if is_renamed and not is_within(read, definition)]

    def write(additions: Additions) -> list[Edit]:
        additions.repeat_imports(definition, captures.imports)
        # Try to keep the name, which shows in reprs and may be in a stored pickle.
        if (is_class or is_global or is_telling(definition.name)) and _keeps_name(
            definition, definition, additions
        ):
            additions.insert(definition, render(definition.name))
            return [relocation.removal(definition)]
        name = additions.define(definition, wishes, render, is_shared=not is_class)
        if not is_renamed:
            return [relocation.assignment_instead(definition, name)]
        return [relocation.removal(definition), *(source.replace(read, name) for read in reads)]

    return Fix([definition, *reads], write, risk, Stage.MOVE)


def _keeps_name(statement: ast.stmt, binding: ast.AST, additions: Additions) -> bool:
    """Claim the name of `binding` at the top of the file, and return whether that worked."""
    variable = variable_of(binding)
    can_keep = relocation.can_remove(statement, variable) and relocation.is_free_at_top(variable)
    return can_keep and additions.claim_public(variable.name)
