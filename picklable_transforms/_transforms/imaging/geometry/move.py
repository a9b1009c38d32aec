"""One matrix between two canvases. Pixel (0, 0) covers x and y from 0 to 1."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np

from ...values import Array
from ..pixels import Color, Size, Window, whole

INTERPOLATIONS = ("nearest", "bilinear", "bicubic")  # From the coarsest to the finest.

# A length in pixels: far above the rounding error of float64, and far below what can be seen.
TINY = 1e-6


def scaling(x: float = 1, y: float = 1, left: float = 0, top: float = 0) -> Array:
    """The matrix that scales by `x` and `y`, and then shifts by `left` and `top`."""
    return np.array((x, 0.0, left, 0.0, y, top, 0.0, 0.0, 1.0)).reshape(3, 3)


def move_points(matrix: Array, points: Array) -> Array:
    """`points` has x and y along its last axis."""
    moved = points @ matrix[:, :2].T + matrix[:, 2]
    return moved[..., :2] / moved[..., 2:]


def crosses_horizon(last_row: Sequence[float], size: Size) -> bool:
    """Whether a matrix with this last row sends a part of an image to infinity, or beyond."""
    g, h, i = last_row
    return i + min(g * size[1], 0) + min(h * size[0], 0) <= 0


@dataclass
class Move:
    """Takes a canvas of size `before` onto one of size `after`, and fills what it leaves empty."""

    matrix: Array
    before: Size
    after: Size
    fill: Color = (0,)
    interpolation: str = "nearest"
    antialias: bool = False

    def __post_init__(self) -> None:
        (a, b, x), (c, d, y), last_row = self.rows = self.matrix.tolist()
        self.is_affine = last_row == [0, 0, 1]
        self.keeps_axes = self.is_affine and b == c == 0
        self.swaps_axes = self.is_affine and a == d == 0
        # An exact move only rearranges whole pixels: a crop, a pad, a flip or a quarter turn.
        self.is_exact = (
            (self.keeps_axes or self.swaps_axes)
            and abs(a + b) == abs(c + d) == 1
            and x.is_integer()
            and y.is_integer()
        )
        if self.is_exact:
            self.interpolation, self.antialias = "nearest", False
        # A resize or a flip keeps everything: it cuts nothing off, and adds no margin.
        self.keeps_everything = (
            self.keeps_axes
            and _spans(x, x + a * self.before[1], self.after[1])
            and _spans(y, y + d * self.before[0], self.after[0])
        )
        self.is_resize = self.keeps_everything and a > 0 and d > 0
        self.is_identity = self.is_resize and self.is_exact

    def with_fill(self, fill: Color) -> "Move":
        other = object.__new__(Move)  # Several times as fast as `dataclasses.replace`.
        vars(other).update(vars(self), fill=fill)
        return other

    @property
    def shrinks(self) -> bool:
        return self.after[0] < self.before[0] or self.after[1] < self.before[1]

    @cached_property
    def inverse(self) -> Array:
        # When the size is halved, each new pixel's centre lies exactly between two old pixels. The
        # nudge breaks that tie the same way every time.
        nudge = 0 if self.is_exact else TINY
        if not self.is_affine:
            return scaling(left=nudge, top=nudge) @ np.linalg.inv(self.matrix)
        (a, b, x), (c, d, y), _ = self.rows  # Python inverts so small a matrix faster than NumPy.
        determinant = a * d - b * c
        a, b, c, d = d / determinant, -b / determinant, -c / determinant, a / determinant
        return np.array([[a, b, nudge - a * x - b * y], [c, d, nudge - c * x - d * y], [0, 0, 1]])

    @cached_property
    def source_indices(self) -> tuple[Array, Array]:
        """The source index of each new row and column, for a move that keeps or swaps the axes."""
        (a, b, x), (c, d, y), _ = self.inverse.tolist()
        (height, width), (rows, columns) = self.before, self.after
        if self.swaps_axes:
            return _nearest_indices(rows, b, x, width), _nearest_indices(columns, c, y, height)
        return _nearest_indices(rows, d, y, height), _nearest_indices(columns, a, x, width)

    def growth(self, points: Array) -> Array:
        """The factor by which the move enlarges a small area around each of `points`."""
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
        """The move as a crop, a resize and a pad, if these equal it. Otherwise just `[self]`."""
        if self.is_exact or self.is_resize or not self.keeps_axes:
            return [self]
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
        """Where the canvases overlap along x (axis 0) or y, in old pixels and in new pixels.

        None if the move mirrors that axis, or the overlap is empty or ends within a pixel.
        """
        start, scale = self.rows[axis][2], self.rows[axis][axis]
        if scale < 0:
            return None
        low, high = max(start, 0), min(start + scale * self.before[1 - axis], self.after[1 - axis])
        ends = [(low - start) / scale, (high - start) / scale, low, high]
        if high - low < 0.5 or any(abs(end - round(end)) > TINY for end in ends):
            return None
        return range(*map(round, ends[:2])), range(*map(round, ends[2:]))

    def destination(self, window: Window) -> Window:
        """A window of the new canvas that holds `window` of the old one, once it has moved."""
        rows, columns = window
        (a, b, c), (d, e, f), (g, h, i) = self.rows
        if self.keeps_axes:
            xs = [a * columns.start + c, a * columns.stop + c]
            ys = [e * rows.start + f, e * rows.stop + f]
            return _pixels_between(ys, self.after[0]), _pixels_between(xs, self.after[1])
        xs, ys = [], []
        for x in (columns.start, columns.stop):
            for y in (rows.start, rows.stop):
                if (depth := g * x + h * y + i) <= 0:  # Beyond the horizon of a perspective.
                    return whole(self.after)
                xs.append((a * x + b * y + c) / depth)
                ys.append((d * x + e * y + f) / depth)
        return _pixels_between(ys, self.after[0]), _pixels_between(xs, self.after[1])

    def outside_source(self, window: Window) -> Array | None:
        """A mask of the pixels in `window` that come from outside the old canvas, or None."""
        rows, columns = window
        left, right = columns[0] + 0.5, columns[-1] + 0.5
        top, bottom = rows[0] + 0.5, rows[-1] + 0.5
        (height, width), (x, y, (g, h, i)) = self.before, self.inverse.tolist()
        far_edges = [
            (g * n - a, h * n - b, i * n - c) for n, (a, b, c) in [(width, x), (height, y)]
        ]
        outside = None
        # Each edge of the old canvas is a line, with a * x + b * y + c >= 0 on its inner side.
        for a, b, c in [x, y, *far_edges]:
            if min(a * left, a * right) + min(b * top, b * bottom) + c < 0:
                beyond = a * _pixel_centres(columns) < (-b * _pixel_centres(rows) - c)[:, None]
                outside = beyond if outside is None else outside | beyond
        return outside


def joined_with_later(moves: Sequence[Move]) -> list[Move]:
    """For each of `moves`, the single Move from its old canvas to the final one."""
    return [*accumulate(reversed(moves), lambda rest, move: move.then(rest))][::-1]


def _pixel_centres(pixels: range) -> Array:
    return np.arange(pixels.start + 0.5, pixels.stop)


def _nearest_indices(count: int, step: float, start: float, length: int) -> Array:
    pixels = (_pixel_centres(range(count)) * step + start).astype(np.intp)
    return np.minimum(np.maximum(pixels, 0), length - 1)


def _spans(start: float, end: float, length: int) -> bool:
    return abs(min(start, end)) + abs(max(start, end) - length) < TINY


def _pixels_between(positions: list[float], length: int) -> range:
    slack = 0.01  # For the rounding of positions in OpenCV's warps.
    start = max(math.ceil(min(positions) - 0.5 - slack), 0)
    return range(start, min(math.floor(max(positions) + 0.5 + slack), length))
