"""The line of source to look at."""

import ast
import dis
import inspect
import linecache
import os
import sys
import sysconfig
import traceback
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType
from typing import Any

from .report import Location

LIBRARIES = (
    *map(sysconfig.get_path, ("stdlib", "purelib")),
    os.path.dirname(os.path.dirname(__file__)),
    "<frozen",
)


def of_definition(definition: Any) -> Location | None:
    if not isinstance(definition, type):
        code = getattr(inspect.unwrap(definition), "__code__", None)
        return code and Location(code.co_filename, code.co_firstlineno)
    # inspect would give the first class of that name, which is wrong for one of a shadowed pair.
    code = next(_methods(definition), None)
    home = getattr(sys.modules.get(definition.__module__), "__file__", "")
    file = code.co_filename if code else home
    lines = [
        start
        for name, start, end in _classes_in(file or "")
        if name == definition.__name__ and (not code or start <= code.co_firstlineno <= end)
    ]
    return Location(file, min(lines)) if lines else code and Location(file, code.co_firstlineno)


@lru_cache(maxsize=256)
def of_attribute(cls: type, name: str) -> Location | None:
    """Where a method of `cls` assigns the attribute, preferring one that does not set None."""
    found = []
    for code in (code for base in cls.__mro__ for code in _methods(base)):
        line, starts = code.co_firstlineno, dict(dis.findlinestarts(code))
        for instruction in dis.get_instructions(code):
            line = starts.get(instruction.offset) or line
            if instruction.opname == "STORE_ATTR" and instruction.argval == name:
                found.append(Location(code.co_filename, line))
    return min(found, key=lambda at: linecache.getline(*at).strip().endswith("None"), default=None)


def of_error(error: BaseException) -> Location | None:
    """The innermost frame that is the user's own."""
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if frame.lineno and not frame.filename.startswith(LIBRARIES):
            return Location(frame.filename, frame.lineno)
    return None


def _methods(cls: type) -> Iterator[CodeType]:
    for member in vars(cls).values():
        code: Any = getattr(member, "__code__", None)
        # dataclass and namedtuple add methods from elsewhere.
        is_own = isinstance(code, CodeType) and member.__module__ == cls.__module__
        if is_own and linecache.getline(code.co_filename, code.co_firstlineno):
            yield code


@lru_cache(maxsize=16)
def _classes_in(file: str) -> list[tuple[str, int, int]]:
    try:
        nodes = ast.walk(ast.parse("".join(linecache.getlines(file))))
    except (SyntaxError, ValueError):
        return []
    classes = (node for node in nodes if isinstance(node, ast.ClassDef))
    return [(cls.name, cls.lineno, cls.end_lineno or cls.lineno) for cls in classes]
