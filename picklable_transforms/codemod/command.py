"""`picklable-transforms from-lambda`: a run over files."""

import difflib
import io
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from . import files
from .analysis.values import PACKAGE
from .engine import File, RewriteError, check, garbage_collection_paused, neighbours, repair
from .report import Report, entry_for
from .rules.finding import Options
from .search import Search, project_root
from .syntax.notebook import Notebook

STDIN = "-"


def run(
    paths: Sequence[str],
    search: Search,
    options: Options,
    fix: bool,
    diff: bool,
    stdin: bytes | None = None,
) -> Report:
    """Check or fix the files at `paths`. With `diff`, print the changes and write nothing.

    With `stdin`, that is the content of the one path, and `fix` prints the result.
    """
    report = Report(is_fixing=fix or diff, is_dry=diff)
    with garbage_collection_paused():
        named = search.files(paths)
        given = _read(named, stdin, report)
        others = neighbours([] if paths == [STDIN] else search.around(paths, named))
        (repair if fix or diff else check)(list(given.values()), options, others)
    if stdin is not None and fix and not diff:
        fixed = (file.document.data for file in given.values() if not file.error)
        sys.stdout.buffer.write(next(fixed, stdin))
    report.ignored = sorted(map(str, search.ignored))
    report.errors += [(str(error.filename), _reason(error)) for error in search.errors]
    for path, file in given.items():
        if file.fixed and not file.error and (diff or stdin is None):
            _write(path, file, diff)
        if file.error:
            report.errors.append((str(path), _reason(file.error)))
            continue
        report.files += 1
        report.fixed += file.fixed
        report.idle += file.idle
        report.entries += [entry_for(path, file.document, found) for found in file.findings]
        if file.fixed and PACKAGE in file.module.packages - file.original_module.packages:
            report.new_importers.append(str(path))
    return report


def _read(paths: list[Path], stdin: bytes | None, report: Report) -> dict[Path, File]:
    given = {}
    for path in paths:
        try:
            document = files.read(path) if stdin is None else files.decode(path, stdin)
            given[path] = File(document, path)
        except files.READ_ERRORS as error:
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
    """A diff for `git apply` in the current folder or, for a file outside it, in its project."""
    path, top = path.resolve(), Path.cwd().resolve()  # git does not patch through a link.
    name = path.relative_to(top if path.is_relative_to(top) else project_root(path))
    old, new = (io.BytesIO(data).readlines() for data in (before, after))
    a, b = (_label(os.fsencode(f"{side}/{name.as_posix()}")) for side in "ab")
    lines = difflib.diff_bytes(difflib.unified_diff, old, new, a, b)
    return b"".join(
        line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"
        for line in lines
    )


def _label(name: bytes) -> bytes:
    """`name` as git writes it."""
    escaped = re.sub(rb'[^ -~]|["\\]', lambda byte: b"\\%03o" % ord(byte[0]), name)
    label = name if escaped == name else b'"%s"' % escaped
    return label + b"\t" if b" " in name else label
