"""Source text, addressed by the positions in its syntax tree."""

import ast
import bisect
import itertools
import re
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from .nodes import end_position, position

_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")  # Not splitlines, which also splits at \f.
_CODES = r"noqa(?::[ \t]*(\w+(?:[, \t]+\w+)*))?"
_NOQA = re.compile(rf"#\s*{_CODES}", re.IGNORECASE)
_FILE_NOQA = re.compile(
    rf"#\s*(?:ruff|flake8|picklable[-_]transforms)\s*:\s*{_CODES}", re.IGNORECASE
)
_LICENCE = re.compile(r"copyright|licen[cs]e|author", re.IGNORECASE)
_HEADER = re.compile(r"#!|\s*#.*coding[:=]")


class Edit(NamedTuple):
    start: int
    end: int
    text: str


class Source:
    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def lines(self) -> list[str]:
        return _LINE.findall(self.text)

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *itertools.accumulate(map(len, self.lines))]

    def with_newlines(self, text: str) -> str:
        """`text` with the line endings of this file."""
        return re.sub(r"\r\n?|\n", self.lines[0][len(self.lines[0].rstrip("\r\n")) :] or "\n", text)

    def line_at(self, offset: int) -> int:
        return bisect.bisect_right(self._starts, offset)

    def line_start(self, line: int) -> int:
        return self._starts[line - 1]

    def last_line(self, statement: ast.stmt) -> int:
        """Where `statement` ends, counting the comments that are indented under it."""
        line = end_position(statement)[0]
        inner = re.escape(self.indent(statement.lineno)) + r"[ \t]+#"
        while line < len(self.lines) and re.match(inner, self.lines[line]):
            line += 1
        return line

    def line_end(self, statement: ast.stmt) -> int:
        return self._starts[self.last_line(statement)]

    def column(self, line: int, utf8_offset: int) -> int:
        return len(self.lines[line - 1].encode()[:utf8_offset].decode())

    def start(self, node: ast.AST) -> int:
        return self._offset(*position(node))

    def end(self, node: ast.AST) -> int:
        return self._offset(*end_position(node))

    def _offset(self, line: int, utf8_offset: int) -> int:
        return self.line_start(line) + self.column(line, utf8_offset)

    def of(self, node: ast.AST) -> str:
        return self.text[self.start(node) : self.end(node)]

    def replace(self, node: ast.AST, text: str) -> Edit:
        return Edit(self.start(node), self.end(node), text)

    def replace_lines(self, first: int, after: int, text: str) -> Edit:
        return Edit(self.line_start(first), self.line_start(after), self.with_newlines(text))

    def blank_lines_above(self, line: int) -> int:
        """The first of the blank lines right above `line`, or `line` if there are none."""
        while line > 1 and not self.lines[line - 2].strip(" \t\r\n"):
            line -= 1
        return line

    def find(self, punctuation: str, start: int) -> int:
        """The offset of the next `punctuation` outside a comment.

        Strings are not recognised, so none may lie between `start` and the punctuation.
        """
        tokens = re.compile(rf"#[^\r\n]*|{re.escape(punctuation)}").finditer(self.text, start)
        return next(token.start() for token in tokens if token[0] == punctuation)

    def indent(self, line: int) -> str:
        text = self.lines[line - 1]
        return text[: len(text) - len(text.lstrip(" \t"))]

    def decorator_line(self, statement: ast.AST) -> int:
        """Where `statement` begins, counting its decorators."""
        line = position(statement)[0]
        if decorators := getattr(statement, "decorator_list", None):
            line = decorators[0].lineno
            while not self.lines[line - 1].lstrip().startswith("@"):
                line -= 1
        return line

    def first_line(self, statement: ast.stmt) -> int:
        """Where `statement` begins, counting its decorators and the comments that touch it."""
        line = start = self.decorator_line(statement)
        while line > 1 and (above := self.lines[line - 2]).lstrip().startswith("#"):
            # With quotes in it, the line may be the end of a string.
            if (line <= 3 and _HEADER.match(above)) or '"""' in above or "'''" in above:
                break
            line -= 1
        comments = "".join(self.lines[line - 1 : start - 1])
        return start if line <= 3 and _LICENCE.search(comments) else line

    def is_silenced(self, line: int, code: str) -> bool:
        comments = filter(None, [_NOQA.search(self.lines[line - 1]), *self._file_noqas])
        return any(code in re.findall(r"\w+", (noqa[1] or code).upper()) for noqa in comments)

    @cached_property
    def _file_noqas(self) -> list[re.Match[str]]:
        return list(filter(None, (_FILE_NOQA.match(line.lstrip()) for line in self.lines)))

    def edited(self, edits: Iterable[Edit], start: int = 0, end: int | None = None) -> str:
        """The text from `start` to `end`, after making the `edits` that lie in that range."""
        end = len(self.text) if end is None else end
        parts = []
        for edit in sorted(edits, key=lambda edit: edit[:2]):
            if start <= edit.start and edit.end <= end:
                parts += [self.text[start : edit.start], edit.text]
                start = edit.end
        return "".join([*parts, self.text[start:end]])

    def statement(self, statement: ast.stmt, edits: list[Edit], indent: str) -> str:
        """The text of `statement` and its comments, with `edits` made, indented by `indent`."""
        first = self.first_line(statement)
        edits = edits + self.reindent(statement, first, self.indent(statement.lineno), indent)
        return self.edited(edits, self.line_start(first), self.line_end(statement))

    def reindent(self, node: ast.stmt | ast.expr, first: int, old: str, new: str) -> list[Edit]:
        """Edits that change the indent of `node` from line `first` on."""
        starts = map(self.line_start, self._movable_lines(node, first))
        return [Edit(at, at + len(old), new) for at in starts if self.text.startswith(old, at)]

    def margin(self, node: ast.expr, first: int) -> str:
        """The least indent of `node` from line `first` on."""
        return min(map(self.indent, self._movable_lines(node, first)), key=len, default="")

    def _movable_lines(self, node: ast.stmt | ast.expr, first: int) -> list[int]:
        """The lines that are not blank, nor inside a string other than a docstring."""
        last = self.last_line(node) if isinstance(node, ast.stmt) else end_position(node)[0]
        lines = set(range(first, last + 1))
        docstrings = {part.value for part in ast.walk(node) if isinstance(part, ast.Expr)}
        for part in ast.walk(node):
            is_string = isinstance(part, ast.Constant | ast.JoinedStr) and part not in docstrings
            if is_string and re.search(r"\"\"\"|'''|\\[\r\n]", self.of(part)):
                lines -= set(range(position(part)[0] + 1, end_position(part)[0] + 1))
        return [line for line in lines if self.lines[line - 1].strip()]
