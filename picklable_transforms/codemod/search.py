"""Finding the files that a run reads."""

import fnmatch
import functools
import itertools
import os
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from .settings import Settings

_SUFFIXES = (".py", ".pyw", ".ipynb")
_SKIPPED_FOLDERS = {
    *(".git", ".hg", ".svn", ".tox", ".nox", ".venv", "venv"),
    *("__pycache__", "site-packages", "node_modules", ".ipynb_checkpoints"),
}
_ENVIRONMENT_MARKERS = ("pyvenv.cfg", "conda-meta")
_ROOT_MARKERS = ("pyproject.toml", "setup.py", "requirements.txt")


class Search:
    def __init__(self, settings: Settings, excludes: Sequence[str]) -> None:
        """`excludes` match paths as given, and `settings.exclude` paths below its folder."""
        self._settings, self._excludes = settings, excludes
        self._real_folder = functools.cache(lambda folder: Path(os.path.realpath(folder)))
        self.errors: list[OSError] = []
        self.ignored: set[Path] = set()  # The code that .gitignore has kept out.

    def files(self, paths: Sequence[str]) -> list[Path]:
        """The source files at `paths`, each once, however many links or arguments lead to it."""
        found: dict[Path, Path] = {}
        for root in map(Path, paths):
            for file in self._files_at(root):
                if not self._is_excluded(file):
                    found.setdefault(self._real(file), file)
        return list(found.values())

    def around(self, paths: Sequence[str], named: Sequence[Path]) -> list[Path]:
        """The source files of the projects that `paths` are in, other than those `named`."""
        roots = sorted({str(project_root(_absolute(Path(path)))) for path in paths})
        known = set(map(self._real, named))
        found = Search(self._settings, self._excludes).files(roots)
        return [path for path in found if self._real(path) not in known]

    def _real(self, file: Path) -> Path:
        return (
            Path(os.path.realpath(file))
            if os.path.islink(file)
            else self._real_folder(file.parent) / file.name
        )

    def _files_at(self, root: Path) -> Iterator[Path]:
        if not os.path.isdir(root):
            yield root
            return
        ignored = _ignored_under(root) - {root} if self._settings.respect_gitignore else set()
        # Tell the user of skipped code: many projects ignore `data/`, yet keep datasets there.
        self.ignored |= {
            entry for entry in ignored if not self._is_skipped(entry) and _has_source(entry)
        }
        pending = [root]
        while pending:
            try:
                files, folders = self._entries(pending.pop())
            except OSError as error:
                self.errors.append(error)
                continue
            yield from (file for file in files if file not in ignored)
            pending += reversed([folder for folder in folders if folder not in ignored])

    def _entries(self, folder: Path) -> tuple[list[Path], list[Path]]:
        files, folders = [], []
        for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
            if entry.is_dir(follow_symlinks=False):
                if not self._is_skipped(folder / entry.name):
                    folders.append(folder / entry.name)
            elif _is_source(entry.name) and not os.path.isdir(entry):
                files.append(folder / entry.name)
        return files, folders

    def _is_skipped(self, folder: Path) -> bool:
        is_environment = any(os.path.exists(folder / marker) for marker in _ENVIRONMENT_MARKERS)
        return is_environment or folder.name in _SKIPPED_FOLDERS or self._is_excluded(folder)

    def _is_excluded(self, path: Path) -> bool:
        top, patterns = self._settings.folder, self._settings.exclude
        is_inside = bool(patterns) and _absolute(path).is_relative_to(top)
        if is_inside and _matches(_absolute(path).relative_to(top), patterns):
            return True
        return _matches(path, self._excludes)


def project_root(path: Path) -> Path:
    """The repository around `path`, or else the nearest folder that looks like a project."""
    folder = path if path.is_dir() else path.parent
    chain = list(itertools.takewhile(_may_be_project, (folder, *folder.parents)))
    repositories = (folder for folder in chain if os.path.exists(folder / ".git"))
    marked = (f for f in chain if any(os.path.exists(f / name) for name in _ROOT_MARKERS))
    current = (folder for folder in chain if folder == Path.cwd())
    outside_packages = (
        folder for folder in chain if folder == path or not os.path.exists(folder / "__init__.py")
    )
    found = itertools.chain(repositories, marked, current, outside_packages, chain[-1:])
    return next(found, folder)


def _may_be_project(folder: Path) -> bool:
    return folder.name not in ("", *_SKIPPED_FOLDERS) and str(folder) != os.path.expanduser("~")


def _ignored_under(folder: Path) -> set[Path]:
    """What git ignores there: nothing, outside a repository or without git."""
    # A repository's own settings could name a monitor, which git would run.
    command = "git -c core.fsmonitor=false ls-files -z --others --ignored --exclude-standard"
    try:
        listed = subprocess.run([*command.split(), "--directory"], cwd=folder, capture_output=True)
    except OSError:
        return set()
    return {folder / os.fsdecode(name) for name in listed.stdout.split(b"\0")}


def _has_source(path: Path) -> bool:
    return any(map(_is_source, next(os.walk(path), ("", [], [path.name]))[2]))


def _matches(path: Path, patterns: Sequence[str]) -> bool:
    """Whether a pattern matches any consecutive parts of `path`."""
    globs = (f"*/{Path(pattern).as_posix().strip('/')}/*" for pattern in patterns)
    return any(fnmatch.fnmatch(f"/{path.as_posix()}/", glob) for glob in globs)


def _is_source(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES)


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))
