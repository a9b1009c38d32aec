"""Looking at the image from another side."""

from itertools import combinations
from typing import TypeAlias

import numpy as np

from .._transforms.checks import check_number
from .._transforms.imaging.geometry.move import Move, crosses_horizon, scaling
from .._transforms.imaging.pixels import Size
from .._transforms.values import Array
from .arguments import Fill, Interpolation
from .builtin_move import BuiltinMove
from .draws import Source, below
from .parts.part import Part
from .plans import Form
from .step import Params

Corners: TypeAlias = tuple[tuple[int, int], ...]  # Each is (x, y), clockwise from the top left.


class RandomPerspective(BuiltinMove):
    """Pull each corner of the image inwards. A box becomes the box around its corners.

    Args:
        distortion_scale: How far a corner may go, as a share of the way to the middle.
        p: The probability, from 0 to 1.
        interpolation: An `InterpolationMode`, or its name, such as "nearest" or "bicubic".
        fill: The colour outside the image: a number or one per channel, in the image's own units.
    """

    distortion_scale: float = 0.5
    p: float = 0.5
    interpolation: Interpolation = "bilinear"
    fill: Fill = 0

    def validate(self) -> None:
        super().validate()
        check_number("distortion_scale", self.distortion_scale, 0, 1)
        check_number("p", self.p, 0, 1)

    def make_params(self, height: int, width: int, rng: Source) -> Params:
        if rng.random() >= self.p:
            return {"corners": None}

        def near(end: int, side: int) -> int:
            choices = int(self.distortion_scale * (side // 2)) + 1
            return below(rng, choices) + (side - choices if end else 0)

        corners = _corners(height, width)
        return {"corners": tuple((near(x, width), near(y, height)) for x, y in corners)}

    def transform(self, height: int, width: int, params: Params) -> tuple[Array, Size]:
        return _taking(_corners(height, width), params["corners"]), (height, width)

    def _plan(self, form: Form) -> None:
        """Only the draws tell whether the engine serves it."""

    def _serves(self, part: Part, move: Move) -> bool:
        """A strong distortion can fold the image over its horizon, which only v2 draws."""
        return not crosses_horizon(move.rows[2], move.before) and super()._serves(part, move)

    def _kernels_params(self, size: Size, params: Params) -> Params | None:
        if params["corners"] is None:
            return None
        back = np.linalg.inv(_taking(_corners(*size), params["corners"]))
        return {"coefficients": (back / back[2, 2]).ravel()[:8].tolist()}


def _corners(height: int, width: int) -> Corners:
    return (0, 0), (width - 1, 0), (width - 1, height - 1), (0, height - 1)


def _taking(starts: Corners, ends: Corners | None) -> Array:
    """The matrix that takes four points to four others, unless three of those are in a line."""
    if ends is None or starts == ends or _has_three_in_line(ends):
        return scaling()
    rows = []
    for (x, y), (u, v) in zip(starts, ends, strict=True):
        rows += [(x, y, 1, 0, 0, 0, -u * x, -u * y), (0, 0, 0, x, y, 1, -v * x, -v * y)]
    return np.append(np.linalg.solve(rows, np.ravel(ends)), 1).reshape(3, 3)


def _has_three_in_line(points: Corners) -> bool:
    return any(
        (b[0] - a[0]) * (c[1] - a[1]) == (b[1] - a[1]) * (c[0] - a[0])
        for a, b, c in combinations(points, 3)
    )
