"""Finding an import that a fix can use, or a place for a new one."""

import ast
import itertools
import sys
from typing import TypeGuard

from ..syntax.module import Module, module_of
from ..syntax.nodes import bound_names, end_position, host_of, parent, place_in_block
from ..syntax.scopes import scope_of
from ..syntax.source import Edit


def existing_spelling(user: ast.AST, package: str, name: str) -> str | None:
    """How `user` can refer to `package.name` through an import that the file has."""
    module, host = module_of(user), host_of(user)
    for alias in (*module.imports_named.get(name, ()), *module.imports_named.get(package, ())):
        statement, (local,) = parent(alias), bound_names(alias)
        if parent(statement) is not module.tree or statement.lineno >= host.lineno:
            continue
        is_replaced = any(star.lineno > statement.lineno for star in module.star_imports)
        if is_replaced or module.variables.seen_from(scope_of(user), local).bindings != [alias]:
            continue
        match statement:
            case ast.Import() if alias.name == package:
                return f"{local}.{name}"
            case ast.ImportFrom(source, _, 0) if (source, alias.name) == (package, name):
                return local
    return None


def takes_names(module: Module, package: str, first_use: int) -> bool:
    """Whether to write `from package import name`, as most files do, and not `import package`.

    A name of ours loads NumPy, and so must not get ahead of code that sets up the environment.
    """
    imports = _imports_above(module, first_use)
    loads_numpy = any(
        _package(statement).startswith(("numpy", "torch", "cv2")) for statement in imports
    )
    if package not in sys.stdlib_module_names and not loads_numpy:
        return False
    return not imports or any(isinstance(statement, ast.ImportFrom) for statement in imports)


def import_edit(module: Module, statement: str, first_use: int, has_gap: bool) -> Edit:
    """The edit that puts the import `statement` among the imports above line `first_use`.

    `has_gap` says that a definition, with its own blank lines, is added at `first_use` too.
    """
    source, body = module.source, module.tree.body
    text, package = f"{statement}\n", statement.split()[1]
    preamble, imports = (
        list(itertools.takewhile(is_preamble, body)),
        _imports_above(module, first_use),
    )
    standard = [
        statement for statement in imports if _package(statement) in sys.stdlib_module_names
    ]
    absolute = [statement for statement in imports if _package(statement)]
    if absolute and package not in sys.stdlib_module_names:
        line = _line_after(absolute[-1])
    elif standard:
        # As isort orders them: `import` before `from`, and each by name.
        order = statement.startswith("from"), package
        earlier = [s for s in standard if (isinstance(s, ast.ImportFrom), _package(s)) < order]
        line = _line_after(earlier[-1]) if earlier else first_on_line(standard[0]).lineno
    elif imports:
        line, text = first_on_line(imports[0]).lineno, f"{text}\n"
    elif (line := source.first_line(first := body[len(preamble)])) >= first_use and has_gap:
        line = source.blank_lines_above(first_use)  # The definition replaces these blank lines.
        text = f"\n{text}" if line > 1 else text
    else:
        line = min(line, first_use)
        text += module.gap if hasattr(first, "decorator_list") else "\n"
    return source.replace_lines(line, line, text)


def _imports_above(module: Module, line: int) -> list[ast.Import | ast.ImportFrom]:
    above = itertools.takewhile(lambda node: end_position(node)[0] < line, module.tree.body)
    return [node for node in above if is_import(node) and not is_preamble(node)]


def _package(statement: ast.Import | ast.ImportFrom) -> str:
    """The top package that `statement` imports from, or "" if it is relative."""
    if getattr(statement, "level", 0):
        return ""
    return (getattr(statement, "module", None) or statement.names[0].name).partition(".")[0]


def is_import(node: ast.AST) -> TypeGuard[ast.Import | ast.ImportFrom]:
    return isinstance(node, ast.Import | ast.ImportFrom)


def is_preamble(node: ast.stmt) -> bool:
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_docstring or getattr(node, "module", "") == "__future__"


def first_on_line(statement: ast.stmt) -> ast.stmt:
    """The first of the statements that semicolons join to `statement`, or else itself."""
    block, index = place_in_block(statement)
    while index and block[index - 1].end_lineno == block[index].lineno:
        index -= 1
    return block[index]


def _line_after(statement: ast.stmt) -> int:
    block, index = place_in_block(statement)
    while index + 1 < len(block) and block[index + 1].lineno == block[index].end_lineno:
        index += 1
    return end_position(block[index])[0] + 1
