"""Steps that blur and sharpen."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._transforms.checks import check_number
from .._transforms.imaging.color import filters
from .._transforms.imaging.pixels import BYTE, FLOAT32
from .._transforms.randomness import between
from .._transforms.values import Array
from .arguments import Range, as_crop_size, as_positive_range
from .draws import Source
from .parts.picture import Picture
from .pixel_step import PixelStep, Sometimes
from .step import Params


class GaussianBlur(PixelStep):
    """Blur the image by a random amount. Beyond its edge is its mirror image.

    Args:
        kernel_size: The odd (width, height) of the kernel in pixels, or a number for a square.
        sigma: The least and the greatest standard deviation in pixels, or a fixed one.
    """

    kernel_size: int | Sequence[int]
    sigma: float | Range = (0.1, 2.0)

    def validate(self) -> None:
        super().validate()
        sides = vars(self)["kernel_size"] = as_crop_size(self.kernel_size, "kernel_size")
        if not all(side % 2 for side in sides):
            raise ValueError(f"expected kernel_size to be odd, got {sides}")
        sigmas: Any = self.sigma if hasattr(self.sigma, "__len__") else [self.sigma]
        pair = [*sigmas, *sigmas] if len(sigmas) == 1 else sigmas
        vars(self)["sigma"] = as_positive_range("sigma", pair)

    def _draw(self, source: Source) -> Params:
        return {"sigma": between(source, *vars(self)["sigma"])}

    def _serves(self, channels: int, dtype: np.dtype[Any]) -> bool:
        return channels <= 4 and dtype in (BYTE, FLOAT32)

    def _changed(self, params: Params, pixels: Array) -> Array:
        return filters.blur(vars(self)["kernel_size"], params["sigma"], pixels)

    def _kernels_params(self, picture: Picture, params: Params) -> Params:
        return {"sigma": [params["sigma"]] * 2}


class RandomAdjustSharpness(Sometimes):
    """Sharpen or soften the image.

    Args:
        sharpness_factor: 0 gives a smoothed image, 1 the image itself, and 2 a sharper one.
        p: The probability, from 0 to 1.
    """

    sharpness_factor: float
    p: float = 0.5

    def validate(self) -> None:
        super().validate()
        check_number("sharpness_factor", self.sharpness_factor, 0)

    def _changed(self, params: Params, pixels: Array) -> Array:
        return filters.sharpen(float(self.sharpness_factor), pixels)
