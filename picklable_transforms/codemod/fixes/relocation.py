"""What takes the place of a statement that is lifted or rewritten."""

import ast
import builtins

from ..syntax.module import is_guarded, module_of, variable_of
from ..syntax.nodes import Def, ancestors, is_private, place_in_block
from ..syntax.scopes import Variable, scope_of
from ..syntax.source import Edit


def can_remove(statement: ast.stmt, variable: Variable) -> bool:
    """Whether the statement that binds `variable` can go without a trace."""
    module, (block, _) = module_of(statement), place_in_block(statement)
    # Other fixes of this pass may remove its neighbours, so the last of a block always stays.
    is_needed = statement is block[-1] or module.namespace_readers
    return not is_needed and len(variable.bindings) == 1 and is_alone(statement)


def is_alone(statement: ast.stmt) -> bool:
    """Whether `statement` shares its lines with no other code."""
    source = module_of(statement).source
    head = source.text[source.line_start(statement.lineno) : source.start(statement)].strip()
    tail = source.text[source.end(statement) : source.line_end(statement)].strip()
    return not head and tail[:1] in ("", "#")


def is_free_at_top(variable: Variable) -> bool:
    """Whether `variable` can become a global of the same name, with no other name affected."""
    module, name = module_of(variable.scope), variable.name
    if hasattr(builtins, name) or is_private(name) or module.star_imports:
        return False
    if variable.scope is module.tree:
        return True
    outer = module.variables.seen_from(scope_of(variable.scope), name)
    return outer.scope is module.tree and not (outer.bindings or outer.reads)


def removal(definition: ast.stmt) -> Edit:
    """The edit that deletes `definition`, with the blank lines on one side of it."""
    source, (block, _) = module_of(definition).source, place_in_block(definition)
    first, after = source.first_line(definition), source.last_line(definition) + 1
    if definition is block[0] or source.blank_lines_above(first) < first:
        while not source.lines[after - 1].strip():
            after += 1
    return source.replace_lines(first, after, "")


def assignment_instead(definition: Def | ast.ClassDef, value: str) -> Edit:
    source = module_of(definition).source
    start = source.line_start(source.first_line(definition))
    end = start + len(source.text[start : source.line_end(definition)].rstrip("\r\n"))
    return Edit(start, end, f"{source.indent(definition.lineno)}{definition.name} = {value}")


def name_for_def_in_place(statement: ast.AST) -> str | None:
    """The name in `name = lambda`, if a def there would pickle: in a class body or at the top."""
    match statement:
        case ast.Assign([ast.Name(name) as target]) if not is_private(name):
            scope = scope_of(statement)
        case _:
            return None
    is_global = isinstance(scope, ast.Module) and not is_guarded(statement)
    is_in_loop = any(isinstance(node, ast.For | ast.While) for node in ancestors(statement))
    if is_in_loop or not (is_global or isinstance(scope, ast.ClassDef)):
        return None
    return name if is_alone(statement) and len(variable_of(target).bindings) == 1 else None


def def_in_place(statement: ast.stmt, code: str) -> list[Edit]:
    """Edits that replace `statement` with the def in `code`, set off by blank lines."""
    module, (block, _) = module_of(statement), place_in_block(statement)
    source = module.source
    gap = module.gap if block is module.tree.body else "\n"
    first, after = source.first_line(statement), source.last_line(statement) + 1
    edits = [
        Edit(source.line_start(statement.lineno), source.end(statement), source.with_newlines(code))
    ]
    if statement is not block[0] and source.blank_lines_above(first) == first:
        edits.append(source.replace_lines(first, first, gap))
    if statement is not block[-1] and source.lines[after - 1].strip():
        edits.append(source.replace_lines(after, after, gap))
    return edits
