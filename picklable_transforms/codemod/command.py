"""`picklable-transforms from-lambda`: a run over files."""

import difflib
import io
import sys
from collections.abc import Sequence
from pathlib import Path

from . import files
from .analysis.values import PACKAGE
from .engine import File, RewriteError, check, garbage_collection_paused, repair
from .report import Report, entry_for, printable
from .rules.finding import Options
from .search import Search
from .syntax.module import Module
from .syntax.nodes import parent
from .syntax.notebook import Notebook


def run(paths: Sequence[str], search: Search, options: Options, fix: bool, diff: bool) -> Report:
    """Check or fix the files at `paths`. With `diff`, print the changes and write nothing."""
    report = Report(is_fixing=fix or diff, is_dry=diff)
    with garbage_collection_paused():
        given = _read(search.files(paths), report)
        (repair if fix or diff else check)(list(given.values()), options)
    report.ignored = sorted(map(str, search.ignored))
    report.errors += [(str(error.filename), _reason(error)) for error in search.errors]
    for path, file in given.items():
        if file.fixed and not file.error:
            _write(path, file, diff)
        if file.error:
            report.errors.append((str(path), _reason(file.error)))
            continue
        report.files += 1
        report.fixed += file.fixed
        report.entries += [entry_for(path, file.document, found) for found in file.findings]
        if file.fixed and _imports_us(file.module) and not _imports_us(file.original_module):
            report.new_importers.append(str(path))
    return report


def _read(paths: list[Path], report: Report) -> dict[Path, File]:
    given = {}
    for path in paths:
        try:
            given[path] = File(document := files.read(path), path)
        except (
            OSError,
            SyntaxError,
            ValueError,
            LookupError,
            RecursionError,
            MemoryError,
        ) as error:
            report.errors.append((str(path), _reason(error, while_reading=True)))
        else:
            if isinstance(document, Notebook):
                report.warnings += [(str(path), problem) for problem in document.errors]
    return given


def _write(path: Path, file: File, diff: bool) -> None:
    old, new = file.original.data, file.document.data
    if diff:
        sys.stdout.buffer.write(_diff(path, old, new))
        return
    try:
        files.replace(path, old, new)
    except OSError as error:
        file.error = error


def _imports_us(module: Module) -> bool:
    aliases = (alias for each in module.imports_named.values() for alias in each)
    names = (getattr(parent(alias), "module", alias.name) or "" for alias in aliases)
    return any(name.partition(".")[0] == PACKAGE for name in names)


def _reason(error: Exception, while_reading: bool = False) -> str:
    match error:
        case RecursionError() | MemoryError():
            return "nested too deeply"
        case SyntaxError(msg=message, lineno=line):
            return f"does not parse: {message}" + (f" (line {line})" if line else "")
        case OSError():
            return error.strerror or str(error)
    if while_reading:
        return str(error)
    fault = error if isinstance(error, RewriteError) else f"the codemod failed with {error!r}"
    return f"{fault}; please report this"


def _diff(path: Path, before: bytes, after: bytes) -> bytes:
    name = printable(path.as_posix()).encode()
    old, new = (io.BytesIO(data).readlines() for data in (before, after))
    lines = difflib.diff_bytes(difflib.unified_diff, old, new, b"a/" + name, b"b/" + name)
    return b"".join(
        line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"
        for line in lines
    )
