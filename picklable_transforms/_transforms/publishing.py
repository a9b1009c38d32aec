"""Giving a class its public name, so that stored pickles still open after our files have moved."""

import inspect
import linecache
import sys
from collections.abc import Mapping
from types import FunctionType
from typing import Any

from .._compat.cpython import set_source_lines


def publish(module: str, namespace: Mapping[str, Any]) -> None:
    """Make what `namespace` exports belong to `module`, for pickle, `help` and `inspect`."""
    exported = [namespace[name] for name in namespace["__all__"]]
    classes = [each for each in exported if isinstance(each, type)]
    first_lines = _show_source_under(module, classes)
    for each in exported:
        each.__module__ = module
    for cls, line in first_lines.items():
        cls.__firstlineno__ = line  # type: ignore[attr-defined]
    members = [member for cls in classes for base in _ours(cls) for member in vars(base).values()]
    for function in filter(inspect.isfunction, {*filter(callable, members), *exported}):
        if not hasattr(function, "__signature__") and _is_shown_by_help(function):
            function.__signature__ = _short_signature(function)  # type: ignore[attr-defined]


def _ours(cls: type) -> list[type]:
    package = __name__.partition(".")[0]
    return [base for base in cls.__mro__ if base.__module__.partition(".")[0] == package]


def _short_signature(function: FunctionType) -> inspect.Signature:
    """A signature that prints without annotations, but keeps them for tools that read them."""
    full = inspect.signature(function)
    parameters = [
        _ShortParameter(each.name, each.kind, default=each.default, annotation=each.annotation)
        for each in full.parameters.values()
    ]
    return _ShortSignature(parameters, return_annotation=full.return_annotation)


class _ShortParameter(inspect.Parameter):
    def __str__(self) -> str:  # IPython's `?` prints the parameters one by one.
        return str(inspect.Parameter(self.name, self.kind, default=self.default))


class _ShortSignature(inspect.Signature):
    def __str__(self) -> str:
        return str(self._bare())

    def format(self, **options: Any) -> str:  # `help` calls this from Python 3.13 on.
        return self._bare().format(**options)  # type: ignore[attr-defined, unused-ignore]

    def _bare(self) -> inspect.Signature:
        parameters = self.parameters.values()
        return inspect.Signature([each.replace(annotation=each.empty) for each in parameters])


def _is_shown_by_help(function: FunctionType) -> bool:
    return function.__name__ in ("__init__", "__call__") or not function.__name__.startswith("_")


def _show_source_under(module: str, classes: list[type]) -> dict[type, int]:
    """`inspect` looks for a class in the file of its module, by way of Python's cache of lines.

    So the files that define `classes` are added to that cache entry. Returns where each class
    then starts, which is how Python 3.13 and later find it.
    """
    path = sys.modules[module].__file__ or ""
    lines, offsets = [*linecache.getlines(path)], {}
    for home in dict.fromkeys(cls.__module__ for cls in classes):
        offsets[home] = len(lines)
        lines += linecache.getlines(sys.modules[home].__file__ or "")
    set_source_lines(path, lines)
    numbered = (cls for cls in classes if "__firstlineno__" in vars(cls))
    return {cls: offsets[cls.__module__] + vars(cls)["__firstlineno__"] for cls in numbered}
