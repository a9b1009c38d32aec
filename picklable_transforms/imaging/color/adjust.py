"""Brightness, contrast, saturation and hue, as torchvision defines them for tensors.

Values stay between 0 and the white of their dtype, and integers are rounded down.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any

import cv2
import numpy as np

from ...core.values import Array

GREY = np.array([0.2989, 0.587, 0.114])  # The share of red, green and blue.
_ROUND_DOWN = -0.499  # OpenCV rounds to the nearest integer.


def white(dtype: np.dtype[Any]) -> int:
    return int(np.iinfo(dtype).max) if dtype.kind in "iu" else 1


def brightness(factor: float, pixels: Array) -> Array:
    return contrast(factor, 0, pixels)


def contrast(factor: float, grey: float, pixels: Array) -> Array:
    shift = (1 - factor) * grey
    if pixels.dtype != np.uint8:
        return _clipped(pixels * float(factor) + shift, pixels.dtype)
    rows = pixels.reshape(len(pixels), -1)
    return cv2.addWeighted(rows, factor, rows, 0, shift + _ROUND_DOWN).reshape(pixels.shape)


def mean_grey(mean_color: Array, dtype: np.dtype[Any]) -> float:
    if len(mean_color) != 3:
        return float(mean_color.mean())
    # Rounding down the grey of each pixel takes half a level from their mean.
    return float(mean_color @ GREY) - (0.5 if dtype.kind in "iu" else 0)


def saturation(factor: float, rgb: Array) -> Array:
    if rgb.dtype != np.uint8:
        grey = rgb @ GREY.astype(np.result_type(rgb.dtype, np.float32))
        return _clipped(rgb * float(factor) + (1 - factor) * grey[..., None], rgb.dtype)
    grey = cv2.transform(rgb, np.array([[*GREY, _ROUND_DOWN]] * 3))
    return cv2.addWeighted(rgb, factor, grey, 1 - factor, _ROUND_DOWN)


def hue(turns: float, rgb: Array) -> Array:
    """Turn the hue without the trip through HSV, in which bytes lose too much and floats are slow.

    A third of a turn swaps the channels round. What is left moves a pixel's colour by `travel`
    along the edge of the colour hexagon, where one channel at a time goes between `low` and `high`.
    A channel sets off, up or down, once the next one has reached the other end.
    """
    if rgb.dtype not in (np.uint8, np.float32, np.float64):
        return _clipped(
            hue(turns, rgb.astype(np.float64)) + 0.5 * (white(rgb.dtype) > 1), rgb.dtype
        )
    thirds = round(3 * turns)
    sixths = 6 * turns - 2 * thirds
    channels = list(cv2.split(rgb))
    channels = channels[-thirds:] + channels[:-thirds]
    high, low = reduce(np.maximum, channels), reduce(np.minimum, channels)
    travel = cv2.addWeighted(high, abs(sixths), low, -abs(sixths), 0)
    rises_below, falls_above = low + travel, high - travel
    turned = []
    for index, channel in enumerate(channels):
        following = channels[(index + (1 if sixths > 0 else -1)) % 3]
        rise = np.minimum(_excess(rises_below, following), high - channel)
        rise += channel
        rise -= np.minimum(_excess(following, falls_above), channel - low)
        turned.append(rise)
    return cv2.merge(turned)


def sparing_alpha(function: Callable[[Array], Array], pixels: Array) -> Array:
    result = pixels.copy()
    result[..., :-1] = function(np.ascontiguousarray(pixels[..., :-1]))
    return result


def _excess(first: Array, second: Array) -> Array:
    """By how much `first` exceeds `second`, or 0."""
    return np.maximum(first, second) - second


def _clipped(values: Array, dtype: np.dtype[Any]) -> Array:
    return values.clip(0, white(dtype), out=values).astype(dtype, copy=False)
