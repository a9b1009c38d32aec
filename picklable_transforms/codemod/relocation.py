"""What takes the place of a statement that is lifted or rewritten."""

import ast
import builtins
from typing import Any

from .captures import is_private
from .findings import Edit
from .module import Def, Module
from .scopes import bindings, owner, reads, scope_of


def can_keep_name(module: Module, definition: Any) -> bool:
    """Whether it can simply move: its name must still mean it, and have meant nothing else."""
    name, scope = definition.name, scope_of(module, definition)
    might_empty_block = all(isinstance(n, Def | ast.ClassDef) for n in _block(module, definition))
    if (
        might_empty_block
        or hasattr(builtins, name)
        or bindings(module, name, scope) != [definition]
    ):
        return False
    if scope is module.tree:
        return True
    is_taken = bindings(module, name, module.tree) or reads(module, name, module.tree)
    is_shadowed = owner(module, name, scope_of(module, scope)) is not module.tree
    return not (is_taken or is_shadowed or is_private(name))


def removal(module: Module, definition: Any) -> Edit:
    """Delete it, with the blank lines on one side."""
    source, block = module.source, _block(module, definition)
    first, after = source.first_line(definition), source.last_line(definition) + 1
    if definition is block[-1]:
        first = source.blank_lines_above(first)
    elif definition is block[0] or source.blank_lines_above(first) < first:
        while not source.lines[after - 1].strip():
            after += 1
    return source.replace_lines(first, after, "")


def assignment_instead(module: Module, definition: Any, value: str) -> Edit:
    source = module.source
    start = source.line_start(source.first_line(definition))
    end = start + len(source.text[start : source.line_end(definition)].rstrip("\r\n"))
    return Edit(start, end, f"{source.indent(definition.lineno)}{definition.name} = {value}")


def name_for_def_in_place(module: Module, statement: Any) -> str | None:
    """The name in `name = lambda`, if a def there would pickle: in a class body or at the top."""
    match statement:
        case ast.Assign([ast.Name(name)]) if not is_private(name):
            source, scope = module.source, scope_of(module, statement)
        case _:
            return None
    is_global = scope is module.tree and not module.is_guarded(statement)
    is_in_loop = any(isinstance(node, ast.For | ast.While) for node in module.ancestors(statement))
    if is_in_loop or not (is_global or isinstance(scope, ast.ClassDef)):
        return None
    head = source.text[source.line_start(statement.lineno) : source.start(statement)].strip()
    tail = source.text[source.end(statement) : source.line_end(statement)].strip()
    is_alone = not head and tail[:1] in ("", "#")
    return name if is_alone and len(bindings(module, name, scope)) == 1 else None


def def_in_place(module: Module, statement: Any, code: str) -> list[Edit]:
    """Put `code` there, with blank lines towards the statements that touch it."""
    source, block = module.source, _block(module, statement)
    gap = "\n\n" if block is module.tree.body else "\n"
    first, after = source.first_line(statement), source.last_line(statement) + 1
    edits = [
        Edit(source.line_start(statement.lineno), source.end(statement), source.with_newlines(code))
    ]
    if statement is not block[0] and source.blank_lines_above(first) == first:
        edits.append(source.replace_lines(first, first, gap))
    if statement is not block[-1] and source.lines[after - 1].strip():
        edits.append(source.replace_lines(after, after, gap))
    return edits


def _block(module: Module, statement: ast.stmt) -> list[Any]:
    fields = ast.iter_fields(module.parent(statement))
    return next(block for _, block in fields if isinstance(block, list) and statement in block)
