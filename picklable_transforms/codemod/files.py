"""Reading a source file, and safely replacing it."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

from .syntax.notebook import Notebook
from .syntax.script import Script

MAX_BYTES = 5_000_000
READ_ERRORS = OSError, SyntaxError, ValueError, LookupError, RecursionError, MemoryError


def read(path: Path) -> Script | Notebook:
    size, is_notebook = path.stat().st_size, path.suffix.lower() == ".ipynb"
    if size > MAX_BYTES and not is_notebook:  # A notebook's size is mostly its pictures.
        raise ValueError(f"larger than the limit of {MAX_BYTES // 10**6} MB")
    if not path.is_file():
        raise ValueError("not a regular file")
    return decode(path, path.read_bytes())


def decode(path: Path, data: bytes) -> Script | Notebook:
    return Notebook(data) if path.suffix.lower() == ".ipynb" else Script(data)


def replace(path: Path, old: bytes, new: bytes) -> None:
    """Write `new` to a file that still holds `old`, keeping symbolic links, owner and mode.

    The write is atomic, unless only writing in place can keep the owner.
    """
    target = path.resolve()
    if not os.access(target, os.W_OK):
        raise PermissionError("the file is read-only")
    if target.read_bytes() != old:
        raise OSError("it was changed during the run")
    handle, draft = tempfile.mkstemp(".tmp", dir=target.parent)
    try:
        with open(handle, "wb") as file:
            file.write(new)
            file.flush()
            os.fsync(handle)
        if _copy_owner(target, draft):
            shutil.copymode(target, draft)
            os.replace(draft, target)
        else:
            target.write_bytes(new)
    finally:
        Path(draft).unlink(missing_ok=True)


def _copy_owner(target: Path, draft: str) -> bool:
    """Give `draft` the owner of `target`. False if that is refused, as for a colleague's file."""
    if sys.platform != "win32":
        status = target.stat()
        try:
            os.chown(draft, status.st_uid, status.st_gid)
        except OSError:
            return False
    return True
