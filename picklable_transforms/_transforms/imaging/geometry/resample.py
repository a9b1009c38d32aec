"""Bilinear resizing of pixels on a canvas, as cv2.resize would do it, without the canvas.

This serves the SSD steps. `warp` serves augment, whose moves may turn the image.
"""

import math

import cv2
import numpy as np

from ...values import Array
from ..pixels import Color, Recolor

# OpenCV 4's remap and warpAffine round each position to 1/32 of a pixel. OpenCV 5 does so only
# for images of two channels.
WARPS_ARE_EXACT = int(cv2.__version__.partition(".")[0]) >= 5

# From this shrink factor on, it is faster to pick out first the rows and columns that are read.
# It must exceed 2, so that no two outputs read the same pixel.
MIN_SHRINK_TO_PICK = 2.2
_MAX_SHRINK_TO_WARP = 3  # Below this shrink factor, warpAffine beats picking, as it needs no maps.


class Axis:
    """One axis of a resize: `length` pixels lie at `start` on a `canvas`, which becomes `size`.

    Only `count` output pixels, from index `first`, show any of the image; the others are pure fill.
    The first of them reads the image at position `origin`, and each next one `step` further on.
    """

    def __init__(self, start: int, length: int, canvas: int, size: int) -> None:
        self._length, self._edges = length, (-start, canvas - 1 - start)
        self.step = canvas / size
        self.first = max(math.floor((start - 0.5) / self.step + 0.5), 0)
        stop = min(math.ceil((start + length + 0.5) / self.step - 0.5), size)
        self.count = max(stop - self.first, 0) if length else 0
        self.origin = (self.first + 0.5) * self.step - 0.5 - start

    def suits_warp(self) -> bool:
        """Whether warpAffine is both right and the fastest way for this axis.

        It is wrong for enlarging an image that touches the canvas's edge: cv2.resize repeats that
        edge, but a warp blends in the fill.
        """
        is_inside = self._edges[0] < 0 and self._length <= self._edges[1]
        return is_inside if self.step < 1 else self.step < _MAX_SHRINK_TO_WARP

    def taps(self) -> tuple[Array, Array | None]:
        """The position that each output reads, and the indices to pick out first, or None.

        With indices, the positions count within the picked pixels.
        """
        positions = np.arange(self.count) * self.step + self.origin
        if self.step < MIN_SHRINK_TO_PICK:
            return positions.clip(*self._edges) if self.step < 1 else positions, None
        before = np.floor(positions).astype(np.intp)
        pairs = (before[:, None] + (0, 1)).ravel()
        skipped = np.count_nonzero(pairs[:2] < 0)
        positions += np.arange(-skipped, len(pairs) - skipped, 2) - before
        return positions, pairs[skipped : pairs.searchsorted(self._length)]


def resample(
    pixels: Array,
    rows: Axis,
    columns: Axis,
    mirrored: bool,
    fill: Color,
    recolor: Recolor,
) -> Array:
    """The part of the resized canvas that shows the image.

    `recolor` must return float32. It runs before the interpolation, but after any picking.
    """
    can_warp = WARPS_ARE_EXACT and len(fill) != 2
    if can_warp and rows.suits_warp() and columns.suits_warp():
        return _warp(recolor(pixels), rows, columns, mirrored, fill)
    (ys, picked_rows), (xs, picked_columns) = rows.taps(), columns.taps()
    if picked_rows is not None:
        pixels = pixels[picked_rows]
    if picked_columns is not None and pixels.size:
        pixels = pick_columns(pixels, picked_columns)
    if not pixels.size:  # Rounding put the only output just past the pixels.
        return np.full((rows.count, columns.count, len(fill)), fill, np.float32)
    interpolate = _remap if can_warp else _blend
    return interpolate(recolor(pixels), ys, xs[::-1] if mirrored else xs, fill)


def pick_columns(pixels: Array, picked: Array) -> Array:
    if pixels.itemsize > 1 or pixels.shape[2] > 4 or not picked.size:
        return pixels.take(picked, axis=1)
    # NumPy copies small items so slowly that two transposes are cheaper.
    columns = cv2.transpose(pixels.view(np.uint8)).take(picked, axis=0)
    return cv2.transpose(columns).reshape(len(pixels), len(picked), -1).view(pixels.dtype)


def _warp(pixels: Array, rows: Axis, columns: Axis, mirrored: bool, fill: Color) -> Array:
    x, x_step = columns.origin, columns.step
    if mirrored:
        x, x_step = x + x_step * (columns.count - 1), -x_step
    to_source = np.array([[x_step, 0, x], [0, rows.step, rows.origin]])
    size, flags = (columns.count, rows.count), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(pixels, to_source, size, None, flags, cv2.BORDER_CONSTANT, fill)


def _remap(pixels: Array, ys: Array, xs: Array, fill: Color) -> Array:
    x_map, y_map = np.empty((2, len(ys), len(xs)), np.float32)
    x_map[:] = xs.astype(np.float32)
    y_map[:] = ys.astype(np.float32)[:, None]
    return cv2.remap(pixels, x_map, y_map, cv2.INTER_LINEAR, None, cv2.BORDER_CONSTANT, fill)


def _blend(pixels: Array, ys: Array, xs: Array, fill: Color) -> Array:
    framed = cv2.copyMakeBorder(pixels, 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=fill)
    return cv2.transpose(_blend_rows(cv2.transpose(_blend_rows(framed, ys + 1)), xs + 1))


def _blend_rows(pixels: Array, positions: Array) -> Array:
    before = positions.astype(np.intp)
    upper, lower = pixels.take(before, axis=0), pixels.take(before + 1, axis=0, mode="clip")
    lower -= upper
    lower *= (positions - before).astype(np.float32).reshape(-1, *[1] * (pixels.ndim - 1))
    lower += upper
    return lower
