"""Rows for Python's own files and archives.

An open file is a stack: text over a buffer over a decompressor over a descriptor. Each layer is
rebuilt over the one below it, which pickle then passes to these rows in its turn.
"""

import io
import operator
import os
import pickle
from collections.abc import Callable
from functools import partial
from typing import IO, Any

from ..._compat import is_instance
from ..._compat.cpython import compressed_source, newline_of
from ..parts import Call, Parts
from .row import Handle, by_constructor, require
from .same_file import checked_path
from .text_files import position_of

_TO_WRITE = "To write, open a file for each worker in worker_init_fn."


def _reopen_layer(file: Any) -> Parts:
    if file.closed:  # Left behind by a `with` block.
        return _closed_file, (isinstance(file, io.TextIOBase),)
    if file.writable():
        return _share_layer(file)
    require(file.seekable(), "it is a pipe or a terminal")
    if isinstance(file, io.FileIO):
        path = checked_path(file.name, file.fileno())
        return by_constructor(file, io.FileIO, (path,), then=_restorer(file, file.tell(), "name"))
    if isinstance(file, io.TextIOWrapper):
        args = file.buffer, file.encoding, file.errors, newline_of(file)
        then = _restorer(file, position_of(file), "mode")
        return by_constructor(file, io.TextIOWrapper, args, then=then)
    seek = operator.methodcaller("seek", file.tell())
    return by_constructor(file, io.BufferedReader, (file.raw,), then=seek)


def _share_layer(file: Any) -> Parts:
    """As after a fork, every process writes at one position, so that none overwrites another."""
    from .descriptors import Descriptor  # It imports multiprocessing, which the codemod can spare.

    file.flush()
    if isinstance(file, io.FileIO):
        args = Call(_duplicate, Descriptor.of_file(file.fileno()), file.mode), file.mode
        return by_constructor(file, io.FileIO, args, then=_restorer(file, None, "name"))
    # A worker never closes the file, so it must keep no line back.
    if isinstance(file, io.TextIOWrapper):
        text_args = file.buffer, file.encoding, file.errors, newline_of(file), True
        return by_constructor(file, io.TextIOWrapper, text_args, then=_restorer(file, None, "mode"))
    if isinstance(file, io.BufferedRandom):
        return by_constructor(file, io.BufferedRandom, (file.raw,))
    return by_constructor(file, io.BufferedWriter, (file.raw, 1))


def _duplicate(duplicate: object, mode: str) -> int:
    from .descriptors import file_descriptor

    return file_descriptor(duplicate, os.O_APPEND if "a" in mode else 0)


def _restorer(file: io.IOBase, position: int | None, attribute: str) -> Callable[[io.IOBase], None]:
    """A function that gives the reopened file this position, and the `attribute` of `file`."""
    kept = {attribute: getattr(file, attribute)} if hasattr(file, attribute) else {}
    return partial(_restore, position, kept)


def _restore(position: int | None, attributes: dict[str, object], file: io.IOBase) -> None:
    if position is not None:
        file.seek(position)
    for name, value in attributes.items():
        setattr(file, name, value)


def _closed_file(is_text: bool) -> object:
    with open(os.devnull, "r" if is_text else "rb") as file:
        return file


def _reopen_compressed(file: Any) -> Parts:
    if file.closed:
        return _closed_file, (False,)
    require(not file.writable(), "it is open for writing")
    base = next(cls for cls in type(file).__mro__ if cls.__module__ in ("bz2", "gzip", "lzma"))
    is_gzip = is_instance(file, "gzip", "GzipFile")
    source = compressed_source(file)
    require(source.seekable(), "it is a pipe or a terminal")
    options = {"fileobj" if is_gzip else "filename": source, "mode": "rb"}
    then = partial(_decompress_to, source, file.tell(), file.peek(1)[:1024])
    return by_constructor(file, base, (), options, then)


def _decompress_to(source: IO[bytes], position: int, upcoming: bytes, file: Any) -> None:
    """Seek the reopened file to `position`, and check that `upcoming` is what it reads next."""
    source.seek(0)
    file.seek(position)
    ahead = file.peek(1)[: len(upcoming)]
    is_same = upcoming.startswith(ahead) and bool(ahead) == bool(upcoming)
    require(is_same, "a compressed stream does not begin where its file does")


def _reopen_archive(archive: Any) -> Parts:
    """An archive pickles as any Python object does, and only the file inside it is reopened."""
    require(archive.mode == "r", "it is open for writing")
    return archive.__reduce_ex__(pickle.DEFAULT_PROTOCOL)


ROWS = [
    Handle(
        "open-file",
        ("io:FileIO", "io:BufferedReader", "io:BufferedWriter", "io:BufferedRandom",
         "io:TextIOWrapper", f"{io.FileIO.__module__}:*"),
        f"Store its recipe, as in PerProcess(open, path). {_TO_WRITE}",
        _reopen_layer,
        {"open": "path"},
    ),
    Handle(
        "open-file",
        ("gzip:GzipFile", "bz2:BZ2File", "lzma:LZMAFile"),
        f"Store its recipe, as in PerProcess(gzip.open, path). {_TO_WRITE}",
        _reopen_compressed,
        {"gzip.open": "path", "gzip.GzipFile": "path", "bz2.open": "path", "lzma.open": "path"},
    ),
    Handle(
        "open-file",
        ("zipfile:ZipFile", "tarfile:TarFile"),
        "Store PerProcess(zipfile.ZipFile, path) or PerProcess(tarfile.open, path).",
        _reopen_archive,
        {"zipfile.ZipFile": "path", "tarfile.open": "path"},
    ),
    Handle(
        "open-file",
        ("zipfile:ZipExtFile",),
        "Keep the archive instead, and open the member in __getitem__.",
    ),
    Handle(
        "open-file",
        ("mmap:mmap",),
        "Store PerProcess(function_that_maps_it, path), or use np.memmap, which `run` reopens.",
    ),
]  # fmt: skip
