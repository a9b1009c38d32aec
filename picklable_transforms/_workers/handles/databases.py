"""Rows for LMDB and SQLite."""

from __future__ import annotations

import gc
import os
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from ..._compat.libraries import LMDB_DATABASE
from ..parts import Parts
from .row import Handle, require
from .same_file import checked_path, forget_open_files, is_open

if TYPE_CHECKING:
    import lmdb

_LMDB_FLAGS = ("subdir", "readonly", "readahead", "lock")
_LMDB_ARGUMENTS = "path, readonly=True, lock=False"
_LMDB_ADVICE = (
    f"Store PerProcess(lmdb.open, {_LMDB_ARGUMENTS}), and begin transactions in __getitem__."
)


def _data_file(env: lmdb.Environment) -> str:
    return os.path.join(env.path(), "data.mdb") if env.flags()["subdir"] else env.path()


def _reopen_lmdb(env: lmdb.Environment) -> Parts:
    flags: Mapping[str, object] = env.flags()
    require(flags["readonly"], "it is open for writing")
    options = {name: flags[name] for name in _LMDB_FLAGS}
    # An environment does not tell its max_dbs, and spare slots are cheap.
    options |= {"max_readers": env.max_readers(), "max_dbs": 128}
    return _open_lmdb, (checked_path(_data_file(env)), os.path.realpath(env.path()), options)


def _open_lmdb(data_file: str, path: str, options: dict[str, Any]) -> lmdb.Environment:
    import lmdb

    forget_open_files()
    # The script's import may have opened it, and LMDB refuses a second opening.
    if is_open(data_file):
        for env in _live_objects(lmdb.Environment):
            try:
                if os.path.samefile(_data_file(env), data_file):
                    return env
            except (lmdb.Error, OSError):  # It is closed, or its file is gone.
                continue
    return lmdb.open(path, **options)


def _live_objects(cls: type) -> Iterator[Any]:
    """The live instances of `cls`, found through the objects that hold them.

    `gc.get_objects` lists neither an LMDB environment, nor a dict or tuple that holds only
    untracked objects.
    """
    holders = gc.get_objects()
    while holders:
        held = gc.get_referents(*holders)
        yield from (obj for obj in held if type(obj) is cls)
        holders = [obj for obj in held if type(obj) in (dict, tuple) and not gc.is_tracked(obj)]


ROWS = [
    Handle(
        "lmdb",
        ("lmdb:Environment",),
        _LMDB_ADVICE,
        _reopen_lmdb,
        {"lmdb.open": _LMDB_ARGUMENTS, "lmdb.Environment": _LMDB_ARGUMENTS},
        part_getters=("begin", "cursor"),
        opens_once=True,
        read_only_keyword="readonly",
    ),
    # These cannot be reopened, since none reveals its environment, or its name in it.
    Handle("lmdb", ("lmdb:Transaction", "lmdb:Cursor", LMDB_DATABASE, "lmdb:*"), _LMDB_ADVICE),
    Handle(
        "sqlite",
        ("sqlite3:Connection", "sqlite3:*"),
        "Store PerProcess(sqlite3.connect, path), and make cursors in __getitem__.",
        openers={"sqlite3.connect": "path"},
        part_getters=("cursor",),
    ),
]
