"""Steps that change colours. None of them clips, so those that do arithmetic give float32."""

from collections.abc import Sequence
from functools import partial
from typing import Literal, TypeAlias, get_args

import cv2
import numpy as np

from .._transforms.checks import check_choice, check_integers, check_number
from .._transforms.randomness import Rng, below, between, coin
from .._transforms.values import Array
from .sample import Sample
from .step import Step

_Space: TypeAlias = Literal["RGB", "BGR", "HSV"]

# Reordering RGB channels equals turning the hue by these degrees, and leaving HSV by this code.
_ORDERS_IN_HSV = {
    (0, 1, 2): (0, cv2.COLOR_HSV2RGB),
    (0, 2, 1): (240, cv2.COLOR_HSV2BGR),
    (1, 0, 2): (120, cv2.COLOR_HSV2BGR),
    (1, 2, 0): (240, cv2.COLOR_HSV2RGB),
    (2, 0, 1): (120, cv2.COLOR_HSV2RGB),
    (2, 1, 0): (0, cv2.COLOR_HSV2BGR),
}
_ORDERS = list(_ORDERS_IN_HSV)


class RandomBrightness(Step):
    """Half of the time, add one uniformly drawn amount to the whole image.

    Args:
        delta: The largest amount to add or subtract, in grey levels from 0 to 255.
    """

    delta: float = 32

    def validate(self) -> None:
        check_number("delta", self.delta, 0, 255)

    def _apply(self, sample: Sample, rng: Rng) -> None:
        colors = sample.pixels().colors
        colors.to_float()
        if shift := _draw_shift(rng, self.delta):
            colors.shift([shift] * colors.channels)


class _RandomFactor(Step):
    lower: float = 0.5
    upper: float = 1.5

    def validate(self) -> None:
        check_number("lower", self.lower, 0)
        check_number("upper", self.upper, self.lower)


class RandomContrast(_RandomFactor):
    """Half of the time, multiply the image by a uniformly drawn factor.

    Args:
        lower: The smallest factor; at least 0.
        upper: The largest factor; at least `lower`.
    """

    def _apply(self, sample: Sample, rng: Rng) -> None:
        colors = sample.pixels().colors
        colors.to_float()
        if (factor := _draw_factor(rng, self.lower, self.upper)) != 1:
            colors.scale([factor] * colors.channels)


class RandomSaturation(_RandomFactor):
    """Half of the time, multiply the S channel of an HSV image by a uniformly drawn factor.

    Args:
        lower: The smallest factor; at least 0.
        upper: The largest factor; at least `lower`.
    """

    def _apply(self, sample: Sample, rng: Rng) -> None:
        colors = sample.pixels(channels=3).colors
        colors.to_float()
        if (factor := _draw_factor(rng, self.lower, self.upper)) != 1:
            colors.scale((1, factor, 1))


class RandomHue(Step):
    """Half of the time, turn the H channel of an HSV image by a uniformly drawn angle.

    Args:
        delta: The largest turn in either direction, in degrees from 0 to 360.
    """

    delta: float = 18.0

    def validate(self) -> None:
        check_number("delta", self.delta, 0, 360)

    def _apply(self, sample: Sample, rng: Rng) -> None:
        colors = sample.pixels(channels=3).colors
        colors.to_float()
        if degrees := _draw_shift(rng, self.delta):
            colors.recolor(partial(_turn_hue, degrees))


class ConvertColor(Step):
    """Convert between colour spaces. HSV comes out as float32, with H in degrees.

    Args:
        current: The input's colour space: "RGB", "BGR" or "HSV".
        transform: The result's colour space, with the same choices.
    """

    current: _Space
    transform: _Space

    def validate(self) -> None:
        check_choice("current", self.current, get_args(_Space))
        check_choice("transform", self.transform, get_args(_Space))

    def _apply(self, sample: Sample, rng: Rng) -> None:
        colors = sample.pixels(channels=3).colors
        if self.current == self.transform:
            return
        if "HSV" not in (self.current, self.transform):
            colors.reorder_channels((2, 1, 0))
            return
        # HSV in bytes is OpenCV's 8-bit format, whose scales differ, so it is converted as bytes.
        if not (self.current == "HSV" and colors.dtype == np.uint8):
            colors.to_float()
        code = getattr(cv2, f"COLOR_{self.current}2{self.transform}")
        colors.recolor(lambda pixels: cv2.cvtColor(pixels, code))


