"""The arrays that the engine works on: H x W x C, in any numeric dtype."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from ..core.values import Array, describe

Color: TypeAlias = Sequence[float]
Recolor: TypeAlias = Callable[[Array], Array]


def checked_image(image: Array) -> Array:
    if image.ndim not in (2, 3) or not image.size:
        raise ValueError(f"expected a non-empty H x W x C array, got {describe(image)}")
    if image.ndim == 3 and image.shape[0] in (1, 3, 4) and image.shape[2] > 4:
        raise ValueError(
            f"expected an H x W x C array, got a channels-first {describe(image)}; "
            "use image.transpose(1, 2, 0)"
        )
    return in_native_order(image)


def in_native_order(array: Array) -> Array:
    """OpenCV ignores byte order, and big-endian data comes from FITS and some TIFF files."""
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def fits(values: Color, dtype: np.dtype[Any]) -> bool:
    low, high = _limits(dtype)
    return low <= min(values) and max(values) <= high


def _limits(dtype: np.dtype[Any]) -> tuple[float, float]:
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        return limits.min, limits.max
    return (0, 1) if dtype.kind == "b" else (-np.inf, np.inf)
