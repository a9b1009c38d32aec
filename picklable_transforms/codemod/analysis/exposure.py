"""Who else sees the global names of a file, without naming them."""

import functools
import itertools
import os
import re
from pathlib import Path

from ..syntax.module import Module, module_of
from .imports import Imported
from .project import Project

_STAR_IMPORT = re.compile(r"\b(\w+)[\s\\]+import[\s\\]*\*")
_ROOT_MARKERS = (".git", "pyproject.toml", "setup.py")
_MAX_FILES = 5000  # In a larger tree we stop looking, and take it that there is a star import.


class DiskScan:
    """The source files on disk, given or not. All passes share one scan, as no pass writes."""

    def __init__(self) -> None:
        self.sources_under = functools.cache(_sources_under)
        self.starred_under = functools.cache(self._find_starred_under)

    def _find_starred_under(self, root: Path) -> set[str] | None:
        """The last names of the modules that a star import names, or None if that is unknown."""
        if len(files := self.sources_under(root)) == _MAX_FILES:
            return None
        return {name for text in map(_text_of, files) for name in _STAR_IMPORT.findall(text)}


class Exposure:
    def __init__(self, project: Project, disk: DiskScan) -> None:
        self._project, self._disk = project, disk

    def is_exposed(self, module: Module) -> bool:
        """Whether other code could see or replace a new public name in `module` by accident."""
        path = module.path
        if (
            not path
            or path.stem == "__init__"
            or module.namespace_readers
            or module in self._modules_with_listed_globals
        ):
            return True
        if any(self._project.imports.importers(module, "*")):
            return True
        # The importer may not be among the files given, as when pre-commit passes only one.
        starred = self._disk.starred_under(_root_of(path))
        return starred is None or path.stem in starred

    def sharing_private_names(self, module: Module) -> list[Module]:
        """The files that share private names with `module`, through `import *` and `__all__`."""
        imports = self._project.imports
        sources = (imports.file(imports.source_of(star)) for star in module.star_imports)
        linked = [source for source in sources if source and _has_all(source)]
        if _has_all(module):
            linked += map(module_of, imports.importers(module, "*"))
        return linked

    def words_from_unseen_stars(self, module: Module) -> set[str]:
        """The words that `import *` may bring into `module` from files that were not given.

        Only a file with `__all__` can export a private name, so only such files count.
        """
        sources = map(self._project.imports.source_of, module.star_imports)
        stems = {source.name.rpartition(".")[2] for source in sources if not source.location}
        files = self._disk.sources_under(_root_of(module.path)) if module.path and stems else []
        named = (f for f in files if (f.parent.name if f.stem == "__init__" else f.stem) in stems)
        texts = (text for text in map(_text_of, named) if "__all__" in text)
        return {word for text in texts for word in re.findall(r"\w+", text)}

    @functools.cached_property
    def _modules_with_listed_globals(self) -> set[Module | None]:
        """The files whose globals some code lists, as in `vars(datasets)`."""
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
    """The top folder of the project around `path`, or else the one above its top package."""
    marked = (f for f in path.parents if any(os.path.exists(f / name) for name in _ROOT_MARKERS))
    outside = (folder for folder in path.parents if not os.path.exists(folder / "__init__.py"))
    return next(itertools.chain(marked, outside), path.parent)


def _sources_under(root: Path) -> list[Path]:
    sources: list[Path] = []
    for folder, folders, files in os.walk(root):
        folders[:] = [name for name in folders if name[0] != "." and name != "site-packages"]
        sources += [Path(folder, name) for name in files if name.endswith((".py", ".ipynb"))]
        if len(sources) >= _MAX_FILES:
            break
    return sources[:_MAX_FILES]


def _text_of(path: Path) -> str:
    is_readable = os.path.isfile(path) and os.access(path, os.R_OK)
    return path.read_text("utf-8", "replace") if is_readable else ""
