"""A byte has 256 values, so functions that treat each channel alone come down to one table each."""

from collections.abc import Callable
from functools import lru_cache

import cv2
import numpy as np

from ...core.values import Array
from ..pixels import Recolor, through

_LEVELS = np.arange(256, dtype=np.uint8)


@lru_cache(maxsize=16)
def plane_writers(
    functions: tuple[Recolor, ...], channels: int
) -> list[Callable[[Array, Array], object]]:
    """For each channel, `write(values, plane)` puts what `functions` make of it into `plane`."""
    tables = through(functions, _LEVELS.repeat(channels).reshape(1, 256, channels))
    return [_writer(table) for table in tables[0].T.copy()]


def _writer(table: Array) -> Callable[[Array, Array], object]:
    """A straight line is computed twice as fast as it is looked up.

    That can change the last bit, so a bare division by 255, which starts at 0, stays a table.
    """
    start, end = float(table[0]), float(table[-1])
    slope = (end - start) / 255
    is_line = abs(start + slope * np.arange(256) - table).max() <= 1e-4 * abs(slope)
    if table.dtype == np.float32 and start and is_line:
        return lambda values, plane: cv2.addWeighted(
            values, slope, values, 0, start, plane, cv2.CV_32F
        )
    return lambda values, plane: cv2.LUT(values, table, plane)
