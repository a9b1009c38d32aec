"""`picklable-transforms from-lambda`: a run over files, and its output."""

import difflib
import io
import json
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from . import files
from .engine import Outcome, RewriteError, inspect, repair
from .findings import Finding, Options
from .module import Module


class Run:
    def __init__(self, options: Options, fix: bool, diff: bool) -> None:
        self._options, self._fix, self._diff = options, fix, diff
        self._findings: list[tuple[str, Finding]] = []
        self._errors: list[tuple[str, str]] = []
        self._files = self._fixed = 0

    def process(self, paths: Sequence[str], excludes: Sequence[str]) -> None:
        for path in files.python_files(
            paths, excludes, lambda error: self._fail(error.filename, error)
        ):
            try:
                outcome = self._process_file(path)
            except (
                OSError,
                SyntaxError,
                ValueError,
                RecursionError,
                MemoryError,
                RewriteError,
            ) as error:
                self._fail(path, error)
                continue
            self._files += 1
            self._fixed += outcome.fixed
            self._findings += [(str(path), finding) for finding in outcome.remaining]

    def report(self, output_format: str) -> int:
        """Print the results, and return the exit status."""
        stream = sys.stderr if self._diff else sys.stdout  # A diff must be fit for `git apply`.
        lines = {"text": self._as_text, "json": self._as_json, "github": self._as_github}[
            output_format
        ]()
        print(*lines, sep="\n", file=stream)
        for path, reason in self._errors:
            print(_printable(f"error: {path}: {reason}; left untouched"), file=sys.stderr)
        return 2 if self._errors else int(bool(self._findings or (self._diff and self._fixed)))

    def _process_file(self, path: Path) -> Outcome:
        text, encoding = files.read(path)
        if not (self._fix or self._diff):
            return Outcome(text, 0, inspect(Module(text), self._options))
        outcome = repair(text, self._options)
        if outcome.fixed and self._diff:
            sys.stdout.buffer.write(
                _diff(path, text.encode(encoding), outcome.text.encode(encoding))
            )
        elif outcome.fixed:
            files.replace(path, outcome.text.encode(encoding))
        return outcome

    def _fail(self, path: object, error: BaseException) -> None:
        if isinstance(error, RecursionError | MemoryError):
            reason = "nested too deeply"
        elif isinstance(error, SyntaxError):
            reason = f"does not parse: {error.msg}" + (
                f" (line {error.lineno})" if error.lineno else ""
            )
        else:
            reason = getattr(error, "strerror", None) or str(error)
        self._errors.append((str(path), reason))

    def _summary(self) -> str:
        counts = Counter(finding.fixability for _, finding in self._findings)
        verb = "to fix" if self._diff else "fixed"
        parts = [f"{self._fixed} {verb}"] if self._fix or self._diff else []
        parts.append(f"{len(self._findings)} {'remaining' if parts else 'found'}")
        parts += [f"{counts['safe']} fixable with --fix"] if counts["safe"] else []
        parts += [f"{counts['unsafe']} with --unsafe-fixes"] if counts["unsafe"] else []
        return f"Checked {self._files} file{'s' * (self._files != 1)}: {', '.join(parts)}."

    def _as_text(self) -> list[str]:
        lines = (f"{path}:{f.line}:{f.column}: {f.code} {f.message}" for path, f in self._findings)
        return [*map(_printable, lines), self._summary()]

    def _as_json(self) -> list[str]:
        findings = [
            {
                "path": path,
                "line": f.line,
                "column": f.column,
                "code": f.code,
                "message": f.message,
                "fix": f.fixability,
            }
            for path, f in self._findings
        ]
        errors = [{"path": path, "message": reason} for path, reason in self._errors]
        return [
            json.dumps(
                {
                    "files": self._files,
                    "fixed": self._fixed,
                    "findings": findings,
                    "errors": errors,
                },
                indent=2,
            )
        ]

    def _as_github(self) -> list[str]:
        notes = [
            (path, f",line={f.line},col={f.column},title={f.code}", f.message)
            for path, f in self._findings
        ]
        notes += [(path, "", reason) for path, reason in self._errors]
        lines = (
            f"::error file={_escape(Path(path).as_posix(), ':,')}{place}::{_escape(message)}"
            for path, place, message in notes
        )
        return [*lines, self._summary()]


def _diff(path: Path, before: bytes, after: bytes) -> bytes:
    name = _printable(path.as_posix()).encode()
    old, new = (io.BytesIO(data).readlines() for data in (before, after))
    lines = difflib.diff_bytes(difflib.unified_diff, old, new, b"a/" + name, b"b/" + name)
    return b"".join(
        line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"
        for line in lines
    )


def _printable(text: str) -> str:
    """So that a file name cannot move the cursor, or start a line that a CI runner obeys."""
    text = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
    return f"./{text}" if text.lstrip().startswith("::") else text


def _escape(text: str, also: str = "") -> str:
    return "".join(f"%{ord(char):02X}" if char in "%\r\n" + also else char for char in text)
