"""Checks on arguments, and errors that say where they arose."""

import math
import sys
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any


def blame(error: BaseException, place: str) -> None:
    """Put `place` in front of the message of `error`, keeping its type and traceback."""
    if error.args == (str(error),):
        error.args = (f"{place}: {error}",)
    else:  # KeyError, OSError and the like give their arguments a meaning.
        vars(error).setdefault("__notes__", []).append(f"in {place}")


def check_number(name: str, value: object, low: float = -math.inf, high: float = math.inf) -> None:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"expected {name} to be a number, got {value!r}")
    is_too_large = isinstance(value, Integral) and int(value).bit_length() >= sys.float_info.max_exp
    if is_too_large or not math.isfinite(value):
        raise ValueError(f"expected {name} to be finite, got {value!r}")
    if not low <= float(value) <= high:
        bounds = f"at least {low}" if high == math.inf else f"between {low} and {high}"
        raise ValueError(f"expected {name} to be {bounds}, got {value!r}")


def check_integer(name: str, value: object, low: float = -math.inf) -> None:
    if not isinstance(value, Integral):
        raise TypeError(f"expected {name} to be an integer, got {value!r}")
    check_number(name, value, low)


def check_integers(name: str, values: Any, low: float = -math.inf) -> None:
    if not hasattr(values, "__len__"):
        raise TypeError(f"expected {name} to be a sequence of integers, got {values!r}")
    for value in values:
        check_integer(f"each of {name}", value, low)


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if value not in tuple(choices):
        raise ValueError(f"expected {name} to be one of {list(choices)}, got {value!r}")


def check_flag(name: str, value: object) -> None:
    check_choice(name, value, (False, True))
