"""Keeping a trial's workers from changing the user's files.

A worker writes to a private copy of any file that was there before. It makes new files for real,
since compiled code may read them, and the trial removes them. If it is about to delete a file, or
to change one in a way that cannot be diverted, it is halted.

A spawned worker needs this before it imports the script, so it imports only the standard library.
"""

import builtins
import contextlib
import hashlib
import io
import os
import pickle
import re
import shutil
import sys
import threading
import time
import traceback
from pathlib import Path
from typing import Any, Literal, NamedTuple, NoReturn

from ..._workers.installation.patches import Patches
from .writers import MOST_BYTES_TO_COPY, is_too_large, writer_targets

_WRITING = os.O_WRONLY | os.O_RDWR
_BINARY = getattr(os, "O_BINARY", 0)
# Processes are meant to meet at a lock, and to share caches.
_SHARED_NAME = re.compile(r"(?i)[\\/]__pycache__|(^|[\W_])lock(file)?$")


class Change(NamedTuple):
    """What a worker has done to a path, or was about to do."""

    action: Literal["made", "overwrote", "delete", "other"]
    path: str  # For "other", what it would do.
    is_by_import: bool = False  # Whether top-level code did it, as the worker imported the script.
    line: tuple[str, int] | None = None  # In the user's code.
    copy: str = ""  # Where an overwritten file's new contents are.


def changes_in(folder: str) -> list[Change]:
    """What the workers have noted in a trial's folder, in the order of their paths."""
    notes = (pickle.loads(note.read_bytes()) for note in Path(folder).glob("*.change"))
    return sorted(notes, key=lambda change: change.path)


def written_files(folder: str) -> dict[str, bytes]:
    """The start of each file that the workers have made or overwritten, once they had imported."""
    contents = {}
    for change in changes_in(folder):
        if change.action in ("made", "overwrote") and not change.is_by_import:
            with contextlib.suppress(OSError), open(change.copy or change.path, "rb") as file:
                contents[change.path] = file.read(MOST_BYTES_TO_COPY)
    return contents


def remove_new_files(folder: str) -> None:
    """A folder stays if it has files that were not noted, since another process may own them."""
    for change in reversed(changes_in(folder)):
        is_folder = os.path.isdir(change.path) and not os.path.islink(change.path)
        with contextlib.suppress(OSError):
            if change.action == "made":
                (os.rmdir if is_folder else os.unlink)(change.path)


