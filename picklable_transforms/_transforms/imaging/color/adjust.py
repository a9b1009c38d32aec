"""Brightness, contrast, saturation and hue, as torchvision defines them for tensors.

Values stay between 0 and the white of their dtype, and integers are rounded down.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any

import cv2
import numpy as np

from ...values import Array
from ..pixels import BYTE, split_channels

GREY = np.array([0.2989, 0.587, 0.114])  # The share of red, green and blue.
ROUND_DOWN = -0.499  # An offset that turns OpenCV's rounding to the nearest into rounding down.
# `saturation` blends these two colour matrices. The second has the offset twice, because
# torchvision rounds down the grey and then the blend.
_TO_SAME = np.column_stack([np.eye(3), [ROUND_DOWN] * 3])
_TO_GREY = np.array([[*GREY, 2 * ROUND_DOWN]] * 3)


def white(dtype: np.dtype[Any]) -> int:
    return int(np.iinfo(dtype).max) if dtype.kind in "iu" else 1


def brightness(factor: float, pixels: Array) -> Array:
    return contrast(factor, 0, pixels)


def contrast(factor: float, grey: float, pixels: Array) -> Array:
    shift = (1 - factor) * grey
    if pixels.dtype != BYTE:
        return _clipped(pixels * float(factor) + shift, pixels.dtype)
    rows = pixels.reshape(len(pixels), -1)
    if shift >= 0:  # Then no value is negative, and this is faster.
        return cv2.convertScaleAbs(rows, None, factor, shift + ROUND_DOWN).reshape(pixels.shape)
    return cv2.addWeighted(rows, factor, rows, 0, shift + ROUND_DOWN).reshape(pixels.shape)


def mean_grey(mean_color: Array, dtype: np.dtype[Any]) -> float:
    if len(mean_color) != 3:
        return float(mean_color.mean())
    # torchvision rounds each pixel's grey down, which lowers the mean by half a level.
    return float(mean_color @ GREY) - (0.5 if dtype.kind in "iu" else 0)


def saturation(factor: float, rgb: Array) -> Array:
    if rgb.dtype != BYTE:
        grey = rgb @ GREY.astype(np.result_type(rgb.dtype, np.float32))
        return _clipped(rgb * float(factor) + (1 - factor) * grey[..., None], rgb.dtype)
    return cv2.transform(rgb, _TO_SAME * factor + _TO_GREY * (1 - factor))


def hue(turns: float, rgb: Array) -> Array:
    """Turn the hue in RGB, since converting to HSV is imprecise for bytes and slow for floats.

    Each whole third of a turn only rotates the channels. The rest of the turn moves a pixel along
    the edge of the colour hexagon: one channel at a time rises or falls between the pixel's
    smallest value, `low`, and its largest, `high`.
    """
    if rgb.dtype not in (BYTE, np.float32, np.float64):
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
        # A channel rises when its leader is near `low`, and falls when its leader is near `high`.
        channels = [
            _nudged(channel, leader, rises_below, falls_above)
            for channel, leader in zip(channels, channels[ahead:] + channels[:ahead], strict=True)
        ]
        for channel in channels:
            np.maximum(np.minimum(channel, high, out=channel), low, out=channel)
    return cv2.merge(channels)


def _nudged(channel: Array, leader: Array, rises_below: Array, falls_above: Array) -> Array:
    """`channel`, plus as much as `leader` is below one bound, minus as much as it is above one."""
    if channel.dtype != BYTE:
        return channel + (leader.clip(rises_below, falls_above) - leader)
    # The same sum for bytes, in OpenCV, which stops at 0 and 255 where NumPy would wrap around.
    result = cv2.subtract(rises_below, leader)
    cv2.add(result, channel, result)
    return cv2.subtract(result, cv2.subtract(leader, falls_above), result)


def sparing_alpha(function: Callable[[Array], Array], pixels: Array) -> Array:
    result = pixels.copy()
    result[..., :-1] = function(np.ascontiguousarray(pixels[..., :-1]))
    return result


def _clipped(values: Array, dtype: np.dtype[Any]) -> Array:
    return values.clip(0, white(dtype), out=values).astype(dtype, copy=False)
