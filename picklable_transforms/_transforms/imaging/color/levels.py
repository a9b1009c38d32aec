"""Changes of the grey levels of bytes, as PIL and torchvision define them."""

import math
from collections.abc import Callable
from functools import lru_cache

import cv2
import numpy as np

from ...values import Array
from ..pixels import split_channels
from .byte_tables import LEVELS


def invert(pixels: Array) -> Array:
    return ~pixels


def posterize(bits: int, pixels: Array) -> Array:
    return pixels & np.uint8(256 - (256 >> bits))


def solarize(threshold: float, pixels: Array) -> Array:
    """Flip every bit of the values from `threshold` up. A table takes twice as long."""
    rows = pixels.reshape(len(pixels), -1)
    _, flipped = cv2.threshold(rows, math.ceil(threshold) - 1, 255, cv2.THRESH_BINARY)
    return (rows ^ flipped).reshape(pixels.shape)


def to_grey(channels: int, pixels: Array) -> Array:
    """From one or three channels, to one or three equal ones."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if pixels.shape[2] == 3 else pixels[..., 0]
    return cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB) if channels == 3 else grey[..., None]


def autocontrast(pixels: Array) -> Array:
    return _each_channel(lambda channel: _stretching(*cv2.minMaxLoc(channel)[:2]), pixels)


@lru_cache(maxsize=256)
def _stretching(low: float, high: float) -> Array:
    if low == high:
        return LEVELS
    return ((np.arange(256) - low) * 255 // (high - low)).clip(0, 255).astype(np.uint8)


def equalize(pixels: Array) -> Array:
    return _each_channel(_equalizing, pixels)


def _equalizing(channel: Array) -> Array:
    """Each level gets an equal share of the pixels that are darker than the brightest."""
    counts = cv2.calcHist([channel], [0], None, [256], [0, 256]).ravel().astype(np.int64)
    darker = counts.cumsum() - counts
    share = darker[counts.nonzero()[0][-1]] // 255
    return np.minimum((darker + share // 2) // share, 255).astype(np.uint8) if share else LEVELS


def _each_channel(table_for: Callable[[Array], Array], pixels: Array) -> Array:
    channels = [cv2.LUT(channel, table_for(channel)) for channel in split_channels(pixels)]
    return cv2.merge(channels).reshape(pixels.shape)
