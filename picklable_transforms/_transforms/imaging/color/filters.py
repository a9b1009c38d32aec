"""Changes in which a pixel's neighbours count, as torchvision defines them."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from ...values import Array
from ..pixels import BYTE
from .adjust import ROUND_DOWN

_SMOOTH = np.array([[1, 1, 1], [1, 5, 1], [1, 1, 1]], np.float32) / 13


def blur(kernel_size: Sequence[int], sigma: float, pixels: Array) -> Array:
    """`kernel_size` is (width, height). Beyond the image is its mirror image."""
    # Further out, the weights add up to a tenth of a grey level, or to float32's rounding error.
    reach = math.ceil(sigma * (3.5 if pixels.dtype == BYTE else 5.5) - 0.5)
    across, down = (
        cv2.getGaussianKernel(min(side, 2 * max(reach, 1) + 1), sigma, cv2.CV_32F)
        for side in kernel_size
    )
    return cv2.sepFilter2D(pixels, -1, across, down).reshape(pixels.shape)


def sharpen(factor: float, pixels: Array) -> Array:
    """For bytes. The outermost pixels stay as they are."""
    smooth = cv2.filter2D(pixels, -1, _SMOOTH).reshape(pixels.shape)
    result = pixels.copy()
    blend = cv2.addWeighted(pixels, factor, smooth, 1 - factor, ROUND_DOWN)
    result[1:-1, 1:-1] = blend.reshape(pixels.shape)[1:-1, 1:-1]
    return result
