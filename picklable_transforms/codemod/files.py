"""Finding, reading and safely replacing source files."""

import fnmatch
import io
import os
import shutil
import tempfile
import tokenize
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

MAX_BYTES = 5_000_000

_SKIPPED_FOLDERS = {
    ".git",
    ".hg",
    ".svn",
    ".tox",
    ".nox",
    ".venv",
    "venv",
    "__pycache__",
    "site-packages",
    "node_modules",
    ".ipynb_checkpoints",
}
_ENVIRONMENT_MARKERS = ("pyvenv.cfg", "conda-meta")


def python_files(
    paths: Sequence[str], excludes: Sequence[str], on_error: Callable[[OSError], None]
) -> Iterator[Path]:
    """Each file once, however many links or arguments lead to it."""
    seen = set()
    for root in map(Path, paths):
        for file in _walk(root, excludes, on_error) if os.path.isdir(root) else [root]:
            if not _is_excluded(file, excludes) and (real := os.path.realpath(file)) not in seen:
                seen.add(real)
                yield file


def read(path: Path) -> tuple[str, str]:
    """The text with its own line endings, and its encoding."""
    if path.suffix == ".ipynb":
        raise ValueError("notebooks are not rewritten; use worker_context() in them")
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"larger than the limit of {MAX_BYTES // 10**6} MB")
    if not path.is_file():
        raise ValueError("not a regular file")
    data = path.read_bytes()
    encoding, _ = tokenize.detect_encoding(io.BytesIO(data).readline)
    return data.decode(encoding), encoding


def replace(path: Path, data: bytes) -> None:
    """All or nothing, through any symbolic link, and with the same permissions."""
    target = path.resolve()
    if not os.access(target, os.W_OK):
        raise PermissionError("the file is read-only")
    handle, draft = tempfile.mkstemp(".tmp", dir=target.parent)
    try:
        with open(handle, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(handle)
        shutil.copymode(target, draft)
        os.replace(draft, target)
    finally:
        Path(draft).unlink(missing_ok=True)


def _walk(
    root: Path, excludes: Sequence[str], on_error: Callable[[OSError], None]
) -> Iterator[Path]:
    for folder, folders, files in os.walk(root, onerror=on_error):
        folders[:] = sorted(
            name for name in folders if not _is_skipped(Path(folder, name), excludes)
        )
        yield from (
            Path(folder, name) for name in sorted(files) if name.lower().endswith((".py", ".pyw"))
        )


def _is_skipped(folder: Path, excludes: Sequence[str]) -> bool:
    is_environment = any(os.path.exists(folder / marker) for marker in _ENVIRONMENT_MARKERS)
    return is_environment or folder.name in _SKIPPED_FOLDERS or _is_excluded(folder, excludes)


def _is_excluded(path: Path, excludes: Sequence[str]) -> bool:
    """A pattern may match any run of the parts of the path."""
    globs = (f"*/{Path(pattern).as_posix().strip('/')}/*" for pattern in excludes)
    return any(fnmatch.fnmatch(f"/{path.as_posix()}/", glob) for glob in globs)
