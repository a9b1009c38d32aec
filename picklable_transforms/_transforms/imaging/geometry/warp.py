"""Resampling pixels through a Move.

Only a window of the result is computed. Up to rounding, it equals that part of the whole result.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import pairwise, product

import cv2
import numpy as np

from ...values import Array
from ..pixels import BYTE, FLOAT32, Color, Window, rounded_to, slices, whole
from .move import Move, move_points, scaling
from .resample import WARPS_ARE_EXACT, pick_columns
from .shrink import resize_in_torch

_CV2_INTERPOLATIONS = {
    "nearest": cv2.INTER_NEAREST,
    "bilinear": cv2.INTER_LINEAR,
    "bicubic": cv2.INTER_CUBIC,
}
_FAST_DTYPES = (BYTE, FLOAT32, np.dtype(np.uint16))
_TILE_SIDE = 128


def nearest(pixels: Array, move: Move, window: Window) -> Array:
    """`window` of the moved image, by the nearest pixel. Beyond the image, its edge repeats.

    Values are only copied, so any dtype will do.
    """
    if move.swaps_axes:
        pixels = pixels.swapaxes(0, 1)
    elif not move.keeps_axes:
        as_bytes = np.ascontiguousarray(pixels).view(np.uint8)
        copy = partial(_warp, move=move, window=window, interpolation="nearest", fill=None)
        return _by_channels(as_bytes, lambda part, _: copy(part)).view(pixels.dtype)
    rows, columns = slices(window)
    ys, xs = move.source_indices[0][rows], move.source_indices[1][columns]
    # Python's integers slice faster than NumPy's.
    top, bottom = sorted((ys.item(0), ys.item(-1)))
    left, right = sorted((xs.item(0), xs.item(-1)))
    part = pixels[top : bottom + 1, left : right + 1]
    if len(part) < 2 * len(ys):  # Picking the rows last is faster, unless most are left out.
        return pick_columns(part, xs - left).take(ys - top, 0)
    return pick_columns(part[ys - top], xs - left)


def interpolate(pixels: Array, move: Move, window: Window, fill: Color | None) -> Array:
    """`window` of the moved image, by bilinear or bicubic interpolation.

    The image's edges blend into `fill`, or repeat if `fill` is None.
    """
    dtype = pixels.dtype
    if dtype not in _FAST_DTYPES:
        pixels = pixels.astype(np.result_type(dtype, np.float32))
    if fill is None and move.is_resize:
        result = _resize(pixels, move, window)
    else:
        if move.antialias:
            pixels, move = _prefiltered(pixels, move)
        warp = partial(_warp, move=move, window=window, interpolation=move.interpolation)
        result = _by_channels(pixels, lambda part, which: warp(part, fill=fill and fill[which]))
    return rounded_to(dtype, result)


def paint(pixels: Array, where: Array | None, fill: Color) -> None:
    """Set the pixels that `where` selects to `fill`, in place."""
    if where is not None:
        # NumPy assigns ten times as fast when each pixel is viewed as a single item.
        item = f"V{pixels.itemsize * pixels.shape[2]}"
        pixels.view(item)[..., 0][where] = np.array(fill, pixels.dtype).view(item)


def _resize(pixels: Array, move: Move, window: Window) -> Array:
    if move.interpolation == "bicubic" or (move.antialias and move.shrinks):
        resized = resize_in_torch(pixels, move.after, move.interpolation, move.antialias)
        return resized[slices(window)]
    if _warps_exactly(pixels):
        return _by_channels(pixels, lambda part, _: _warp(part, move, window, "bilinear", None))
    return _by_channels(pixels, lambda part, _: cv2.resize(part, move.after[::-1]))[slices(window)]


def _prefiltered(pixels: Array, move: Move) -> tuple[Array, Move]:
    """The part of `pixels` that `move` reads, shrunk with antialiasing, and the move that remains.

    A warp cannot antialias, so this resize comes first. It shrinks only part of the way, so that
    it and the warp each do half of the blurring of one antialiased resize.
    """
    middle = np.array(move.after[::-1]) / 2
    centre, *beside = move_points(move.inverse, middle + np.eye(3, 2, -1))
    x_step, y_step = (np.hypot(*(np.array(beside) - centre)) / math.sqrt(2)).clip(1).tolist()
    read = Move(move.inverse, move.after, move.before).destination(whole(move.after))
    if x_step == y_step == 1 or not all(read):
        return pixels, move
    margin = math.ceil(3 * max(x_step, y_step))
    rows, columns = (
        range(max(axis.start - margin, 0), min(axis.stop + margin, length))
        for axis, length in zip(read, move.before, strict=True)
    )
    size = math.ceil(len(rows) / y_step), math.ceil(len(columns) / x_step)
    back = scaling(len(columns) / size[1], len(rows) / size[0], columns.start, rows.start)
    shrunk = resize_in_torch(pixels[slices((rows, columns))], size, move.interpolation, True)
    return shrunk, replace(move, matrix=move.matrix @ back, before=size)


def _warp(
    pixels: Array, move: Move, window: Window, interpolation: str, fill: Color | None
) -> Array:
    pixels = np.ascontiguousarray(pixels)
    warp = cv2.warpAffine if move.is_affine else cv2.warpPerspective
    flags = _CV2_INTERPOLATIONS[interpolation] | cv2.WARP_INVERSE_MAP
    border = cv2.BORDER_REPLICATE if fill is None else cv2.BORDER_CONSTANT

    def write(part: Array, top: int, left: int) -> Array:
        matrix = _between_centres(move, top, left)
        warp(pixels, matrix, part.shape[1::-1], part, flags, border, fill or (0,))
        return part

    if interpolation == "bilinear" and _warps_exactly(pixels):
        rows, columns = window
        result = np.empty((len(rows), len(columns), pixels.shape[2]), pixels.dtype)
        return write(result, rows.start, columns.start)
    # How OpenCV rounds a position depends on where its output starts. So that a pixel has the same
    # value in every window, OpenCV always gets the same tiles.
    tops, lefts = (
        range(axis.start // _TILE_SIDE * _TILE_SIDE, axis.stop, _TILE_SIDE) for axis in window
    )
    height = min(tops[-1] + _TILE_SIDE, move.after[0]) - tops.start
    width = min(lefts[-1] + _TILE_SIDE, move.after[1]) - lefts.start
    result = np.empty((height, width, pixels.shape[2]), pixels.dtype)
    for top, left in product(tops, lefts):
        write(result[top - tops.start :, left - lefts.start :][:_TILE_SIDE, :_TILE_SIDE], top, left)
    return result[slices(window, tops.start, lefts.start)]


def _between_centres(move: Move, top: int, left: int) -> Array:
    """The inverse as OpenCV takes it, for a part of the result that starts at `top` and `left`.

    OpenCV puts (0, 0) at the centre of the first pixel, where a Move has its corner.
    """
    x, y = left + 0.5, top + 0.5
    if not move.is_affine:
        return scaling(left=-0.5, top=-0.5) @ move.inverse @ scaling(left=x, top=y)
    (a, b, c), (d, e, f), _ = move.inverse.tolist()
    return np.array([[a, b, a * x + b * y + c - 0.5], [d, e, d * x + e * y + f - 0.5]])


def _warps_exactly(pixels: Array) -> bool:
    return WARPS_ARE_EXACT and pixels.dtype in _FAST_DTYPES


def with_spare_if_faster(pixels: Array, move: Move, window: Window) -> Array:
    """A fourth channel makes the bilinear warp of OpenCV 5 a quarter faster.

    The conversion passes over the whole image, so it does not pay for a small window.
    """
    height, width, channels = pixels.shape
    is_warped = move.interpolation == "bilinear" and not (move.antialias and move.shrinks)
    reads_many = height * width <= 4 * len(window[0]) * len(window[1])
    if WARPS_ARE_EXACT and pixels.dtype == np.uint8 and channels == 3 and is_warped and reads_many:
        return cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA)
    return pixels


def _by_channels(pixels: Array, function: Callable[[Array, slice], Array]) -> Array:
    """Call `function(group, its slice)` on groups of channels, and join the results.

    A group has one, three or four channels: OpenCV takes no more, and is less exact with two.
    """
    count = pixels.shape[2]
    if count in (3, 4):
        return function(pixels, slice(None))
    starts = [*range(0, count, 4)]
    if count % 4 == 2:
        starts.append(count - 1)
    groups = [slice(*ends) for ends in pairwise([*starts, count])]
    results = [np.atleast_3d(function(pixels[..., which], which)) for which in groups]
    return results[0] if len(results) == 1 else np.concatenate(results, axis=2)
