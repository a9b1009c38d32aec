"""Brightness, contrast, saturation and hue, as torchvision defines them for tensors.

Values stay between 0 and the white of their dtype, and integers are rounded down.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any

import cv2
import numpy as np

from ...core.values import Array
from ..pixels import split_channels

GREY = np.array([0.2989, 0.587, 0.114])  # The share of red, green and blue.
_ROUND_DOWN = -0.499  # OpenCV rounds to the nearest integer.
_TO_SAME = np.column_stack([np.eye(3), [_ROUND_DOWN] * 3])
_TO_GREY = np.array([[*GREY, 2 * _ROUND_DOWN]] * 3)  # The grey is rounded down, and then the blend.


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
    return cv2.transform(rgb, _TO_SAME * factor + _TO_GREY * (1 - factor))


def hue(turns: float, rgb: Array) -> Array:
    """Turn the hue without the trip through HSV, in which bytes lose too much and floats are slow.

    A third of a turn swaps the channels round. What is left moves a pixel's colour along the edge
    of the colour hexagon, where one channel at a time goes between `low` and `high`.
    """
    if rgb.dtype not in (np.uint8, np.float32, np.float64):
        rounding = 0.5 if rgb.dtype.kind in "iu" else 0
        return _clipped(hue(turns, rgb.astype(np.float64)) + rounding, rgb.dtype)
    thirds = round(3 * turns)
    sixths = 6 * turns - 2 * thirds
    channels = split_channels(rgb)
    channels = channels[-thirds:] + channels[:-thirds]
    high, low = reduce(np.maximum, channels), reduce(np.minimum, channels)
    strides = 1 if abs(sixths) <= 0.5 else 2  # In a stride, no channel both rises and falls.
    travel = cv2.addWeighted(high, abs(sixths) / strides, low, -abs(sixths) / strides, 0)
    rises_below, falls_above = low + travel, high - travel
    ahead = 1 if sixths > 0 else -1
    for _ in range(strides):
        # A channel sets off, up or down, once the one ahead of it has reached the other end.
        channels = [
            _nudged(channel, leader, rises_below, falls_above)
            for channel, leader in zip(channels, channels[ahead:] + channels[:ahead], strict=True)
        ]
        for channel in channels:
            np.maximum(np.minimum(channel, high, out=channel), low, out=channel)
    return cv2.merge(channels)


def _nudged(channel: Array, leader: Array, rises_below: Array, falls_above: Array) -> Array:
    """Bytes get the same sum as floats, in steps that cannot wrap around."""
    if channel.dtype != np.uint8:
        return channel + (leader.clip(rises_below, falls_above) - leader)
    result = cv2.subtract(rises_below, leader)  # OpenCV stops at 0 and 255.
    cv2.add(result, channel, result)
    return cv2.subtract(result, cv2.subtract(leader, falls_above), result)


def sparing_alpha(function: Callable[[Array], Array], pixels: Array) -> Array:
    result = pixels.copy()
    result[..., :-1] = function(np.ascontiguousarray(pixels[..., :-1]))
    return result


def _clipped(values: Array, dtype: np.dtype[Any]) -> Array:
    return values.clip(0, white(dtype), out=values).astype(dtype, copy=False)
