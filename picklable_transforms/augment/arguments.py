"""The arguments that torchvision's transforms share, in all the forms that it accepts."""

import math
from collections.abc import Mapping, Sequence
from enum import Enum
from typing import Any, Literal, TypeAlias

import numpy as np

from .._transforms.checks import check_choice, check_integer, check_number
from .._transforms.imaging.color.channel_values import check_channel_values, for_channels
from .._transforms.imaging.geometry.move import INTERPOLATIONS
from .._transforms.imaging.pixels import Color, Size, fits

Fill: TypeAlias = float | Sequence[float] | None
# `Enum` stands for torchvision's InterpolationMode and PIL's Resampling. 0, 2 and 3 are PIL's
# NEAREST, BILINEAR and BICUBIC.
Interpolation: TypeAlias = (
    Literal["nearest", "nearest-exact", "bilinear", "bicubic", 0, 2, 3] | Enum
)
Range: TypeAlias = Sequence[float]

# Our "nearest" is torchvision's "nearest-exact", which does not shift the image by half a pixel.
_INTERPOLATION_ALIASES = {0: "nearest", 2: "bilinear", 3: "bicubic", "nearest-exact": "nearest"}


def as_interpolation(value: Any) -> str:
    value = getattr(value, "value", value)  # An enum of torchvision or PIL.
    if isinstance(value, str | int):
        value = _INTERPOLATION_ALIASES.get(value, value)
    check_choice("interpolation", value, INTERPOLATIONS)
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


def as_padding(padding: int | Sequence[int], low: float = -math.inf) -> list[int]:
    """The margins at the left, top, right and bottom, from one, two or four numbers."""
    sides = as_integers("padding", padding, (1, 2, 4), low)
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
    if isinstance(fill, Mapping):
        raise TypeError(
            "a dict is not supported as fill: give the image's colour, and Compose(mask_fill=...) "
            "for a semantic mask"
        )
    if fill is not None:
        check_channel_values("fill", fill)


def as_color(fill: Fill, channels: int, dtype: np.dtype[Any]) -> Color:
    """`fill` as one value of `dtype` for each channel."""
    color = for_channels("fill", 0 if fill is None else fill, channels)
    if not any(color):
        return color
    if not fits(color, dtype):
        raise ValueError(f"expected a fill that fits in the image's {dtype}, got {fill!r}")
    if dtype.kind != "f" and 0 < max(color) < 1:
        raise ValueError(f"expected a fill in the units of the image's {dtype}, got {fill!r}")
    return color if dtype.kind == "f" else [*map(round, color)]


def check_padding_mode(mode: object) -> None:
    if mode != "constant":
        raise ValueError(f"padding_mode={mode!r} is not supported: only 'constant' is")
