"""Finding the files that a run reads."""

import fnmatch
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from .gitignore import Ignores
from .settings import Settings

_SUFFIXES = (".py", ".pyw", ".ipynb")
_SKIPPED_FOLDERS = {
    *(".git", ".hg", ".svn", ".tox", ".nox", ".venv", "venv"),
    *("__pycache__", "site-packages", "node_modules", ".ipynb_checkpoints"),
}
_ENVIRONMENT_MARKERS = ("pyvenv.cfg", "conda-meta")


class Search:
    def __init__(self, settings: Settings, excludes: Sequence[str]) -> None:
        """`excludes` match paths as given, and `settings.exclude` paths below its folder."""
        self._settings, self._excludes = settings, excludes
        self.errors: list[OSError] = []
        self.ignored: set[Path] = set()  # The code that .gitignore has kept out.

    def files(self, paths: Sequence[str]) -> list[Path]:
        """The source files at `paths`, each once, however many links or arguments lead to it."""
        found: dict[str, Path] = {}
        for root in map(Path, paths):
            for file in self._files_at(root):
                if not self._is_excluded(file):
                    found.setdefault(os.path.realpath(file), file)
        return list(found.values())

    def _files_at(self, root: Path) -> Iterator[Path]:
        if not os.path.isdir(root):
            yield root
            return
        respects_git = self._settings.respect_gitignore
        pending = [(root, Ignores.above(_absolute(root)) if respects_git else Ignores())]
        while pending:
            folder, ignores = pending.pop()
            try:
                ignores = ignores.reading(_absolute(folder)) if respects_git else ignores
                files, folders = self._entries(folder)
            except OSError as error:
                self.errors.append(error)
                continue
            yield from (file for file in files if not self._is_ignored(file, ignores, False))
            kept = (each for each in folders if not self._is_ignored(each, ignores, True))
            pending += reversed([(each, ignores) for each in kept])

    def _entries(self, folder: Path) -> tuple[list[Path], list[Path]]:
        files, folders = [], []
        for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
            if entry.is_dir(follow_symlinks=False):
                if not self._is_skipped(folder / entry.name):
                    folders.append(folder / entry.name)
            elif _is_source(entry.name) and not os.path.isdir(entry):
                files.append(folder / entry.name)
        return files, folders

    def _is_ignored(self, path: Path, ignores: Ignores, is_folder: bool) -> bool:
        if not ignores.covers(_absolute(path), is_folder):
            return False
        # Tell the user of skipped code: many projects ignore `data/`, yet keep datasets there.
        if not is_folder or any(map(_is_source, next(os.walk(path), ("", [], []))[2])):
            self.ignored.add(path)
        return True

    def _is_skipped(self, folder: Path) -> bool:
        is_environment = any(os.path.exists(folder / marker) for marker in _ENVIRONMENT_MARKERS)
        return is_environment or folder.name in _SKIPPED_FOLDERS or self._is_excluded(folder)

    def _is_excluded(self, path: Path) -> bool:
        top, patterns = self._settings.folder, self._settings.exclude
        is_inside = bool(patterns) and _absolute(path).is_relative_to(top)
        if is_inside and _matches(_absolute(path).relative_to(top), patterns):
            return True
        return _matches(path, self._excludes)


def _matches(path: Path, patterns: Sequence[str]) -> bool:
    """Whether a pattern matches any consecutive parts of `path`."""
    globs = (f"*/{Path(pattern).as_posix().strip('/')}/*" for pattern in patterns)
    return any(fnmatch.fnmatch(f"/{path.as_posix()}/", glob) for glob in globs)


def _is_source(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES)


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))