class Shield:
    """Making one protects the user's files for the rest of this process's life."""

    current: "Shield | None" = None

    def __init__(self, folder: str, is_importing: bool) -> None:
        Shield.current, self.is_importing = self, is_importing
        self._folder, self._began = folder, time.time()
        self._copies: dict[str, str] = {}
        self._thread = threading.local()
        self._open, self._os_open, self._replace = io.open, os.open, os.replace
        cache = os.environ.get("XDG_CACHE_HOME", "~/.cache")
        libraries = (
            entry for entry in sys.path if entry.endswith(("site-packages", "dist-packages"))
        )
        shared = folder, "/dev", "/proc", "/sys", os.path.expanduser(cache), *libraries
        self._shared = tuple(os.path.join(os.path.realpath(root), "") for root in shared)
        vars(builtins)["open"] = vars(io)["open"] = self.open
        vars(os).update(open=self.open_descriptor, replace=self.replace, rename=self.replace)
        Patches(writer_targets(self.path_for_library)).switch(is_on=True)
        sys.addaudithook(self._audit)

    def open(self, file: Any, *args: Any, **options: Any) -> Any:
        if isinstance(file, int) or options.get("opener") or len(args) > 6:
            return self._open(file, *args, **options)
        self._thread.will_divert = True
        try:
            opener: Any = {"opener": self._open_for_file_object}
            return self._open(file, *args, **options | opener)
        finally:
            self._thread.will_divert = False

    def _open_for_file_object(self, path: Any, flags: int) -> int:
        self._thread.will_divert = False
        return self.open_descriptor(path, flags, 0o666)

    def open_descriptor(self, path: Any, flags: int, mode: int = 0o777, **options: Any) -> int:
        if options.get("dir_fd") is None and (flags & _WRITING or self._copies):
            path = self._diverted(path, flags)
        self._thread.will_divert = True
        try:
            return self._os_open(path, flags, mode, **options)
        finally:
            self._thread.will_divert = False

    def replace(self, src: Any, dst: Any, **options: Any) -> None:
        if options or not os.path.isfile(src) or not self.is_users(dst):
            return self._replace(src, dst, **options)
        shutil.copyfile(src, self._diverted(dst, os.O_WRONLY | os.O_TRUNC))
        os.unlink(src)

    def path_for_library(self, path: Any, flags: int) -> Any:
        """A store that is too large to copy is most likely only read, and is opened as it is."""
        if not isinstance(path, str | os.PathLike) or str(path).startswith((":memory:", "file:")):
            return path
        is_as_it_is = not path or (is_too_large(path) and not flags & os.O_TRUNC)
        return path if is_as_it_is else self._diverted(path, flags)

    def is_users(self, path: Any) -> bool:
        """Whether something is at `path` that no worker of this trial has made."""
        real = os.path.realpath(os.fsdecode(path))
        if not os.path.exists(real) or self._is_shared(real):
            return False
        lineage = real, *map(str, Path(real).parents)
        return not any(os.path.exists(self._note_of("made", ancestor)) for ancestor in lineage)

    def _is_shared(self, real: str) -> bool:
        return os.path.join(real, "").startswith(self._shared) or bool(_SHARED_NAME.search(real))

    def _diverted(self, path: Any, flags: int) -> Any:
        """The path to open in place of `path`."""
        real = os.path.realpath(os.fsdecode(path))
        if real in self._copies or not flags & _WRITING:
            return self._copies.get(real, path)
        if flags & os.O_CREAT:
            self._note_if_new(real)
        if flags & os.O_EXCL or not os.path.isfile(real) or not self.is_users(real):
            return path
        copy = os.path.join(self._folder, f"{os.getpid()}-{_digest(real)}{Path(real).suffix}")
        if flags & os.O_TRUNC:
            self._note("overwrote", real, copy)
            Path(copy).touch()
        elif not is_too_large(real):
            shutil.copyfile(real, copy)
            if os.path.exists(f"{real}-wal"):  # SQLite's latest changes.
                shutil.copyfile(f"{real}-wal", f"{copy}-wal")
        elif flags & os.O_APPEND and not flags & os.O_RDWR:
            return os.devnull
        else:
            self.halt(f"change {os.fsdecode(path)}")
        self._copies[real] = copy
        return copy

    def divert_descriptor(self, number: int, path: str, flags: int) -> None:
        """Make a descriptor that is already open lead to a private copy, if it can write."""
        if not flags & _WRITING or not self.is_users(path):
            return
        if not flags & os.O_RDWR:
            own = self._os_open(os.devnull, os.O_WRONLY)
        elif not is_too_large(path):
            own = self.open_descriptor(path, flags & (os.O_RDWR | os.O_APPEND) | _BINARY)
            os.lseek(own, os.lseek(number, 0, os.SEEK_CUR), os.SEEK_SET)
        else:  # Most likely that of a memory map, which is private by now.
            return
        os.dup2(own, number)
        os.close(own)

    def _audit(self, event: str, args: tuple[Any, ...]) -> None:
        if event == "open":
            path, _, flags = args
            is_diverted = getattr(self._thread, "will_divert", False)
            if flags & _WRITING and not is_diverted and not isinstance(path, int):
                self._before_writing(path)
        elif event == "os.truncate" and not isinstance(args[0], int):
            self._before_writing(args[0])
        elif event == "os.mkdir" and _is_by_path(args[2]):
            self._note_if_new(args[0])
        elif event in ("os.link", "os.symlink") and _is_by_path(args[-1]):
            self._note_if_new(args[1])
        elif event in ("shutil.rmtree", "os.remove", "os.rmdir") and _is_by_path(*args[1:]):
            self._before_deleting(args[0])
        elif event == "os.rename" and _is_by_path(*args[2:]):
            self._before_deleting(args[0])
            self._before_writing(args[1])

    def _before_writing(self, path: Any) -> None:
        if os.path.isfile(path) and self.is_users(path):
            self.halt(f"change {os.fsdecode(path)}")
        self._note_if_new(path)

    def _before_deleting(self, path: Any) -> None:
        if not self.is_users(path):
            return
        # Compiled code makes its temporary files unseen.
        is_temporary = os.path.isfile(path) and os.path.getmtime(path) > self._began
        if self.is_importing or not is_temporary:
            self.halt(os.path.abspath(os.fsdecode(path)), "delete")

    def _note_if_new(self, path: Any) -> None:
        real = os.path.realpath(os.fsdecode(path))
        is_there = os.path.lexists(path) or os.path.lexists(real)  # These differ for "" or "file/".
        if not is_there and not self._is_shared(real):
            self._note("made", real)

    def halt(self, what: str, action: str = "other") -> NoReturn:
        self._note(action, what)
        os._exit(1)  # An error could be caught.

    def _note(self, action: Any, path: str, copy: str = "") -> None:
        line = None if action == "made" else _users_line()
        note, change = self._note_of(action, path), Change(action, path, self.is_importing, line)
        draft = Path(f"{note}-{os.getpid()}-{threading.get_ident()}")
        draft.write_bytes(pickle.dumps(change._replace(copy=copy)))
        with contextlib.suppress(PermissionError):  # On Windows, as another worker does the same.
            self._replace(draft, note)

    def _note_of(self, action: str, path: str) -> str:
        return os.path.join(self._folder, f"{action}-{_digest(path)}.change")


def _digest(path: str) -> str:
    return hashlib.sha256(os.fsencode(os.path.normcase(path))).hexdigest()[:24]


def _is_by_path(*folders: int | None) -> bool:
    """Whether a call was given no `dir_fd`. Only `rmtree` uses one, and it has its own event."""
    return all(folder in (None, -1) for folder in folders)


def _users_line() -> tuple[str, int] | None:
    from ..._workers.program.modules import is_library

    for frame, line in traceback.walk_stack(sys._getframe()):
        if not is_library(frame.f_globals.get("__name__")):
            return frame.f_code.co_filename, line
    return None
