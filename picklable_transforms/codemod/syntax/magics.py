"""A notebook cell as plain Python, line for line."""

import re
import textwrap

from .module import parse
from .source import Source

# Cell magics whose body is Python that runs in the notebook's own process.
_PYTHON_CELL = re.compile(r"%%(time|timeit|capture|prun|memit|debug)\b")
_MAGIC = re.compile(
    r"([\w\s,.]+=\s*)?[%!]|[?/,;]|[\w.*]+\?\??\s*$"
    r"|(pip|conda|cd|ls|pwd|cat|cp|mv|rm|mkdir|env|run|time|timeit|matplotlib|load_ext|autoreload)\s"
)


def as_python(cell: str) -> str:
    """The cell with its magics masked, or blank lines if it is in another language.

    Raises SyntaxError if the cell would not run.
    """
    lines = Source(cell.rstrip("\r\n") + "\n").lines
    for index, line in enumerate(lines):
        if _PYTHON_CELL.match(line.lstrip()):
            lines[index] = "\n"
        elif line.lstrip().startswith("%%"):
            return "\n" * len(lines)
        elif line.strip() and not line.lstrip().startswith("#"):
            break
    lines = Source(textwrap.dedent("".join(lines))).lines
    # Only the parser can tell a magic from a line of a string, or from `% 2` inside brackets.
    while True:
        try:
            parse("".join(lines))
        except SyntaxError as error:
            if not _mask_magic(lines, min(error.lineno or 1, len(lines)) - 1):
                raise
        else:
            return "".join(lines)


def _mask_magic(lines: list[str], index: int) -> bool:
    """Turn the magic at `lines[index]` into valid Python. Returns whether there was one."""
    while index and lines[index - 1].rstrip().endswith("\\"):
        index -= 1
    code = lines[index].lstrip(" \t")
    indent = lines[index].removesuffix(code)
    if not _MAGIC.match(code):
        return False
    if code.startswith("%time ") and not re.match(r"%time\s+(for|with|while|if|[%!-])", code):
        # "if 1: " is as long as "%time ", so the statement keeps its columns.
        lines[index] = f"{indent}if 1: {code.removeprefix('%time ')}"
        return True
    statement = f"{indent}pass"
    for later in range(index, len(lines)):
        is_continued = lines[later].rstrip().endswith("\\")
        lines[later], statement = f"{statement}  # {lines[later].strip()}\n", ""
        if not is_continued:
            break
    return True
