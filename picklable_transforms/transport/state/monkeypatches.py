"""What the user's code assigns inside libraries: `np.int = int`, or `Resize.forward = mine`."""

import ast
import contextlib
import functools
import sys
from collections.abc import Iterator, Mapping
from types import ModuleType
from typing import Any, NamedTuple

from ..program.by_name import look_up
from ..program.imports import modules_used_by
from ..program.modules import UNGUARDED, globals_of, is_library
from ..program.namespaces import Home, Place
from ..program.unguarded import parse

Chain = tuple[str, ...]


class Monkeypatch(NamedTuple):
    owner: ModuleType | type
    place: Place
    value: object


def monkeypatches() -> Iterator[Monkeypatch]:
    """The patches written in the script or notebook, or in a user's module that it names."""
    main = vars(sys.modules["__main__"])
    names = dict.fromkeys(["__main__", *sorted(UNGUARDED), *modules_used_by(main)])
    for namespace in (globals_of(sys.modules.get(name)) for name in names if not is_library(name)):
        for *owner_path, attribute in _assigned_in(namespace):
            owner: Any = None
            members: Mapping[str, object] = namespace
            for name in owner_path:
                owner = members.get(name)
                members = vars(owner) if issubclass(type(owner), type) else globals_of(owner)
            if attribute in members and (place := _place_in_library(owner, attribute)):
                yield Monkeypatch(owner, place, members[attribute])


def _place_in_library(owner: Any, name: str) -> Place | None:
    """The place of `owner.name`, or None unless `owner` is a library's module or class."""
    if issubclass(type(owner), type):
        module, path, found = owner.__module__, owner.__qualname__.split("."), look_up(owner)
    else:
        module, path, found = owner.__name__, [], sys.modules.get(owner.__name__)
    # What `sys` holds, such as its streams and hooks, belongs to one process.
    is_carried = found is owner and is_library(module) and module != "sys"
    return Place(Home(module), (*path, name)) if is_carried else None


def _assigned_in(namespace: dict[str, Any]) -> Iterator[Chain]:
    if isinstance(file := namespace.get("__file__"), str):
        yield from _assigned_attributes(parse(file))
    for cell in namespace.get("_ih", ()):  # IPython keeps the source of its cells there.
        yield from _assigned_in_cell(cell)


@functools.cache
def _assigned_in_cell(source: str) -> list[Chain]:
    with contextlib.suppress(SyntaxError, ValueError):
        return _assigned_attributes(ast.parse(source))
    return []


@functools.cache
def _assigned_attributes(tree: ast.Module | None) -> list[Chain]:
    """The attributes that the code assigns to: `np.int = int` gives ("np", "int")."""
    found = []
    for node in ast.walk(tree) if tree else ():
        match node:
            case ast.Attribute(owner, name, ast.Store()) | ast.Call(
                ast.Name("setattr"), [owner, ast.Constant(str(name)), _]
            ):
                found.append((*ast.unparse(owner).split("."), name))
    return list(dict.fromkeys(found))
