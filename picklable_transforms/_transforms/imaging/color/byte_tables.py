"""Lookup tables for images of bytes: any chain of per-channel functions is 256 values a channel."""

from functools import lru_cache

import cv2
import numpy as np

from ...values import Array
from ..pixels import FEW_PIXELS, Recolor, apply_all, split_channels

LEVELS = np.arange(256, dtype=np.uint8)


def write_planes(
    pixels: Array, functions: tuple[Recolor, ...], planes: Array, mirrored: bool = False
) -> None:
    """Take each channel of `pixels` through `functions`, into one of `planes`."""
    count, height, width = planes.shape
    tables = _tables(functions, count)
    if height * width <= FEW_PIXELS:
        pixels = pixels[:, ::-1] if mirrored else pixels
        for index, (table, _) in enumerate(tables):
            table.take(pixels[..., index], None, planes[index], "wrap")  # "raise" would copy.
        return
    # There may be a spare channel.
    for (table, line), channel, plane in zip(tables, split_channels(pixels), planes, strict=False):
        if mirrored:
            cv2.flip(channel, 1, channel)
        if line:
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
