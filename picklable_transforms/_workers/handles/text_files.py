"""The position of a text file, which Python does not tell once the file has been iterated."""

import codecs
import io
from typing import Any

from ..._compat.cpython import newline_of

_CHUNK = 1 << 16


def position_of(file: Any) -> int:
    """What `file.tell()` would return, even after `next(file)`. The file keeps its place."""
    try:
        return file.tell()
    except OSError:
        pass
    bytes_taken = file.buffer.tell()
    unread = _drain(file)
    read = _count_characters(file, bytes_taken) - unread
    file.flush()  # This ends the iteration, so that tell() works again.
    file.seek(0)
    while read > 0 and (chunk := file.read(min(read, _CHUNK))):
        read -= len(chunk)
    return file.tell()


def _drain(file: Any) -> int:
    """Read the characters that are already decoded, and count them."""

    def no_more(size: int) -> bytes:
        raise EOFError

    count = 0
    file.buffer.read1 = file.buffer.read = no_more
    try:
        while file.read(1):
            count += 1
    except EOFError:
        pass
    finally:
        del file.buffer.read1, file.buffer.read
    return count


def _count_characters(file: Any, size: int) -> int:
    """How many characters the first `size` bytes of the file decode to."""
    decoder: Any = codecs.getincrementaldecoder(file.encoding)(file.errors or "strict")
    if not (newline := newline_of(file)):
        decoder = io.IncrementalNewlineDecoder(decoder, translate=newline is None)
    file.buffer.seek(0)
    count = 0
    while chunk := file.buffer.read(min(size, _CHUNK)):
        count += len(decoder.decode(chunk))
        size -= len(chunk)
    return count
