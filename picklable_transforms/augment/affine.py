"""Steps that turn and shear the image."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._transforms.checks import check_flag, check_number
from .._transforms.imaging.geometry.move import scaling
from .._transforms.imaging.pixels import Size
from .._transforms.randomness import between
from .._transforms.values import Array
from .arguments import Fill, Interpolation, Range, as_angles, as_positive_range, as_sequence
from .builtin_move import BuiltinMove
from .draws import Source
from .step import Params


class RandomRotation(BuiltinMove):
    """Turn the image anticlockwise by a random angle. A box becomes the box around its corners.

    Args:
        degrees: The least and the greatest angle in degrees, or a number `x` for (-x, x).
        interpolation: An `InterpolationMode`, or its name, such as "nearest" or "bicubic".
        expand: Whether the result grows to hold the whole image. `center` then has no effect.
        center: The (x, y) to turn about, in pixels. By default, the middle.
        fill: The colour outside the image: a number or one per channel, in the image's own units.
    """

    degrees: float | Range
    interpolation: Interpolation = "nearest"
    expand: bool = False
    center: Sequence[float] | None = None
    fill: Fill = 0

    _fits_any_size = True

    def validate(self) -> None:
        super().validate()
        vars(self)["degrees"] = as_angles("degrees", self.degrees)
        check_flag("expand", self.expand)
        _check_pair("center", self.center)

    def make_params(self, height: int, width: int, rng: Source) -> Params:
        return {"angle": between(rng, *vars(self)["degrees"])}

    def transform(self, height: int, width: int, params: Params) -> tuple[Array, Size]:
        turn = _clockwise(-params["angle"])
        if not self.expand:
            return _about(self.center, height, width, turn), (height, width)
        cos, sin = np.abs(turn[0, :2]).tolist()
        rows = _covering(height, cos * height + sin * width)
        columns = _covering(width, cos * width + sin * height)
        shift = scaling(left=(columns - width) / 2, top=(rows - height) / 2)
        return shift @ _about(None, height, width, turn), (rows, columns)


class RandomAffine(BuiltinMove):
    """Shear, turn clockwise, scale and shift. A box becomes the box around its corners.

    Args:
        degrees: The least and the greatest angle in degrees, or a number `x` for (-x, x).
        translate: The greatest shift either way, as shares of the (width, height), from 0 to 1.
        scale: The least and the greatest factor; above 0.
        shear: Angles along x, given as `degrees` are, or four numbers for x and then y.
        interpolation: An `InterpolationMode`, or its name, such as "nearest" or "bicubic".
        fill: The colour outside the image: a number or one per channel, in the image's own units.
        center: The (x, y), in pixels, that stays in place until the shift. By default, the middle.
    """

    degrees: float | Range
    translate: Sequence[float] | None = None
    scale: Range | None = None
    shear: float | Sequence[float] | None = None
    interpolation: Interpolation = "nearest"
    fill: Fill = 0
    center: Sequence[float] | None = None

    def validate(self) -> None:
        super().validate()
        vars(self)["degrees"] = as_angles("degrees", self.degrees)
        _check_pair("translate", self.translate, 0, 1)
        if self.scale is not None:
            as_positive_range("scale", self.scale)
        if self.shear is not None:
            vars(self)["shear"] = _as_shear(self.shear)
        _check_pair("center", self.center)

    def make_params(self, height: int, width: int, rng: Source) -> Params:
        angle, shift = between(rng, *vars(self)["degrees"]), [0, 0]
        if self.translate is not None:
            reaches = self.translate[0] * width, self.translate[1] * height
            shift = [round(between(rng, -reach, reach)) for reach in reaches]
        scale = 1.0 if self.scale is None else between(rng, *self.scale)
        limits: Any = self.shear or ()
        x, y = (between(rng, *pair) if pair else 0.0 for pair in (limits[:2], limits[2:]))
        return {"angle": angle, "translate": tuple(shift), "scale": scale, "shear": (x, y)}

    def transform(self, height: int, width: int, params: Params) -> tuple[Array, Size]:
        x, y = (-math.tan(math.radians(angle)) for angle in params["shear"])
        shear = np.array([[1, x, 0], [y, 1 + x * y, 0], [0, 0, 1]])  # Along x, and then along y.
        linear = scaling(params["scale"], params["scale"]) @ _clockwise(params["angle"]) @ shear
        matrix = _about(self.center, height, width, linear)
        matrix[:2, 2] += params["translate"]
        return matrix, (height, width)


def _as_shear(shear: float | Sequence[float]) -> tuple[float, ...]:
    if not hasattr(shear, "__len__"):
        return as_angles("shear", shear)
    angles = as_sequence("shear", shear, (2, 4))
    return as_angles("shear", angles[:2]) + (as_angles("shear", angles[2:]) if angles[2:] else ())


def _check_pair(
    name: str, pair: Sequence[float] | None, low: float = -math.inf, high: float = math.inf
) -> None:
    if pair is not None:
        for value in as_sequence(name, pair, (2,)):
            check_number(f"each of {name}", value, low, high)


def _clockwise(degrees: float) -> Array:
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    if not degrees % 90:  # A quarter turn is exact, and needs no resampling.
        cos, sin = round(cos), round(sin)
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]], np.float64)


def _about(center: Sequence[float] | None, height: int, width: int, linear: Array) -> Array:
    x, y = (width / 2, height / 2) if center is None else center
    return scaling(left=x, top=y) @ linear @ scaling(left=-x, top=-y)


def _covering(side: int, extent: float) -> int:
    """The new length of `side` that covers `extent`.

    Unless `extent` is whole already, both ends of the side move by the same number of pixels.
    """
    if extent.is_integer():
        return int(extent)
    return side + 2 * math.ceil(round((extent - side) / 2, 4))
