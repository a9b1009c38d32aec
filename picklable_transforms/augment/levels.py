"""Steps that map each grey level of a channel to another."""

from typing import Any

import numpy as np

from .._transforms.checks import check_integer, check_number
from .._transforms.imaging.color import levels
from .._transforms.values import Array
from .pixel_step import Sometimes
from .step import Params


class RandomInvert(Sometimes):
    """Make the image its negative.

    Args:
        p: The probability, from 0 to 1.
    """

    p: float = 0.5

    _treats_pixels_alone = True

    def _changed(self, params: Params, pixels: Array) -> Array:
        return levels.invert(pixels)


class RandomPosterize(Sometimes):
    """Keep only the highest bits of each value.

    Args:
        bits: How many, from 0 to 8.
        p: The probability, from 0 to 1.
    """

    bits: int
    p: float = 0.5

    _treats_pixels_alone = True

    def validate(self) -> None:
        super().validate()
        check_integer("bits", self.bits)
        check_number("bits", self.bits, 0, 8)
        vars(self)["bits"] = int(self.bits)

    def _changed(self, params: Params, pixels: Array) -> Array:
        return levels.posterize(self.bits, pixels)


class RandomSolarize(Sometimes):
    """Invert the bright values.

    Args:
        threshold: The least value that is inverted, in the image's own units.
        p: The probability, from 0 to 1.
    """

    threshold: float
    p: float = 0.5

    _treats_pixels_alone = True

    def validate(self) -> None:
        super().validate()
        check_number("threshold", self.threshold)

    def _serves(self, channels: int, dtype: np.dtype[Any]) -> bool:
        return super()._serves(channels, dtype) and 0 <= self.threshold <= 255

    def _changed(self, params: Params, pixels: Array) -> Array:
        return levels.solarize(self.threshold, pixels)


class RandomAutocontrast(Sometimes):
    """Stretch each channel, so that its darkest value becomes black and its brightest white.

    Args:
        p: The probability, from 0 to 1.
    """

    p: float = 0.5

    def _changed(self, params: Params, pixels: Array) -> Array:
        return levels.autocontrast(pixels)


class RandomEqualize(Sometimes):
    """Spread the values of each channel, so that all are about equally common.

    Args:
        p: The probability, from 0 to 1.
    """

    p: float = 0.5

    def _changed(self, params: Params, pixels: Array) -> Array:
        return levels.equalize(pixels)
