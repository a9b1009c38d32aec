"""Resizing with torch, which has the filters that pretrained models expect and OpenCV lacks."""

import numpy as np

from ...values import Array
from ..pixels import BYTE, Size, Unread, rounded_to
from .move import Move, scaling

_BAND_PIXELS = 600_000  # Smaller bands cost more calls, and larger ones more fresh memory.


def resize_in_torch(pixels: Array, size: Size, interpolation: str, antialias: bool) -> Array:
    import torch

    is_unknown_to_torch = pixels.dtype == np.uint16
    working = np.ascontiguousarray(pixels, np.float32 if is_unknown_to_torch else None)
    if not working.flags.writeable:  # torch would warn.
        working = working.copy()
    batch = torch.from_numpy(working.reshape(1, *working.shape).transpose(0, 3, 1, 2))
    resized = torch.nn.functional.interpolate(batch, size, mode=interpolation, antialias=antialias)
    return rounded_to(pixels.dtype, np.ascontiguousarray(resized.numpy()[0].transpose(1, 2, 0)))


def read_for(pixels: Unread, move: Move, is_filled: bool) -> tuple[Array, Move]:
    """The pixels, and what is left of `move`.

    A large photo that `move` shrinks is never held whole: each band of rows is narrowed as it is
    read. The result is the same, since torch also resizes first along the rows.
    """
    (height, width), (rows, columns) = move.before, move.after
    is_large = height * width > 2 * _BAND_PIXELS and pixels.dtype == BYTE
    is_smoothed = move.antialias and move.interpolation != "nearest" and not is_filled
    if not (is_large and is_smoothed and move.is_resize and rows < height and columns < width):
        return pixels.with_any_spare(), move
    count, narrowed = _BAND_PIXELS // width + 1, []
    for top in range(0, height, count):
        band = pixels[top : top + count, :].with_any_spare()
        narrowed.append(resize_in_torch(band, (len(band), columns), move.interpolation, True))
    matrix, before = scaling(y=rows / height), (height, columns)
    rest = Move(matrix, before, move.after, move.fill, move.interpolation, antialias=True)
    return np.concatenate(narrowed), rest