class SwapChannels(Step):
    """Put the channels in another order.

    Args:
        swaps: The old index of each new channel, such as (2, 1, 0). Each index must appear once.
    """

    swaps: Sequence[int]

    def validate(self) -> None:
        check_integers("swaps", self.swaps)
        if sorted(self.swaps) != list(range(len(self.swaps) or 1)):
            raise ValueError(f"expected swaps to name each channel once, got {self.swaps!r}")

    def _apply(self, sample: Sample, rng: Rng) -> None:
        sample.pixels(channels=len(self.swaps)).colors.reorder_channels(self.swaps)


class RandomLightingNoise(Step):
    """Half of the time, put the three channels in a random order. The dtype stays."""

    def _apply(self, sample: Sample, rng: Rng) -> None:
        colors = sample.pixels(channels=3).colors
        if (order := _draw_order(rng)) != _ORDERS[0]:
            colors.reorder_channels(order)


class PhotometricDistort(Step):
    """Random brightness, contrast, saturation, hue and lighting noise for an RGB image."""

    def _apply(self, sample: Sample, rng: Rng) -> None:
        colors = sample.pixels(channels=3).colors
        colors.to_float()
        brightness = _draw_shift(rng, RandomBrightness.delta)
        contrast = _draw_factor(rng, RandomContrast.lower, RandomContrast.upper)
        saturation = _draw_factor(rng, RandomSaturation.lower, RandomSaturation.upper)
        hue = _draw_shift(rng, RandomHue.delta)
        order = _draw_order(rng)
        if hue:  # The conversion to HSV and back can reorder the channels at no extra cost.
            turn, back = _ORDERS_IN_HSV[order]
            colors.recolor(partial(_tint, hue + turn, saturation, back), casts=True)
        elif saturation != 1:
            colors.recolor(partial(_saturate, saturation), casts=True)
        # Brightness and contrast commute with all the rest, so they can wait for the last pass.
        colors.shift([brightness] * 3)
        colors.scale([contrast] * 3)
        if not hue:
            colors.reorder_channels(order)


def _draw_shift(rng: Rng, delta: float) -> float:
    return between(rng, -float(delta), delta) if coin(rng) else 0.0


def _draw_factor(rng: Rng, lower: float, upper: float) -> float:
    return between(rng, lower, upper) if coin(rng) else 1.0


def _draw_order(rng: Rng) -> tuple[int, int, int]:
    return _ORDERS[below(rng, len(_ORDERS)) if coin(rng) else 0]


def _turn_hue(degrees: float, hsv: Array) -> Array:
    turned = hsv.copy()
    turned[..., 0] = (hsv[..., 0] + degrees) % 360
    return turned


def _tint(hue: float, saturation: float, back: int, rgb: Array) -> Array:
    """Turn the hue and scale the saturation. `back` is OpenCV's code for leaving HSV."""
    rgb = rgb.astype(np.float32, order="C")
    hsv = cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV)
    # OpenCV wraps a hue above 360 on the way back, but not a negative one.
    change = np.array([[1, 0, 0, hue % 360], [0, saturation, 0, 0], [0, 0, 1, 0]], np.float32)
    return cv2.cvtColor(cv2.transform(hsv, change, rgb), back, hsv)


def _saturate(saturation: float, rgb: Array) -> Array:
    if rgb.dtype != np.uint8:
        return _tint(0, saturation, cv2.COLOR_HSV2RGB, rgb)
    # Scaling S moves each channel towards or away from V, the pixel's largest channel. For bytes,
    # finding V is cheaper than converting to HSV.
    rgb = np.ascontiguousarray(rgb)
    flat, peaks = rgb.ravel(), np.empty(rgb.size, np.uint8)
    np.maximum(np.maximum(flat[:-2], flat[1:-1]), flat[2:], out=peaks[:-2])
    value = cv2.cvtColor(cv2.extractChannel(peaks.reshape(rgb.shape), 0), cv2.COLOR_GRAY2RGB)
    return cv2.addWeighted(rgb, saturation, value, 1 - saturation, 0, dtype=cv2.CV_32F)
