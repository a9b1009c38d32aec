"""The arrays that the engine works on: H x W x C, in any numeric dtype."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeAlias

import cv2
import numpy as np

from ..values import Array, describe

Color: TypeAlias = Sequence[float]
Recolor: TypeAlias = Callable[[Array], Array]
Size: TypeAlias = tuple[int, int]  # Height and width.
Window: TypeAlias = tuple[range, range]  # Rows and columns.

BYTE, FLOAT32 = np.dtype(np.uint8), np.dtype(np.float32)
# Up to this many, a call costs more than its work, and those of NumPy cost the least.
FEW_PIXELS = 5_000


class Deferred:
    """Pixels that are computed only by `np.asarray`. Slicing first narrows what is computed."""

    def __init__(
        self, make: Callable[[Window], Array], window: Window, channels: int, dtype: np.dtype[Any]
    ) -> None:
        self._make, self._window = make, window
        self.shape, self.dtype = (len(window[0]), len(window[1]), channels), dtype
        self.size = self.shape[0] * self.shape[1] * channels

    def __getitem__(self, slices: tuple[slice, slice]) -> "Deferred":
        window = self._window[0][slices[0]], self._window[1][slices[1]]
        return type(self)(self._make, window, self.shape[2], self.dtype)

    def __array__(self, dtype: None = None, copy: bool | None = None) -> Array:
        return without_spare(self.with_any_spare(), self.shape[2])

    def with_any_spare(self) -> Array:
        return self._make(self._window)


class Unread(Deferred):
    """Pixels that exist in another layout. So reading them in parts costs no more than at once."""


def whole(size: Size) -> Window:
    return range(size[0]), range(size[1])


def slices(window: Window, top: int = 0, left: int = 0) -> tuple[slice, slice]:
    """The slices that cut `window` out of an array whose first pixel is at `top` and `left`."""
    rows, columns = window
    return (
        slice(rows.start - top, rows.stop - top),
        slice(columns.start - left, columns.stop - left),
    )


def apply_all(functions: Sequence[Recolor], pixels: Array) -> Array:
    for function in functions:
        pixels = function(pixels)
    return pixels


def without_spare(pixels: Array, channels: int) -> Array:
    """RGB bytes may have a spare fourth channel, as PIL stores them. They resample faster so."""
    if pixels.shape[2] == channels:
        return pixels
    return cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB) if pixels.size else pixels[..., :3]


def split_channels(pixels: Array) -> list[Array]:
    """Each channel as a contiguous H x W array."""
    # OpenCV splits twice as fast into planes of one array as into arrays that it allocates itself.
    height, width, channels = pixels.shape
    return [*cv2.split(pixels, [*np.empty((channels, height, width), pixels.dtype)])]


def mirror(pixels: Array) -> Array:
    # These are the dtypes and channel counts that every supported OpenCV can flip.
    if pixels.dtype in (BYTE, FLOAT32) and pixels.shape[2] <= 4:
        return cv2.flip(pixels, 1).reshape(pixels.shape)
    return pixels[:, ::-1].copy()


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
    """`array` in this machine's byte order, which OpenCV assumes. FITS and some TIFFs differ."""
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def fits(values: Color, dtype: np.dtype[Any]) -> bool:
    low, high = _limits(dtype)
    return low <= min(values) and max(values) <= high


def rounded_to(dtype: np.dtype[Any], pixels: Array) -> Array:
    if pixels.dtype != dtype and dtype.kind != "f":
        pixels = pixels.round().clip(*_limits(dtype))
    return pixels.astype(dtype, copy=False)


@cache
def _limits(dtype: np.dtype[Any]) -> tuple[float, float]:
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        return limits.min, limits.max
    return (0, 1) if dtype.kind == "b" else (-np.inf, np.inf)
