"""Giving a class its public name, so that stored pickles still open after our files have moved."""

import inspect
from collections.abc import Mapping
from types import FunctionType
from typing import Any


def publish(module: str, namespace: Mapping[str, Any]) -> None:
    """Make what `namespace` exports belong to `module`, for pickle and `help`."""
    exported = [namespace[name] for name in namespace["__all__"]]
    classes = [value for value in exported if isinstance(value, type)]
    for definition in exported:
        definition.__module__ = module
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
        _ShortParameter(name, long.kind, default=long.default, annotation=long.annotation)
        for name, long in full.parameters.items()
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
        return inspect.Signature(
            [parameter.replace(annotation=parameter.empty) for parameter in parameters]
        )


def _is_shown_by_help(function: FunctionType) -> bool:
    return function.__name__ in ("__init__", "__call__") or not function.__name__.startswith("_")
