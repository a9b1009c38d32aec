"""One matrix between two canvases. Pixel (0, 0) covers x and y from 0 to 1."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate

import numpy as np

from ...core.values import Array
from ..pixels import Color, Size, Window, whole

INTERPOLATIONS = ("nearest", "bilinear", "bicubic")  # From the coarsest to the finest.

# A length in pixels: far above the rounding error of float64, and far below what can be seen.
TINY = 1e-6


def scaling(x: float = 1, y: float = 1, left: float = 0, top: float = 0) -> Array:
    """The matrix that scales by `x` and `y`, and then shifts by `left` and `top`."""
    return np.array([[x, 0, left], [0, y, top], [0, 0, 1]], np.float64)


def move_points(matrix: Array, points: Array) -> Array:
    """`points` has x and y along its last axis."""
    moved = points @ matrix[:, :2].T + matrix[:, 2]
    return moved[..., :2] / moved[..., 2:]


@dataclass
class Move:
    """Takes a canvas of size `before` onto one of size `after`, and fills what is left bare."""

    matrix: Array
    before: Size
    after: Size
    fill: Color = (0,)
    interpolation: str = "nearest"
    antialias: bool = False

    def __post_init__(self) -> None:
        (a, b, x), (c, d, y), last_row = self._rows = self.matrix.tolist()
        self.is_affine = last_row == [0, 0, 1]
        self.keeps_axes = self.is_affine and b == c == 0
        self.swaps_axes = self.is_affine and a == d == 0
        # Whether it only rearranges whole pixels, as a crop, a pad, a flip or a quarter turn does.
        self.is_exact = (
            (self.keeps_axes or self.swaps_axes)
            and abs(a + b) == abs(c + d) == 1
            and x.is_integer()
            and y.is_integer()
        )

    @cached_property
    def inverse(self) -> Array:
        inverse = np.linalg.inv(self.matrix)
        # Halving puts every pixel centre on the line between two others. Rounding must not choose.
        return inverse if self.is_exact else scaling(left=TINY, top=TINY) @ inverse

    def is_identity(self) -> bool:
        return self.before == self.after and self._rows == [[1, 0, 0], [0, 1, 0], [0, 0, 1]]

    def is_resize(self) -> bool:
        return self._fills_canvas(mirrored=False)

    def keeps_everything(self) -> bool:
        """Whether it is a resize or a flip, which neither cuts nor adds anything."""
        return self._fills_canvas(mirrored=True)

    def _fills_canvas(self, mirrored: bool) -> bool:
        for axis in (0, 1):
            start, scale = self._rows[axis][2], self._rows[axis][axis]
            ends = [start, start + scale * self.before[1 - axis]]
            low, high = sorted(ends) if mirrored else ends
            if abs(low) + abs(high - self.after[1 - axis]) > TINY:
                return False
        return self.keeps_axes

    def growth(self, points: Array) -> Array:
        """The factor by which it enlarges an area around each of `points`."""
        depths = points @ self.matrix[2, :2] + self.matrix[2, 2]
        return np.abs(np.linalg.det(self.matrix) / depths**3)

    def then(self, later: "Move") -> "Move":
        both = Move(
            later.matrix @ self.matrix,
            self.before,
            later.after,
            self.fill,
            max(self.interpolation, later.interpolation, key=INTERPOLATIONS.index),
            self.antialias or later.antialias,
        )
        both.inverse = self.inverse @ later.inverse
        return both

    def parts(self) -> list["Move"]:
        """A crop, a resize and a pad, if it comes down to these. Otherwise itself."""
        if self.is_exact:
            return [replace(self, interpolation="nearest", antialias=False)]
        across, down = self._whole_overlap(0), self._whole_overlap(1)
        if across is None or down is None:
            return [self]
        (columns, new_columns), (rows, new_rows) = across, down
        cropped, resized = (len(rows), len(columns)), (len(new_rows), len(new_columns))
        resize = scaling(resized[1] / cropped[1], resized[0] / cropped[0])
        return [
            Move(scaling(left=-columns.start, top=-rows.start), self.before, cropped, self.fill),
            Move(resize, cropped, resized, self.fill, self.interpolation, self.antialias),
            Move(scaling(1, 1, new_columns.start, new_rows.start), resized, self.after, self.fill),
        ]

    def _whole_overlap(self, axis: int) -> tuple[range, range] | None:
        """What the canvases share along x or y, on each, if that is whole pixels on both."""
        start, scale = self._rows[axis][2], self._rows[axis][axis]
        if not self.keeps_axes or scale < 0:
            return None
        low, high = max(start, 0), min(start + scale * self.before[1 - axis], self.after[1 - axis])
        ends = [(low - start) / scale, (high - start) / scale, low, high]
        if high - low < 0.5 or any(abs(end - round(end)) > TINY for end in ends):
            return None
        return range(*map(round, ends[:2])), range(*map(round, ends[2:]))

    def reach(self, window: Window) -> Window:
        """A window of the later canvas that holds all that `window` of the earlier one becomes."""
        rows, columns = window
        (a, b, c), (d, e, f), (g, h, i) = self._rows
        xs, ys = [], []
        for x in (columns.start, columns.stop):
            for y in (rows.start, rows.stop):
                if (depth := g * x + h * y + i) <= 0:  # Beyond the horizon of a perspective.
                    return whole(self.after)
                xs.append((a * x + b * y + c) / depth)
                ys.append((d * x + e * y + f) / depth)
        return _centres_among(ys, self.after[0]), _centres_among(xs, self.after[1])

    def bare(self, window: Window) -> Array | None:
        """Which pixels of `window` come from outside the earlier canvas, if any do."""
        rows, columns = window
        xs, ys = centres(columns), centres(rows)
        left, right, top, bottom = xs[0], xs[-1], ys[0], ys[-1]
        (height, width), (x, y, depth) = self.before, self.inverse
        bare = None
        # Each edge of the earlier canvas is a line, with a * x + b * y + c >= 0 on its inner side.
        for a, b, c in np.array([x, y, width * depth - x, height * depth - y]).tolist():
            if min(a * left, a * right) + min(b * top, b * bottom) + c < 0:
                beyond = a * xs < (-b * ys - c)[:, None]
                bare = beyond if bare is None else bare | beyond
        return bare


def to_the_end(moves: Sequence[Move]) -> list[Move]:
    """Each of `moves`, joined with all that follow it."""
    return [*accumulate(reversed(moves), lambda rest, move: move.then(rest))][::-1]


def centres(pixels: range) -> Array:
    return np.arange(pixels.start + 0.5, pixels.stop)


def _centres_among(positions: list[float], length: int) -> range:
    slack = 0.01  # For the rounding of positions in OpenCV's warps.
    start = max(math.ceil(min(positions) - 0.5 - slack), 0)
    return range(start, min(math.floor(max(positions) + 0.5 + slack), length))
