"""The files of a project. One that was not named is parsed only if it has a word that matters."""

import ast
import functools
import os
import re
import string
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from ..syntax.module import Module
from ..syntax.nodes import Def, last_name, parent

_MANY_FILES, _MANY_SEARCHES = 30, 60
_SIGNS = string.punctuation.replace("_", "").encode()
_SPACE_FOR_SIGNS = bytes.maketrans(_SIGNS, b" " * len(_SIGNS))


class Neighbours:
    """The files that were not named. All passes of a run share them, as no fix changes them."""

    def __init__(self, paths: Sequence[Path], parse: Callable[[Path], Module | None]) -> None:
        self.paths, self.parse = paths, functools.cache(parse)
        self.having, self._read = functools.cache(self._find), functools.cache(_read)

    def has(self, path: Path, pattern: str) -> bool:
        return bool(re.search(pattern.encode(), self._read(path)))

    def _find(self, text: str) -> list[Path]:
        """The files that have `text`, other than as the start of a longer word."""
        encoded, pattern, paths = text.encode(), rf"{re.escape(text)}(?!\w)", self.paths
        if self.having.cache_info().misses > _MANY_SEARCHES:  # By now an index pays.
            words = _split(encoded)
            paths = [path for path, known in self._words if words <= known]
        return [path for path in paths if encoded in self._read(path) and self.has(path, pattern)]

    @functools.cached_property
    def _words(self) -> list[tuple[Path, set[bytes]]]:
        return [(path, _split(self._read(path).replace(b"\\n", b" "))) for path in self.paths]


def _split(data: bytes) -> set[bytes]:
    return set(data.translate(_SPACE_FOR_SIGNS).split())


def _read(path: Path) -> bytes:
    return path.read_bytes() if os.path.isfile(path) and os.access(path, os.R_OK) else b""


class Sources:
    """Looks names up in the whole project, and parses the files that have them on the way.

    If many files have a name, only those are parsed that also mention one of the names `near`.
    """

    def __init__(self, named: Sequence[Module], neighbours: Neighbours) -> None:
        self._neighbours = neighbours
        self.paths = [module.path for module in named if module.path] + [*neighbours.paths]
        self.modules: list[Module] = []
        self._by_path: dict[Path | None, Module | None] = {}
        self._index: defaultdict[str, defaultdict[str, list[Any]]]
        self._index = defaultdict(lambda: defaultdict(list))
        self._calls: dict[str, tuple[int, list[ast.Call]]] = {}
        for module in named:
            self._add(module)

    def at(self, path: Path) -> Module | None:
        """The module in that file, or None if it cannot be parsed."""
        if path not in self._by_path:
            self._by_path[path] = module = self._neighbours.parse(path)
            if module:
                self._add(module)
        return self._by_path[path]

    def load(self, text: str, near: Iterable[str] = (), pattern: str = "") -> None:
        """Add to `modules` the files that have `text`, and the regex `pattern`."""
        paths = self._neighbours.having(text)
        if len(paths) > _MANY_FILES and (near := [*near]):
            nearby = {path for name in near for path in self._neighbours.having(name)}
            paths = [path for path in paths if path in nearby]
        for path in paths:
            if path not in self._by_path and self._neighbours.has(path, pattern):
                self.at(path)

    def attributes(self, name: str, near: Iterable[str] = ()) -> list[ast.Attribute]:
        self.load(f".{name}", near)
        return self._index["attribute"][name]

    def methods(self, name: str) -> list[Def]:
        """The methods of that name, or none if there are many."""
        if len(self._neighbours.having(f"def {name}")) > _MANY_FILES:
            return []
        self.load(f"def {name}")
        return methods if len(methods := self._index["method"][name]) <= _MANY_FILES else []

    def imports(self, name: str, module: Module) -> list[ast.alias]:
        """Each `from ... import name`, at least from `module`. `name` may be "*"."""
        source = rf"(?:{re.escape(module.name)}|\.)\s+import"
        self.load("import *" if name == "*" else name, pattern=source)
        return self._index["import"][name]

    def bases(self, name: str) -> list[tuple[ast.expr, ast.ClassDef]]:
        """Each base that may be a class of that name, with the class that it is a base of."""
        self.load(name, pattern=rf"class +\w+ *\([^)]*\b{name}\b|\b{name} +as ")
        return self._index["base"][name]

    def calls_named(self, names: str, near: Iterable[str]) -> list[ast.Call]:
        """The calls of `names`, such as "vars|dir": at least those in files that mention `near`."""
        for name in near:
            self.load(name, pattern=rf"(?:{names})\(")
        done, calls = self._calls.get(names, (0, []))
        calls += [call for module in self.modules[done:] for call in module.calls_named(names)]
        self._calls[names] = len(self.modules), calls
        return [*calls]

    def _add(self, module: Module) -> None:
        self.modules.append(module)
        self._by_path[module.path] = module
        index, attributes, originals = self._index, self._index["attribute"], {}
        for attribute in module.nodes(ast.Attribute):
            attributes[attribute.attr].append(attribute)
        for statement in module.nodes(ast.ImportFrom):
            for alias in statement.names:
                index["import"][alias.name].append(alias)
                originals[alias.asname] = alias.name
        for function in module.nodes(ast.FunctionDef):
            if isinstance(parent(function), ast.ClassDef):
                index["method"][function.name].append(function)
        for cls in module.nodes(ast.ClassDef):
            for base in cls.bases:
                name = last_name(base.value if isinstance(base, ast.Subscript) else base)
                index["base"][originals.get(name, name)].append((base, cls))
