"""The arguments that several steps share."""

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from .._transforms.checks import check_integers, check_number
from .._transforms.values import Array

Axis: TypeAlias = Literal["x", "y", "z"]
Triple: TypeAlias = float | Sequence[float]

AXES = get_args(Axis)


def check_triple(name: str, values: Any, low: float = -np.inf) -> None:
    """Check that `values` is one number or three, each at least `low`."""
    if not np.ndim(values):
        values = [values]
    elif len(values) != 3:
        raise ValueError(f"expected {name} to be one number or three, got {values!r}")
    for value in values:
        check_number(name, value, low)


def check_above_zero(name: str, values: Triple) -> None:
    if not as_triple(values).min() > 0:
        raise ValueError(f"expected {name} to be above 0, got {values!r}")


def as_triple(values: Triple) -> Array:
    return np.full(3, values, np.float64)


def check_columns(name: str, columns: Any) -> None:
    check_integers(name, columns)
    if len(columns) != 3 or len(set(columns) - {0, 1, 2}) != 3:
        raise ValueError(f"expected {name} to be three columns other than x, y, z, got {columns!r}")


def columns_in(points: Array, what: str, columns: Sequence[int]) -> list[int]:
    """`columns` as non-negative indices. Raises unless `points` has all three after x, y and z."""
    count = points.shape[-1]
    found = [int(column + count if column < 0 else column) for column in columns]
    if len(set(found) & set(range(3, count))) != 3:
        first, second, third = columns
        is_run = first + 2 == second + 1 == third
        shown = f"{first} to {third}" if is_run else f"{first}, {second} and {third}"
        raise ValueError(f"expected {what} in columns {shown}, got {count} columns")
    return found
