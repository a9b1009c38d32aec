"""Bilinear resizing of pixels on a canvas, as cv2.resize would do it, without the canvas."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import cv2
import numpy as np
from numpy.typing import DTypeLike, NDArray

Array: TypeAlias = NDArray[Any]
Color: TypeAlias = Sequence[float]

# Before version 5, remap and warpAffine round each position to 1/32 of a pixel.
_WARPS_ARE_EXACT = int(cv2.__version__.partition(".")[0]) >= 5

# The shrink factor from which it pays to pick out the pixels that are read. It must exceed 2.
PICK_FROM = 2.2
_WARP_UP_TO = 3  # A warp needs no maps, which outweighs picking for a while longer.


class Span(NamedTuple):
    """Where the pixels lie along one axis of the canvas."""

    start: int
    length: int
    canvas: int

    def suits_warp(self, count: int) -> bool:
        """Enlarging repeats the edge of the canvas, where a warp would blend in the fill."""
        if self.canvas < count:
            return 0 < self.start < self.start + self.length < self.canvas
        return self.length > 0 and self.canvas < _WARP_UP_TO * count


class _Taps(NamedTuple):
    outputs: slice  # The outputs that see any pixel; all others are pure fill.
    positions: Array  # Where each of them reads, among the picked pixels.
    picked: Array | None


def resample(
    pixels: Array,
    spans: tuple[Span, Span],
    size: tuple[int, int],
    mirrored: bool,
    fill: Color,
    recolor: Callable[[Array], Array],
) -> Array:
    """Resize the canvas to `size`. `recolor` gives float32, and sees only pixels that are read."""
    if _WARPS_ARE_EXACT and all(map(Span.suits_warp, spans, size)):
        return _warp(recolor(pixels), spans, size, mirrored, fill)
    rows = _taps(spans[0], size[0])
    columns = _taps(spans[1], size[1])
    out = filled(*size, fill)
    if not (pixels.size and rows.positions.size and columns.positions.size):
        return out
    if rows.picked is not None:
        pixels = pixels[rows.picked]
    if columns.picked is not None:
        pixels = _pick_columns(pixels, columns.picked)
    outputs, positions = columns.outputs, columns.positions
    if mirrored:
        outputs, positions = slice(size[1] - outputs.stop, size[1] - outputs.start), positions[::-1]
    interpolate = _remap if _WARPS_ARE_EXACT else _blend
    interpolate(recolor(pixels), rows.positions, positions, fill, out[rows.outputs, outputs])
    return out


def filled(height: int, width: int, color: Color, dtype: DTypeLike = np.float32) -> Array:
    image = np.empty((height, width, len(color)), dtype)
    image[0] = color
    image[1:] = image[0]  # Row by row is far faster than colour by colour.
    return image


def _taps(span: Span, count: int) -> _Taps:
    shrink = span.canvas / count
    positions = np.arange(0.5, count) * shrink - (0.5 + span.start)
    if shrink < 1:  # cv2.resize repeats the edge of the canvas.
        positions = positions.clip(-span.start, span.canvas - 1 - span.start)
    first = int(positions.searchsorted(-1, "right"))
    outputs = slice(first, int(positions.searchsorted(span.length)))
    positions = positions[outputs]
    if shrink < PICK_FROM or not positions.size:
        return _Taps(outputs, positions, None)
    before = np.floor(positions).astype(np.intp)
    pairs = (before[:, None] + (0, 1)).ravel()
    positions = positions - before + np.arange(0, len(pairs), 2) - (before[0] < 0)
    return _Taps(outputs, positions, pairs[(pairs >= 0) & (pairs < span.length)])


def _pick_columns(pixels: Array, picked: Array) -> Array:
    if pixels.dtype != np.uint8:
        return pixels.take(picked, axis=1)
    # NumPy copies three-byte items so slowly that two transposes are cheaper.
    return np.atleast_3d(cv2.transpose(cv2.transpose(pixels)[picked]))


def _warp(
    pixels: Array, spans: tuple[Span, Span], size: tuple[int, int], mirrored: bool, fill: Color
) -> Array:
    rows, columns = spans
    y_step, x_step = rows.canvas / size[0], columns.canvas / size[1]
    y, x = y_step / 2 - 0.5 - rows.start, x_step / 2 - 0.5 - columns.start
    if mirrored:
        x, x_step = x + x_step * (size[1] - 1), -x_step
    to_source = np.array([[x_step, 0, x], [0, y_step, y]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(pixels, to_source, size[::-1], None, flags, cv2.BORDER_CONSTANT, fill)


def _remap(pixels: Array, ys: Array, xs: Array, fill: Color, out: Array) -> None:
    x_map, y_map = np.empty((2, len(ys), len(xs)), np.float32)
    x_map[:] = xs.astype(np.float32)
    y_map[:] = ys.astype(np.float32)[:, None]
    cv2.remap(pixels, x_map, y_map, cv2.INTER_LINEAR, out, cv2.BORDER_CONSTANT, fill)


def _blend(pixels: Array, ys: Array, xs: Array, fill: Color, out: Array) -> None:
    framed = cv2.copyMakeBorder(pixels, 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=fill)
    columns = cv2.transpose(_blend_rows(framed, ys + 1))
    cv2.transpose(_blend_rows(columns, xs + 1), out)


def _blend_rows(pixels: Array, positions: Array) -> Array:
    before = positions.astype(np.intp)
    upper, lower = pixels.take(before, axis=0), pixels.take(before + 1, axis=0, mode="clip")
    lower -= upper
    lower *= (positions - before).astype(np.float32).reshape(-1, *[1] * (pixels.ndim - 1))
    lower += upper
    return lower
