"""What the user's code has imported."""

import ast
import functools
import importlib.util
import sys
from collections.abc import Iterator
from types import CodeType
from typing import Any

from .by_name import is_definition
from .modules import MAIN_NAMES, globals_of, is_importable, is_installed, is_library, loaded_modules
from .unguarded import parse


def imported_by(namespace: dict[str, Any]) -> list[str]:
    """The modules that a script or module has imported so far, in its order where that is known."""
    file = namespace.get("__file__")
    written = _imports_in_file(file, namespace.get("__package__")) if isinstance(file, str) else ()
    names = dict.fromkeys([*written, *modules_used_by(namespace)])
    return [n for n in names if n in sys.modules and n not in MAIN_NAMES and is_importable(n)]


def libraries_in_use() -> list[str]:
    """The installed modules that the user's own modules hold, or hold a function or class of."""
    own = (namespace for name, namespace in loaded_modules() if not is_library(name))
    names = dict.fromkeys(name for namespace in own for name in modules_used_by(namespace))
    return [name for name in names if name in sys.modules and is_library(name)]


@functools.cache  # It is needed again for each worker of each epoch.
def _imports_in_file(file: str, package: str | None) -> tuple[str, ...]:
    tree = parse(file)
    return tuple(_imports_in(tree, package)) if tree else ()


def _imports_in(tree: ast.Module, package: str | None) -> Iterator[str]:
    for node in sorted(ast.walk(tree), key=lambda node: getattr(node, "lineno", 0)):
        match node:
            case ast.Import(aliases):
                yield from (alias.name for alias in aliases)
            case ast.ImportFrom(module, aliases, level):
                base = absolute_name("." * level + (module or ""), package)
                yield from (base, *(f"{base}.{alias.name}" for alias in aliases))
            case ast.Call(callee, [ast.Constant(str(name))]):
                if ast.unparse(callee).endswith(("import_module", "__import__")):
                    yield name


def modules_used_by(namespace: dict[str, object]) -> Iterator[str]:
    """The names of the modules that these globals are, or are a function or class of."""
    for name, value in namespace.copy().items():
        home = value.__module__ if is_definition(value) else globals_of(value).get("__name__")
        if isinstance(home, str) and not name.startswith("__"):
            yield home


def code_of_unimported(name: str) -> CodeType | None:
    """The code of the user's module `name`, if it can be found without importing anything."""
    package = name.rpartition(".")[0]
    try:
        spec: Any = (not package or package in sys.modules) and importlib.util.find_spec(name)
        return None if is_installed(name, spec.origin) else spec.loader.get_code(name)
    except Exception:  # The import would fail too, if it ever ran.
        return None


def absolute_name(name: str, package: str | None) -> str:
    try:
        return importlib.util.resolve_name(name, package)
    except ImportError:  # The import would fail too, if it ever ran.
        return ""


def with_packages(name: str) -> Iterator[str]:
    """`name` and the packages above it: "a.b" gives "a.b" and "a"."""
    while name:
        yield name
        name = name.rpartition(".")[0]
