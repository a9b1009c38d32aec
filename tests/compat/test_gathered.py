"""Private names of Python and of libraries stand in `_compat/` alone, and each has a test."""

import ast
import re
from pathlib import Path

from ..source import forget_trees, trees  # noqa: F401

# These begin with an underscore, but are documented.
DOCUMENTED = {
    *("_asdict", "_field_defaults", "_fields", "_make", "_replace"),  # Named tuples and ast.
    *(
        "_exit",
        "_getframe",
        "_current_frames",
        "_type_",
        "_length_",
        "_fields_",
        "_anonymous_",
    ),  # os, sys and ctypes.
    *("_v_file", "_v_isopen", "_v_pathname"),  # PyTables.
    "_typeshed",  # Type checkers.
}
# Parts of the names that we make up: in the codemod's output, Lightning's hooks and old pickles.
FRAGMENTS = {"_step", "_pt", "_dataloader", "_cached", "_factor"}


def inside():
    return {name: tree for name, tree in trees().items() if name.startswith("_compat.")}


def outside():
    return {name: tree for name, tree in trees().items() if not name.startswith("_compat.")}


def defined_in(tree):
    for node in ast.walk(tree):
        match node:
            case (
                ast.FunctionDef(name)
                | ast.ClassDef(name)
                | ast.Name(name, ast.Store())
                | ast.alias(_, str(name))
                | ast.Attribute(ast.Name("self"), name, ast.Store())
                | ast.Subscript(_, ast.Constant(name), ast.Store())
            ):
                yield name


def private_names_in(tree):
    """As attributes, in imports, and in strings such as "module:_Class"."""
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(attr=text) | ast.alias(text) | ast.ImportFrom(str(text)):
                yield from private_words(text)
            case ast.Constant(str(text)) if re.fullmatch(r"[\w.:*]+", text):
                yield from private_words(text)


def private_words(text):
    return re.findall(r"\b_[^\W_]\w*", text)


def test_no_other_module_uses_a_private_name():
    ours = {name for tree in outside().values() for name in defined_in(tree)}
    ours |= {part for module in trees() for part in module.split(".")}
    used = {(module, name) for module, tree in outside().items() for name in private_names_in(tree)}
    assert {it for it in used if it[1] not in ours | DOCUMENTED | FRAGMENTS} == set()
    assert {"_semlock", "_abc", "_trace"} <= {
        name for tree in inside().values() for name in private_names_in(tree)
    }


def test_every_name_in_compat_has_a_test():
    tests = "".join(path.read_text("utf-8") for path in Path(__file__).parent.glob("test_*.py"))
    statements = [node for tree in inside().values() for node in tree.body]
    statements += [node for each in statements if isinstance(each, ast.If) for node in each.body]
    names = {
        node.targets[0].id if isinstance(node, ast.Assign) else node.name
        for node in statements
        if isinstance(node, ast.Assign | ast.FunctionDef | ast.ClassDef)
    }
    assert {name for name in names if name[0] != "_" and f".{name}" not in tests} == set()
