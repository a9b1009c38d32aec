"""Handing out global names that cannot collide with any other."""

import ast
import functools
import itertools
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence

from ..analysis.project import Project
from ..syntax.module import Module, module_of
from ..syntax.nodes import parent


class Names:
    """The names that fixes have taken. All files share one, as `import *` can join their names."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._words = functools.cache(lambda module: module.words | _submodules(module))
        self._joined = functools.cache(self._find_joined)
        self._claimed: defaultdict[Module, set[str]] = defaultdict(set)
        self._numbers: defaultdict[tuple[Module, str], Iterator[int]] = defaultdict(
            lambda: itertools.count(2)
        )

    def fresh(self, module: Module, wishes: Sequence[str], cls: ast.ClassDef | None = None) -> str:
        """Take the first of `wishes` that is free, or else the last with a number added.

        Each wish must start with an underscore, which `import *` skips unless `__all__` says so.
        With `cls`, the name is for a method, which no relative of that class may have.
        """
        joined = self._joined(module)
        is_shared = any(file.global_variable("__all__").bindings for file in joined)
        files, last = joined if is_shared else [module], wishes[-1]
        files = [*files, *map(module_of, self._project.references.family(cls) if cls else ())]

        def is_free(name: str) -> bool:
            return not any(name in self._words(f) or name in self._claimed[f] for f in files)

        separator = "" if last.lstrip("_")[:1].isupper() else "_"
        numbered = (f"{last}{separator}{number}" for number in self._numbers[module, last])
        name = next(filter(is_free, itertools.chain(wishes, numbered)))
        self._claimed[module].add(name)
        return name

    def claim_public(self, module: Module, name: str, package: str | None = None) -> bool:
        """Take `name` unless it is taken, or other code could see it. Returns whether it did.

        The caller must know that the top level of `module` does not use the name. If it is to be
        imported from `package`, other files may import it from there too.
        """
        for file in self._joined(module):
            if file.namespace_readers or self._project.references.listings_of(file):
                return False
            if name in _submodules(file) or (name in self._claimed[file] and not package):
                return False
            variable = file.global_variable(name)
            origins = {_origin(site) for site in variable.bindings}
            if file is not module and (origins or variable.reads) and origins != {package or ""}:
                return False
        self._claimed[module].add(name)
        return True

    def _find_joined(self, module: Module) -> list[Module]:
        """`module`, the files that `import *` brings its names to, and those that it takes from."""
        imports = self._project.imports
        for exporter in (files := [module]):
            importers = dict.fromkeys(map(module_of, imports.importers(exporter, "*")))
            files += [file for file in importers if file not in files]
        for importer in (sources := [module]):
            found = (imports.file(imports.source_of(star)) for star in importer.star_imports)
            sources += [file for file in found if file and file not in sources]
        return files + sources[1:]


def _origin(site: ast.AST) -> str | None:
    """The package that `site` imports, or imports from."""
    if not isinstance(site, ast.alias) or site.asname:
        return None
    return getattr(parent(site), "module", site.name)


def _submodules(module: Module) -> set[str]:
    if not module.path or module.path.stem != "__init__" or not module.path.parent.is_dir():
        return set()
    return {entry.partition(".")[0] for entry in os.listdir(module.path.parent)}
