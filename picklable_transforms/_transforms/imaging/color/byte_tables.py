"""Lookup tables for images of bytes: any chain of per-channel functions is 256 values a channel."""

from collections.abc import Callable
from functools import lru_cache

import cv2
import numpy as np

from ...values import Array
from ..pixels import Recolor, apply_all

_LEVELS = np.arange(256, dtype=np.uint8)


@lru_cache(maxsize=16)
def plane_writers(
    functions: tuple[Recolor, ...], channels: int
) -> list[Callable[[Array, Array], object]]:
    """A `write(values, plane)` for each channel, which applies `functions` and fills `plane`."""
    tables = apply_all(functions, _LEVELS.repeat(channels).reshape(1, 256, channels))
    return [_writer(table) for table in tables[0].T.copy()]


def _writer(table: Array) -> Callable[[Array, Array], object]:
    """A function that maps bytes through `table` into a plane.

    If the table is a straight line, computing it is twice as fast as looking it up, but can change
    the last bit. A line that starts at 0 is still looked up, so that a division by 255 stays exact.
    """
    start, end = float(table[0]), float(table[-1])
    slope = (end - start) / 255
    is_line = abs(start + slope * np.arange(256) - table).max() <= 1e-4 * abs(slope)
    if table.dtype == np.float32 and start and is_line:
        return lambda values, plane: cv2.addWeighted(
            values, slope, values, 0, start, plane, cv2.CV_32F
        )
    return lambda values, plane: cv2.LUT(values, table, plane)
