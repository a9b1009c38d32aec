"""Lookup tables for images of bytes: any chain of per-channel functions is 256 values a channel."""

from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np

from ...values import Array
from ..pixels import Recolor, apply_all, split_channels

LEVELS = np.arange(256, dtype=np.uint8)


class Table:
    """Maps bytes to bytes. It has a row of 256 for each channel."""

    def __init__(self, rows: Sequence[Array]) -> None:
        self.rows = rows

    def __call__(self, pixels: Array) -> Array:
        # Channel by channel, this is nearly twice as fast as OpenCV's table of several channels.
        channels = zip(split_channels(pixels), self.rows, strict=True)
        return cv2.merge([cv2.LUT(channel, row) for channel, row in channels]).reshape(pixels.shape)

    def then(self, later: "Table") -> "Table":
        return Table([second[first] for first, second in zip(self.rows, later.rows, strict=True)])


def write_planes(
    pixels: Array, first: Table | None, functions: tuple[Recolor, ...], planes: Array
) -> None:
    """Take each channel of `pixels` through `first` and `functions`, into one of `planes`."""
    channels = split_channels(pixels)
    for index, (table, line) in enumerate(_tables(functions, len(planes))):
        channel, plane = channels[index], planes[index]
        if first:
            cv2.LUT(channel, table[first.rows[index]], plane)
        elif line:
            cv2.addWeighted(channel, line[0], channel, 0, line[1], plane, cv2.CV_32F)
        elif functions:
            cv2.LUT(channel, table, plane)
        else:
            plane[:] = channel


@lru_cache(maxsize=16)
def _tables(
    functions: tuple[Recolor, ...], channels: int
) -> list[tuple[Array, tuple[float, float] | None]]:
    tables = apply_all(functions, LEVELS.repeat(channels).reshape(1, 256, channels))
    return [(table, _line(table)) for table in tables[0].T.copy()]


def _line(table: Array) -> tuple[float, float] | None:
    """The slope and the start of a table that is a straight line.

    Computing that is twice as fast as looking it up, but can change the last bit. A line that
    starts at 0 is still looked up, so that a division by 255 stays exact.
    """
    start, end = float(table[0]), float(table[-1])
    slope = (end - start) / 255
    is_line = abs(start + slope * np.arange(256) - table).max() <= 1e-4 * abs(slope)
    return (slope, start) if table.dtype == np.float32 and start and is_line else None
