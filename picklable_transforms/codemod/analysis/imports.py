"""Which of the project's files an import means."""

import ast
import itertools
import operator
import sys
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..syntax.module import Module, module_of
from ..syntax.nodes import parent
from .sources import Sources

Location = tuple[str, ...]  # The parts of a folder's path, or of a file's without ".py".


class Imported(NamedTuple):
    """A module or a package."""

    name: str
    location: Location | None  # None if it is not in the project.


class Imports:
    """Resolves imports to the project's files.

    `sys.path` is unknown, so `import a.b` means the nearest file whose path ends in `a/b`.
    """

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._files = {_location(path): path for path in sources.paths if path.suffix != ".ipynb"}
        self._locations = {file[:end] for file in self._files for end in range(1, len(file) + 1)}
        self._by_name: defaultdict[str, list[Location]] = defaultdict(list)
        for location in sorted(self._locations):
            self._by_name[location[-1]].append(location)
        self._found: dict[tuple[Module, str], Location | None] = {}
        self._importers: defaultdict[object, list[ast.alias]] = defaultdict(list)
        self._sorted: Counter[str] = Counter()  # How many imports of a name `_importers` has.

    def file(self, imported: Imported) -> Module | None:
        if not (location := imported.location):
            return None
        path = self._files.get((*location, "__init__"), self._files.get(location))
        return self._sources.at(path) if path else None

    def submodule(self, package: Imported, name: str) -> Imported | None:
        location = (*(package.location or ()), name)
        is_there = package.location and location in self._locations
        return Imported(f"{package.name}.{name}", location) if is_there else None

    def bound_by(self, alias: ast.alias) -> Imported:
        """What `import a.b` or `import a.b as c` binds."""
        location = self._find(module_of(alias), alias.name)
        if alias.asname or not (depth := alias.name.count(".")):
            return Imported(alias.name, location)
        return Imported(alias.name.partition(".")[0], location and location[:-depth])

    def source_of(self, statement: ast.ImportFrom) -> Imported:
        importer, name = module_of(statement), statement.module or ""
        if not statement.level:
            return Imported(name, self._find(importer, name))
        location = (*_location(importer.path)[: -statement.level], *filter(None, name.split(".")))
        return Imported(f".{name}".rstrip("."), location if location in self._locations else None)

    def importers(self, module: Module, name: str) -> Sequence[ast.alias]:
        """Each `from module import name`, where `name` may be "*"."""
        aliases = self._sources.imports(name, module)
        for alias in aliases[self._sorted[name] :]:
            self._importers[name, self.source_of(parent(alias)).location].append(alias)
        self._sorted[name], location = len(aliases), _location(module.path)
        return self._importers[name, location[:-1] if location[-1] == "__init__" else location]

    def _is_package(self, folder: Location) -> bool:
        return (*folder, "__init__") in self._files

    def _find(self, importer: Module, name: str) -> Location | None:
        if (importer, name) not in self._found:
            self._found[importer, name] = self._search(_location(importer.path), name.split("."))
        return self._found[importer, name]

    def _search(self, importer: Location, parts: list[str]) -> Location | None:
        def may_be_on_path(folder: Location) -> bool:
            if not self._is_package(folder):
                return True
            # A package may be on the path too, if its __init__.py is a stray one: beside a
            # script, or at the top of the repository.
            is_top = importer[: len(folder)] == folder and not self._is_package(folder[:-1])
            return (is_top or folder == importer[:-1]) and parts[0] not in sys.stdlib_module_names

        tops = (top for top in self._by_name.get(parts[0], ()) if may_be_on_path(top[:-1]))
        found = [(*top, *parts[1:]) for top in tops if top != importer]
        return max(
            filter(self._locations.__contains__, found),
            key=lambda candidate: (_shared_length(candidate, importer), -len(candidate)),
            default=None,
        )


def _shared_length(first: Location, second: Location) -> int:
    return sum(itertools.takewhile(bool, map(operator.eq, first, second)))


def _location(path: Path | None) -> Location:
    return (*path.parts[:-1], path.stem) if path else ("",)
