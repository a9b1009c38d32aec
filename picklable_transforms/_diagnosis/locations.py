"""Which line of the user's own code a finding points to. Each `of_*` gives None if none fits."""

import ast
import dis
import inspect
import itertools
import linecache
import re
import sys
import threading
import traceback
from collections.abc import Iterable, Iterator
from functools import lru_cache
from types import CodeType, FrameType
from typing import Any

from .._workers.program.modules import is_installed, is_library
from .places import Place
from .report import Location


def of_definition(definition: Any) -> Location | None:
    if not isinstance(definition, type):
        fn = inspect.unwrap(definition)
        code = getattr(fn, "__code__", None)
        return _if_users(fn.__globals__, code.co_filename, code.co_firstlineno) if code else None
    if is_library(definition.__module__):
        return None
    # inspect would give the first class of that name, which is wrong if two classes share it.
    code = next(_methods(definition), None)
    home = getattr(sys.modules.get(definition.__module__), "__file__", "")
    file = code.co_filename if code else home
    classes = (node for node in _nodes_in(file or "") if isinstance(node, ast.ClassDef))
    lines = [
        cls.lineno
        for cls in classes
        if cls.name == definition.__name__
        and (not code or cls.lineno <= code.co_firstlineno <= (cls.end_lineno or 0))
    ]
    return Location(file, min(lines)) if lines else code and Location(file, code.co_firstlineno)


def of_samples(dataset: object) -> Location | None:
    """The method that makes the dataset's samples."""
    names = ("__getitems__", "__getitem__", "__iter__")
    methods = filter(None, (getattr(type(dataset), name, None) for name in names))
    return next(filter(None, map(of_definition, methods)), None)


def of_global(place: Place, path: str) -> Location | None:
    """The line that most likely set `path`, which is `place` or a part of it.

    The candidates are the assignments in the global's module and in the script. The one whose
    target matches the most of `path` wins. In a tie, the script wins, and then the later line.
    """
    home, dotted_path, found = place.module, f".{'.'.join(_split_path(path))}.", []
    for order, module in enumerate(dict.fromkeys([home, "__main__"])):
        file = None if is_library(module) else getattr(sys.modules.get(module), "__file__", None)
        for target, line in _global_targets(_nodes_in(file)[:1]) if file else ():
            steps = _split_path(target)
            is_another_variable = module != home and len(steps) == 1
            is_part = f".{'.'.join(steps)}." in dotted_path
            if is_part and place.path[-1] in steps and not is_another_variable:
                found.append((len(steps), order, line, Location(str(file), line)))
    return max(found)[-1] if found else None


def _split_path(expression: str) -> list[str]:
    return expression.replace("[", ".[").split(".")


def _global_targets(
    nodes: Iterable[ast.AST], in_class: str = "", declared: set[str] | None = None
) -> Iterator[tuple[str, int]]:
    """Each assigned or imported target that is not a local variable, with its line.

    `in_class` is the prefix of the enclosing classes, such as "Config.". `declared` has the names
    in the enclosing function's `global` statements, and is None outside a function.
    """
    for node in nodes:
        inside = ast.iter_child_nodes(node)
        match node:
            case ast.ClassDef(name=name):
                yield from _global_targets(inside, f"{in_class}{name}.", declared)
            case ast.FunctionDef():
                statements = (part for part in ast.walk(node) if isinstance(part, ast.Global))
                names = {name for statement in statements for name in statement.names}
                yield from _global_targets(inside, in_class, names)
            case ast.Name(id=name, ctx=ast.Store()) | ast.alias(name=name):
                if declared is None or name in declared:
                    yield (name if declared else in_class + name), node.lineno
            case ast.Attribute(ctx=ast.Store()) | ast.Subscript(ctx=ast.Store()):
                yield re.sub(r"^cls\.", in_class, ast.unparse(node)), node.lineno
            case _:
                yield from _global_targets(inside, in_class, declared)


def of_error(error: BaseException) -> Location | None:
    return _first_users_line(reversed(list(traceback.walk_tb(error.__traceback__))))


def of_caller(thread: threading.Thread | None = None) -> Location | None:
    """The innermost line of the user's code that is now running, by default in this thread.

    The walk ends at our command, whose launcher is named `__main__` and would pass for the user's.
    """
    top = sys._current_frames().get(thread.ident or 0) if thread else sys._getframe(1)
    stack = traceback.walk_stack(top) if top else ()
    command = "picklable_transforms._cli"
    return _first_users_line(
        itertools.takewhile(lambda entry: entry[0].f_globals.get("__name__") != command, stack)
    )


def of_frame(frame: FrameType, line: int) -> Location | None:
    return _if_users(frame.f_globals, frame.f_code.co_filename, line)


def as_shown(location: Location | None) -> Location | None:
    """`location`, with the name of the notebook's cell in place of IPython's made-up file name."""
    shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    cell = location and shell and shell.compile.format_code_name(location.file)
    return location._replace(file=" ".join(cell)) if location and cell else location


def assignments_in(cls: type, name: str) -> Iterator[Location]:
    """Where the methods of `cls`, not of its bases, assign the attribute, even in a library."""
    for code in _methods(cls):
        line, starts = code.co_firstlineno, dict(dis.findlinestarts(code))
        for instruction in dis.get_instructions(code):
            line = starts.get(instruction.offset) or line
            if instruction.opname == "STORE_ATTR" and instruction.argval == name:
                yield Location(code.co_filename, line)


@lru_cache(maxsize=256)
def of_attribute(cls: type, name: str) -> Location | None:
    """Where the user's code assigns this attribute. A line that only sets None comes last."""
    own = (base for base in cls.__mro__ if not is_library(base.__module__))
    found = [location for base in own for location in assignments_in(base, name)]
    return min(found, key=lambda at: linecache.getline(*at).strip().endswith("None"), default=None)


def _first_users_line(frames: Iterable[tuple[FrameType, int]]) -> Location | None:
    return next(filter(None, itertools.starmap(of_frame, frames)), None)


def _if_users(namespace: dict[str, Any], file: str, line: int) -> Location | None:
    is_generated = file.startswith("<") and not file.startswith("<ipython-input")
    name = namespace.get("__name__")
    # The main module of a process that joblib has started is joblib's.
    is_librarys = is_library(name) or (name == "__main__" and is_installed(name, file))
    return Location(file, line) if line and not is_generated and not is_librarys else None


def _methods(cls: type) -> Iterator[CodeType]:
    for member in vars(cls).values():
        code: Any = getattr(member, "__code__", None)
        # dataclass and namedtuple add methods from elsewhere.
        is_own = isinstance(code, CodeType) and member.__module__ == cls.__module__
        if is_own and linecache.getline(code.co_filename, code.co_firstlineno):
            yield code


@lru_cache(maxsize=16)
def _nodes_in(file: str) -> list[ast.AST]:
    try:
        return list(ast.walk(ast.parse("".join(linecache.getlines(file)))))
    except (SyntaxError, ValueError):
        return []
