"""Who else sees the global names of a file, without naming them."""

import functools
import itertools
import os
import re
from collections.abc import Iterator
from pathlib import Path

from ..syntax.module import Module, module_of
from .imports import Imported
from .project import Project

_STAR_IMPORT = re.compile(rb"(\w+)[\s\\]+import[\s\\]*\*")
_ROOT_MARKERS = (".git", "pyproject.toml", "setup.py")
_MAX_FILES = 5000  # In a larger tree we stop looking, and take it that there is a star import.


class Exposure:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._starred_under = functools.cache(_starred_under)

    def is_exposed(self, module: Module) -> bool:
        """Whether a new public name could be seen, or replaced, by code that does not mean it."""
        path = module.path
        if (
            not path
            or path.stem == "__init__"
            or module.namespace_readers
            or module in self._listed
        ):
            return True
        if any(self._project.imports.importers(module, "*")):
            return True
        # The importer may not be among the files given, as when pre-commit passes only one.
        starred = self._starred_under(_root_of(path))
        return starred is None or path.stem.encode() in starred

    def sharing_private_names(self, module: Module) -> list[Module]:
        """`import *` carries a private name too, if `__all__` has it."""
        imports = self._project.imports
        sources = (imports.file(imports.source_of(star)) for star in module.star_imports)
        linked = [source for source in sources if source and _has_all(source)]
        if _has_all(module):
            linked += map(module_of, imports.importers(module, "*"))
        return linked

    @functools.cached_property
    def _listed(self) -> set[Module | None]:
        """The files whose names another lists, as in `vars(datasets)`."""
        project = self._project
        holders = [node.value for node in project.references.attributes.get("__dict__", ())]
        for module in project.modules:
            calls = project.references.calls_named("vars|dir|getmembers", module)
            holders += [holder for call in calls for holder in call.args[:1]]
        values = (value for holder in holders for value in project.values.of(holder))
        return {project.imports.file(value) for value in values if isinstance(value, Imported)}


def _has_all(module: Module) -> bool:
    return bool(module.global_variable("__all__").bindings)


def _root_of(path: Path) -> Path:
    """The project's top folder, or else the one above its outermost package."""
    marked = (f for f in path.parents if any(os.path.exists(f / name) for name in _ROOT_MARKERS))
    outside = (folder for folder in path.parents if not os.path.exists(folder / "__init__.py"))
    return next(itertools.chain(marked, outside), path.parent)


def _starred_under(root: Path) -> set[bytes] | None:
    """The last names of the modules that a star import names, or None if that is unknown."""
    files = list(itertools.islice(_sources_under(root), _MAX_FILES))
    if len(files) == _MAX_FILES:
        return None
    try:
        texts = (file.read_bytes() for file in files if file.is_file())
        return {name for text in texts for name in _STAR_IMPORT.findall(text)}
    except OSError:
        return None


def _sources_under(root: Path) -> Iterator[Path]:
    for folder, folders, files in os.walk(root):
        folders[:] = [name for name in folders if name[0] != "." and name != "site-packages"]
        yield from (Path(folder, name) for name in files if name.endswith((".py", ".ipynb")))
