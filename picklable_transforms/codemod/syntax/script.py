"""A file's bytes and its text, edited so that no byte outside an edit changes."""

import codecs
import io
import tokenize
from collections.abc import Iterable

from .source import Edit


class Script:
    def __init__(self, data: bytes, encoding: str | None = None) -> None:
        """`encoding` defaults to the one that Python would read the file in."""
        encoding = encoding or tokenize.detect_encoding(io.BytesIO(data).readline)[0]
        self.data, self._encoding = data, encoding.removesuffix("-sig")
        self._start = len(codecs.BOM_UTF8) * data.startswith(codecs.BOM_UTF8)
        self.text = data[self._start :].decode(self._encoding)

    def edited(self, edits: Iterable[Edit]) -> "Script":
        """A copy with `edits` made, and all other bytes as they were.

        Encoding the whole text anew could change them: cp932 spells some letters in two ways.
        """
        decoder = codecs.getincrementaldecoder(self._encoding)()
        characters, offset = 0, self._start

        def advance_to(character: int) -> int:
            nonlocal characters, offset
            while (missing := character - characters) > 0:  # A character is at least one byte.
                characters += len(decoder.decode(self.data[offset : offset + missing]))
                offset += missing
            return offset

        parts, kept_from = [], 0
        for edit in sorted(edits, key=lambda edit: edit[:2]):
            parts += [
                self.data[kept_from : advance_to(edit.start)],
                edit.text.encode(self._encoding),
            ]
            kept_from = advance_to(edit.end)
        return Script(b"".join([*parts, self.data[kept_from:]]), self._encoding)
