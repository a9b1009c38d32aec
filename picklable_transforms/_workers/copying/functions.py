"""Functions by value. A large project has tens of thousands, so each costs as little as it can."""

import functools
import marshal
import operator
import sys
from types import CodeType, FunctionType
from typing import Any, NamedTuple

from ..parts import Parts
from ..program.bytecode import strings_after_is
from ..program.objects import ATOMS

_NAMES = ("__name__", "__qualname__", "__module__", "__doc__")
_FIELDS = ("__defaults__", "__kwdefaults__", "__dict__")
_FIELDS += ("__type_params__",) if sys.version_info >= (3, 12) else ()  # type: ignore[assignment]
_names_of = operator.attrgetter(*_NAMES)


class _Written(NamedTuple):
    code: CodeType  # Keeps its id from being reused.
    names: tuple[object, ...]
    data: bytes  # Both of them, marshalled.


class Functions:
    """Lives from one copy to the next, as code does not change."""

    def __init__(self) -> None:
        self.literals: dict[int, str] = {}  # The strings that some code compares with `is`.
        self.finds_subclasses = False
        self._written: dict[int, _Written] = {}
        self._earlier: dict[int, _Written] = {}

    def forget_unused(self) -> None:
        """Drop the code that no copy has held since the last call."""
        self._written, self._earlier = {}, self._written

    def parts_of(self, fn: FunctionType) -> Parts:
        code, names = fn.__code__, _names_of(fn)
        # From Python 3.14, reading `__annotations__` would evaluate them.
        annotations = "__annotate__" if getattr(fn, "__annotate__", None) else "__annotations__"
        fields = {name: value for name in (*_FIELDS, annotations) if (value := getattr(fn, name))}
        if not ATOMS.issuperset(map(type, names)):
            fields, names = fields | dict(zip(_NAMES, names, strict=True)), ("", "", None, None)
        written = self._written.get(id(code)) or self._earlier.get(id(code))
        if not written or written.names != names:
            self.note(code)
            written = _Written(code, names, marshal.dumps((code, *names)))
        self._written[id(code)] = written
        creation = _new_function, (written.data, fn.__globals__, fn.__closure__)
        return (*creation, (None, fields)) if fields else creation

    def note(self, code: CodeType) -> None:
        self.finds_subclasses |= "__subclasses__" in code.co_names
        self.literals.update((id(text), text) for text in strings_after_is(code))
        for inner in code.co_consts:
            if type(inner) is CodeType:
                self.note(inner)


# Closures share their code, and a kept interpreter keeps it: it holds nothing of the dataset.
load_code = functools.lru_cache(1 << 16)(marshal.loads)


def _new_function(data: bytes, namespace: dict[str, object], cells: Any) -> FunctionType:
    code, name, *others = load_code(data)
    fn = FunctionType(code, namespace, name, None, cells)
    fn.__qualname__, fn.__module__, fn.__doc__ = others
    return fn
