"""A Jupyter notebook as one Python text, with the way back to its cells and its JSON."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from .magics import as_python
from .script import Script
from .source import Edit, Source

_GAP = re.compile(r"[\s,:]*")
_CHARACTER = re.compile(r'\\ud[89ab]..\\u....|\\u....|\\.|[^"]', re.IGNORECASE)


class CellLine(NamedTuple):
    cell: int  # From 1, counting Markdown and raw cells too.
    line: int
    offset: int  # Where the line starts in the source of its cell.
    text: str  # As written, magics and all.


class Notebook:
    def __init__(self, data: bytes) -> None:
        self.data, self._json = data, Script(data, "utf-8")
        self.lines: list[CellLine] = []
        self.errors: list[str] = []
        code = []
        for number, cell in _code_cells(self._json.text):
            lines, offset = Source(cell).lines, 0
            try:
                python = Source(as_python(cell)).lines
            except SyntaxError as error:
                self.errors.append(
                    f"cell {number} does not parse: {error.msg} (line {error.lineno})"
                )
                continue
            for index, (written, plain) in enumerate(zip(lines, python, strict=False), 1):
                self.lines.append(CellLine(number, index, offset, written))
                code.append(plain.rstrip("\r\n") + "\n")
                offset += len(written)
        self.text = "".join(code)

    def edited(self, edits: Iterable[Edit]) -> "Notebook":
        """A copy with `edits` made. Each edit must insert whole lines above a line."""
        source = Source(self.text)
        insertions = (
            self._insertion(self.lines[source.line_at(e.start) - 1], e.text) for e in edits
        )
        return Notebook(self._json.edited(insertions).data)

    def _insertion(self, place: CellLine, code: str) -> Edit:
        """The edit of the notebook's JSON that puts `code` above the line at `place`."""
        text = self._json.text
        cells = _members(text, _member(text, text.index("{"), "cells"))
        source = _member(text, [*cells][place.cell - 1], "source")
        strings = _members(text, source) if text[source] == "[" else iter([source])
        indent = place.text.removesuffix(place.text.lstrip(" \t"))
        lines = [indent + line if line.strip() else line for line in code.splitlines(True)]
        remaining = place.offset
        for start in strings:
            if remaining < (length := len(_decode(text, start)[0])):
                break
            remaining -= length
        if start != source and not remaining:  # As Jupyter saves it: one string for each line.
            gap = text[len(text[:start].rstrip()) : start]
            return Edit(start, start, "".join(f"{json.dumps(line)},{gap}" for line in lines))
        characters = _CHARACTER.finditer(text, start + 1)
        at = next(
            character.start() for index, character in enumerate(characters) if index == remaining
        )
        return Edit(at, at, json.dumps("".join(lines))[1:-1])


def _code_cells(text: str) -> list[tuple[int, str]]:
    try:
        notebook = json.loads(text)
        metadata = notebook.get("metadata", {})
        language = metadata.get("kernelspec", {}).get("language")
        language = language or metadata.get("language_info", {}).get("name", "python")
        return [
            (number, "".join(cell["source"]))
            for number, cell in enumerate(notebook["cells"], 1)
            if cell["cell_type"] == "code" and "python" in language.lower()
        ]
    except json.JSONDecodeError as error:
        raise ValueError(f"not a notebook, as its JSON is broken: {error}") from None
    except (AttributeError, KeyError, TypeError):
        raise ValueError("not a notebook of format 4; open it in Jupyter and save it") from None


def _decode(text: str, start: int) -> tuple[Any, int]:
    return json.JSONDecoder().raw_decode(text, start)


def _members(text: str, start: int) -> Iterator[int]:
    """Where each item of the JSON list at `start` begins, or each key and value of the object."""
    end = start + 1
    while (gap := _GAP.match(text, end)) and text[gap.end()] not in "]}":
        yield gap.end()
        end = _decode(text, gap.end())[1]


def _member(text: str, start: int, key: str) -> int:
    """Where the value for `key` begins, in the JSON object at `start`."""
    starts = _members(text, start)
    return {_decode(text, name)[0]: value for name, value in zip(starts, starts, strict=True)}[key]
