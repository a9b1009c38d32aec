"""The arguments that torchvision's transforms share, in all the forms that it accepts."""

import math
from collections.abc import Mapping, Sequence
from enum import Enum
from typing import Any, Literal, TypeAlias, get_args

from .._transforms.checks import check_choice, check_integer, check_number
from .._transforms.imaging.color.channel_values import check_channel_values
from .._transforms.imaging.pixels import Size

# A dict has a fill for each type of input, as in v2.
Fill: TypeAlias = float | Sequence[float] | dict[Any, Any] | None
# A name such as "bilinear", torchvision's InterpolationMode, or one of PIL's filters.
Interpolation: TypeAlias = (
    Literal["nearest", "nearest-exact", "bilinear", "bicubic", "lanczos", "box", "hamming"]
    | Literal[0, 1, 2, 3, 4, 5]
    | Enum
)
PaddingMode: TypeAlias = Literal["constant", "edge", "reflect", "symmetric"]
Range: TypeAlias = Sequence[float]

_PILS_FILTERS = dict(enumerate(["nearest", "lanczos", "bilinear", "bicubic", "box", "hamming"]))
_INTERPOLATIONS = (*_PILS_FILTERS.values(), "nearest-exact")


def as_interpolation(value: Any) -> str:
    value = getattr(value, "value", value)  # An enum of torchvision or PIL.
    if isinstance(value, int):
        if value not in _PILS_FILTERS:
            raise ValueError(f"expected an interpolation, got {value}; a size is (height, width)")
        return _PILS_FILTERS[value]
    check_choice("interpolation", value, _INTERPOLATIONS)
    return value


def as_sequence(name: str, values: Any, lengths: Sequence[int]) -> list[Any]:
    if isinstance(values, str) or not hasattr(values, "__len__") or len(values) not in lengths:
        counts = " or ".join(map(str, lengths))
        raise ValueError(f"expected {name} to be a sequence of {counts} numbers, got {values!r}")
    return list(values)


def as_integers(
    name: str, values: int | Sequence[int], lengths: Sequence[int], low: float
) -> list[int]:
    """`values` as a list of ints, each at least `low`. A single number gives a list of one."""
    numbers = as_sequence(name, values, lengths) if hasattr(values, "__len__") else [values]
    for value in numbers:
        if type(value) is not int or value < low:  # The full check is slow, and this runs often.
            check_integer(name, value, low)
    return [*map(int, numbers)]


def as_size(size: int | Sequence[int], name: str = "size") -> Size:
    sides = as_integers(name, size, (1, 2), 1)
    return sides[0], sides[-1]


def as_crop_size(size: Any, name: str = "size") -> Size:
    """As in torchvision, a single number may be a float, such as 224 / 0.875."""
    return as_size(int(size) if isinstance(size, float) and math.isfinite(size) else size, name)


def as_padding(padding: int | Sequence[int]) -> list[int]:
    """The margins at the left, top, right and bottom, from one, two or four numbers."""
    sides = as_integers("padding", padding, (1, 2, 4), -math.inf)
    return sides * (4 // len(sides))


def as_range(
    name: str, value: Range, low: float = -math.inf, high: float = math.inf
) -> tuple[float, float]:
    first, second = as_sequence(name, value, (2,))
    check_number(f"the start of {name}", first, low, high)
    check_number(f"the end of {name}", second, first, high)
    return float(first), float(second)


def as_positive_range(name: str, value: Range) -> tuple[float, float]:
    bounds = as_range(name, value, 0)
    if not bounds[0]:
        raise ValueError(f"expected {name} to be above 0, got {value!r}")
    return bounds


def as_angles(name: str, value: Any) -> tuple[float, float]:
    """The least and the greatest angle. A single number `x` means (-x, x)."""
    if hasattr(value, "__len__"):
        return as_range(name, value)
    check_number(name, value, 0)
    return -float(value), float(value)


def check_fill(fill: Fill) -> None:
    for color in fill.values() if isinstance(fill, Mapping) else [fill]:
        if color is not None:
            check_channel_values("fill", color)


def check_padding_mode(mode: object) -> None:
    check_choice("padding_mode", mode, get_args(PaddingMode))
