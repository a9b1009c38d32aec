"""An image whose edits are queued, so that each pixel is touched as seldom as possible."""

from collections.abc import Callable, Sequence
from operator import add, mul

import cv2
import numpy as np

from ..core.values import Array
from .color_map import ColorMap
from .resample import PICK_FROM, Axis, Color, resample

Recolor = Callable[[Array], Array]

_FLOAT32 = np.dtype(np.float32)
_RESIZABLE = ("uint8", "uint16", "int16", "float32", "float64")

# glibc gives freed memory back to the system once there is twice the largest block that it has
# seen freed. A fresh worker would then fault its pages in again for every sample, which more than
# doubles the time. Freeing one large block, never touched, raises that mark.
np.empty(30 << 20, np.uint8)


class LazyImage:
    """Stands for `pixels`, recoloured, placed on a canvas and perhaps mirrored, in that order.

    Recolouring is a queue of functions, which commute with a crop but not with interpolation,
    and then one ColorMap, which commutes with both. No array is ever changed in place.
    """

    def __init__(self, image: Array) -> None:
        self._is_flat = image.ndim == 2
        self._untouched: Array | None = image
        self._start_from(image[..., None] if self._is_flat else image)
        self._is_borrowed = True

    def _start_from(self, pixels: Array) -> None:
        self.height, self.width, self.channels = pixels.shape
        self.dtype = pixels.dtype
        self._pixels = pixels
        self._is_borrowed = False
        self._queue: list[Recolor] = []
        self._map: ColorMap | None = None
        self._top = self._left = 0
        self._fill: Color | None = None  # Already in its final colour.
        self._mirrored = False

    def to_float(self) -> None:
        self._untouched = None
        if self.dtype != _FLOAT32:
            self._fill = self._fill and np.array(self._fill, self.dtype).tolist()
            self.dtype = _FLOAT32
            self._queue.append(_to_float32)

    def recolor(self, function: Recolor, casts: bool = False) -> None:
        """Queue a function that treats each pixel alone, and returns a new array like its input.

        One that `casts` to float32 by itself gets the pixels uncast, if that is still possible.
        """
        self._untouched = None
        self._queue_map()
        if casts and self._queue[-1:] == [_to_float32]:
            self._queue.pop()
        self._queue.append(function)
        if self._fill is not None:
            self._fill = function(np.array([[self._fill]], self.dtype))[0, 0].tolist()

    def scale(self, factors: Color) -> None:
        self._color_map().scale(factors)
        self._fill = self._fill and [*map(mul, self._fill, factors)]

    def shift(self, offsets: Color) -> None:
        self._color_map().shift(offsets)
        self._fill = self._fill and [*map(add, self._fill, offsets)]

    def _color_map(self) -> ColorMap:
        if self._map is None:
            self.to_float()
            self._map = ColorMap(self.channels)
        return self._map

    def divide(self, divisors: Color) -> None:
        if self._map:
            self.scale([1 / divisor for divisor in divisors])
        else:  # With nothing to share a pass with, be exact.
            self.to_float()
            self.recolor(lambda pixels: pixels / np.array(divisors, np.float32))

    def reorder_channels(self, order: Sequence[int]) -> None:
        if self._map:
            self._map.reorder(order)
            self._fill = self._fill and [self._fill[index] for index in order]
        else:
            self.recolor(lambda pixels: np.stack([pixels[..., index] for index in order], axis=2))

    def place(self, top: int, left: int, height: int, width: int, fill: Color) -> None:
        """Put the image on a larger canvas."""
        if self._has_margins():
            self.flush()
        self._untouched = None
        self._top, self._left = top, width - self.width - left if self._mirrored else left
        self.height, self.width, self._fill = height, width, fill

    def crop(self, left: int, top: int, right: int, bottom: int) -> None:
        self._untouched = None
        self.height, self.width, old_width = bottom - top, right - left, self.width
        top -= self._top
        left = (old_width - right if self._mirrored else left) - self._left
        rows = slice(max(top, 0), max(top + self.height, 0))
        self._pixels = self._pixels[rows, max(left, 0) : max(left + self.width, 0)]
        self._top, self._left = max(-top, 0), max(-left, 0)

    def mirror(self) -> None:
        self._untouched = None
        self._mirrored = not self._mirrored

    def resize(self, height: int, width: int) -> None:
        if self.dtype != _FLOAT32 and self.dtype.name not in _RESIZABLE:
            raise TypeError(f"expected a dtype among {_RESIZABLE}, got {self.dtype}")
        self._untouched = None
        if self.dtype != _FLOAT32 or self.channels > 4:
            self.flush()  # Only cv2.resize itself rounds integers as cv2.resize does.
        is_large = self.height > PICK_FROM * height or self.width > PICK_FROM * width
        if self._has_margins() or (is_large and self._queue):
            self._resample(height, width)
        else:
            self._resume_from(cv2.resize(self._recolor(self._oriented()), (width, height)))

    def _resample(self, height: int, width: int) -> None:
        """The result is again pixels on a canvas, so the map need not pass over the fill."""
        rows = Axis(self._top, self._pixels.shape[0], self.height, height)
        columns = Axis(self._left, self._pixels.shape[1], self.width, width)
        fill, mirrored = self._fill or [0.0] * self.channels, self._mirrored
        if rows.count and columns.count:
            border = self._before_map(fill)
            pixels = resample(self._pixels, rows, columns, mirrored, border, self._recolor)
        else:
            pixels = np.empty((0, 0), np.float32)
        self._resume_from(pixels)
        left = width - columns.first - columns.count if mirrored else columns.first
        self.place(rows.first, left, height, width, fill)

    def _resume_from(self, pixels: Array) -> None:
        color_map = self._map
        self._start_from(pixels.reshape(*pixels.shape[:2], self.channels))
        self._map = color_map

    def flush(self) -> None:
        """Carry out all that is queued."""
        if self._untouched is not None:
            return
        self._queue_map()
        pixels = self._recolor(self._oriented()) if self._pixels.size else self._pixels
        if self._fill is not None and self._has_margins():
            pixels = self._on_canvas(pixels, self._fill)
        elif pixels is self._pixels and self._is_borrowed:
            pixels = pixels.copy()  # A later step may work in place.
        self._start_from(pixels)

    def render(self) -> Array:
        if self._untouched is not None:
            return self._untouched
        self.flush()
        return self._pixels[..., 0] if self._is_flat else self._pixels

    def _on_canvas(self, pixels: Array, fill: Color) -> Array:
        canvas = np.empty((self.height, self.width, self.channels), self.dtype)
        # Row by row is far faster than colour by colour.
        canvas.reshape(self.height, -1)[:] = (
            np.array([fill], self.dtype).repeat(self.width, 0).ravel()
        )
        if pixels.size:
            height, width = pixels.shape[:2]
            left = self.width - self._left - width if self._mirrored else self._left
            canvas[self._top : self._top + height, left : left + width] = pixels
        return canvas

    def _has_margins(self) -> bool:
        return self._pixels.shape[:2] != (self.height, self.width)

    def _oriented(self) -> Array:
        pixels = self._pixels
        if not self._mirrored:
            return pixels
        if pixels.dtype in (np.uint8, _FLOAT32) and self.channels <= 4:  # What OpenCV is sure of.
            return cv2.flip(pixels, 1).reshape(pixels.shape)
        return pixels[:, ::-1].copy()

    def _recolor(self, pixels: Array) -> Array:
        for function in self._queue:
            pixels = function(pixels)
        return pixels

    def _queue_map(self) -> None:
        if self._map:
            self._queue.append(self._map)
            self._map = None

    def _before_map(self, fill: Color) -> Color:
        """The colour that the map turns into `fill`, so that it can wait for fewer pixels."""
        if self._map and (origin := self._map.origin_of(fill)):
            return origin
        self._queue_map()
        return fill


def _to_float32(pixels: Array) -> Array:
    return pixels.astype(np.float32, order="C")
