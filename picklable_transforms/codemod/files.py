"""Reading a source file, and safely replacing it."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

from .syntax.notebook import Notebook
from .syntax.script import Script

MAX_BYTES = 5_000_000


def read(path: Path) -> Script | Notebook:
    size, is_notebook = path.stat().st_size, path.suffix.lower() == ".ipynb"
    if size > MAX_BYTES and not is_notebook:  # A notebook is mostly pictures.
        raise ValueError(f"larger than the limit of {MAX_BYTES // 10**6} MB")
    if not path.is_file():
        raise ValueError("not a regular file")
    return Notebook(path.read_bytes()) if is_notebook else Script(path.read_bytes())


def replace(path: Path, old: bytes, new: bytes) -> None:
    """All or nothing, through any symbolic link, and with the same owner and permissions."""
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
    """False if we may not, as for a colleague's file in a shared folder."""
    if sys.platform != "win32":
        status = target.stat()
        try:
            os.chown(draft, status.st_uid, status.st_gid)
        except OSError:
            return False
    return True
