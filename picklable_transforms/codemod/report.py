"""The results of a run, as text, JSON or GitHub's annotations."""

import json
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from .rules.finding import Finding
from .syntax.module import module_of
from .syntax.nodes import end_position, position
from .syntax.notebook import Notebook
from .syntax.script import Script

_BOLD, _RED, _BLUE = "1", "1;31", "1;34"
_EXCERPT_WIDTH = 120


class Entry(NamedTuple):
    """A finding, placed as the user sees it: in a notebook, by cell and line of that cell."""

    path: str
    cell: int | None
    line: int
    column: int  # From 1.
    code: str
    message: str
    fix: str
    excerpt: tuple[str, str, str]  # The source line: before, in and after the finding.

    @property
    def place(self) -> str:
        return f"{f'cell {self.cell}:' if self.cell else ''}{self.line}:{self.column}"


def entry_for(path: Path, document: Script | Notebook, found: Finding) -> Entry:
    source, (line, offset) = module_of(found.node).source, position(found.node)
    cell, text = None, source.lines[line - 1].rstrip("\r\n")
    end_line, end_offset = end_position(found.node)
    start = source.column(line, offset)
    end = source.column(line, end_offset) if end_line == line else len(text)
    if isinstance(document, Notebook):
        cell, line, _, written = document.lines[line - 1]
        margin = len(written.rstrip("\r\n")) - len(text)  # IPython drops a whole cell's indent.
        text, start, end = written.rstrip("\r\n"), start + margin, end + margin
    excerpt = text[:start], text[start:end], text[end:]
    return Entry(
        str(path), cell, line, start + 1, found.code, found.message, found.fixability, excerpt
    )


@dataclass
class Report:
    is_fixing: bool
    is_dry: bool  # The fixes were shown, and not written.
    files: int = 0
    fixed: int = 0
    idle: int = 0  # What is not reported, since its loader has no workers.
    entries: list[Entry] = field(default_factory=list)
    errors: list[tuple[str, str]] = field(default_factory=list)  # A path, and the reason.
    warnings: list[tuple[str, str]] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    new_importers: list[str] = field(default_factory=list)  # Files that now import this package.

    @property
    def exit_status(self) -> int:
        return 2 if self.errors else int(bool(self.entries or (self.is_dry and self.fixed)))

    def problems(self) -> Iterator[str]:
        """The lines of warnings and errors, for standard error."""
        for path, reason in self.warnings:
            yield printable(f"warning: {path}: {reason}; that cell was not checked")
        for path, reason in self.errors:
            yield printable(f"error: {path}: {reason}; left untouched")

    def as_text(self, has_excerpts: bool, has_colour: bool) -> Iterator[str]:
        def paint(text: str, style: str) -> str:
            return f"\x1b[{style}m{text}\x1b[0m" if has_colour else text

        for entry in self.entries:
            place = paint(printable(f"{entry.path}:{entry.place}:"), _BOLD)
            yield f"{place} {paint(entry.code, _RED)} {printable(entry.message)}"
            if has_excerpts:
                before, marked, after = (_visible(part.expandtabs(4)) for part in entry.excerpt)
                before, marked = before[-_EXCERPT_WIDTH:], marked[:_EXCERPT_WIDTH]
                gutter = paint(f"{' ' * len(str(entry.line))} |", _BLUE)
                yield gutter
                yield f"{paint(f'{entry.line} |', _BLUE)} {before}{marked}{after[:_EXCERPT_WIDTH]}"
                yield f"{gutter} {' ' * _width(before)}{paint('^' * _width(marked), _RED)}\n"

    def as_json(self) -> Iterator[str]:
        def fields_of(entry: Entry) -> dict[str, object]:
            fields = entry._asdict().items()
            return {key: value for key, value in fields if key != "excerpt" and value is not None}

        yield json.dumps(
            {
                "files": self.files,
                "fixed": self.fixed,
                "idle": self.idle,
                "findings": list(map(fields_of, self.entries)),
                "errors": [{"path": path, "message": reason} for path, reason in self.errors],
                "warnings": [{"path": path, "message": reason} for path, reason in self.warnings],
                "ignored": self.ignored,
                "new_importers": self.new_importers,
            },
            indent=2,
        )

    def as_github(self) -> Iterator[str]:
        for entry in self.entries:
            if entry.cell:  # GitHub would take a cell's line number for a line of the JSON.
                message = f"{entry.place}: {entry.message}"
                yield _annotation("error", entry.path, f",title={entry.code}", message)
            else:
                place = f",line={entry.line},col={entry.column},title={entry.code}"
                yield _annotation("error", entry.path, place, entry.message)
        yield from (_annotation("warning", path, "", reason) for path, reason in self.warnings)
        yield from (_annotation("error", path, "", reason) for path, reason in self.errors)

    def summary(self) -> Iterator[str]:
        counts = Counter(entry.fix for entry in self.entries)
        parts = [f"{self.fixed} {'to fix' if self.is_dry else 'fixed'}"] if self.is_fixing else []
        parts.append(f"{len(self.entries)} {'remaining' if parts else 'found'}")
        parts += [f"{counts['safe']} fixable with --fix"] if counts["safe"] else []
        parts += [f"{counts['unsafe']} with --unsafe-fixes"] if counts["unsafe"] else []
        if self.ignored:
            skipped = _listed(self.ignored)
            yield f"Skipped, as .gitignore says: {skipped}. See --no-respect-gitignore."
        if self.idle:
            yield f"Not listed: {self.idle} in loaders without workers. Set num_workers first."
        files = "1 file" if self.files == 1 else f"{self.files} files"
        summary = f"Checked {files}: {', '.join(parts)}."
        if self.new_importers:
            summary += (
                f" The fixes {'would make' if self.is_dry else 'made'} picklable-transforms a"
                f" dependency of {_listed(self.new_importers)}: add it to your requirements."
            )
        yield summary


def printable(text: str) -> str:
    """`text` escaped, so that a file name cannot move the cursor or pass for a CI command."""
    text = _visible(text)
    return f"./{text}" if text.lstrip().startswith("::") else text


def _visible(text: str) -> str:
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def _width(text: str) -> int:
    """The columns that `text` takes in a terminal, where a Chinese character takes two."""
    shown = (char for char in text if not unicodedata.combining(char))
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in shown)


def _listed(paths: list[str]) -> str:
    first = _visible(", ".join(paths[:3]))
    return f"{first} and {len(paths) - 3} more" if len(paths) > 3 else first


def _annotation(level: str, path: str, place: str, message: str) -> str:
    return f"::{level} file={_escape(Path(path).as_posix(), ':,')}{place}::{_escape(message)}"


def _escape(text: str, also: str = "") -> str:
    return "".join(f"%{ord(char):02X}" if char in "%\r\n" + also else char for char in text)
