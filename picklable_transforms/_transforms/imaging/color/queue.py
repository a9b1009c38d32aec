"""Colour work that waits until it is known which pixels are needed."""

from collections.abc import Sequence
from functools import lru_cache
from operator import add, mul
from typing import Any

import numpy as np

from ...values import Array
from ..pixels import BYTE, FLOAT32, Color, Recolor, apply_all, mirror, without_spare
from .byte_tables import write_planes
from .linear_map import LinearMap

_BAND_PIXELS = 100_000  # So many stay in the processor's cache from one function to the next.


class ColorQueue:
    """Pending colour changes: a list of `functions`, followed by at most one LinearMap, `map`.

    The functions can wait until after a crop, but must run before any interpolation. The map is
    linear, so it can wait for both.

    `dtype` is the dtype of the result. `fill`, the colour of the margins, takes each change at
    once, so it is always the final colour.
    """

    map: LinearMap | None = None
    fill: Color | None = None
    _first_per_channel = 0  # The functions from this index on treat each channel alone.

    def __init__(self, dtype: np.dtype[Any], channels: int) -> None:
        self.dtype, self.channels = dtype, channels
        self.functions: list[Recolor] = []

    def to_float(self) -> None:
        if self.dtype != FLOAT32:
            self.fill = self.fill and np.array(self.fill, self.dtype).tolist()
            self.dtype = FLOAT32
            self.functions.append(to_float32)

    def recolor(self, function: Recolor, casts: bool = False) -> None:
        """Queue a function that treats each pixel alone, and returns a new array like its input.

        Set `casts` if the function converts to float32 itself. A cast that was queued just before
        it is then dropped.
        """
        self.close_map()
        if casts and self.functions[-1:] == [to_float32]:
            self.functions.pop()
        self.functions.append(function)
        self._first_per_channel = len(self.functions)
        self.fill = self.fill and _recolored(function, self.fill, self.dtype)

    def recolor_channels(self, function: Recolor, dtype: np.dtype[Any]) -> None:
        """Like `recolor`, for a function that treats each channel alone, and returns `dtype`.

        What it gives is cached, so it must be one that is used again for other images.
        """
        if self.map:
            self.close_map()
        self.functions.append(function)
        self.fill = self.fill and _cached_recolored(function, tuple(self.fill), self.dtype)
        self.dtype = dtype

    def scale(self, factors: Color) -> None:
        self._open_map().scale(factors)
        self.fill = self.fill and [*map(mul, self.fill, factors)]

    def shift(self, offsets: Color) -> None:
        self._open_map().shift(offsets)
        self.fill = self.fill and [*map(add, self.fill, offsets)]

    def divide(self, divisors: Color) -> None:
        if self.map:
            self.scale([1 / divisor for divisor in divisors])
        else:  # Multiplying by 1 / divisor rounds differently, and here it would save no pass.
            self.to_float()
            self.recolor(lambda pixels: pixels / np.array(divisors, np.float32))

    def reorder_channels(self, order: Sequence[int]) -> None:
        if self.map:
            self.map.reorder(order)
            self.fill = self.fill and [self.fill[index] for index in order]
        else:
            self.recolor(lambda pixels: np.stack([pixels[..., index] for index in order], axis=2))

    def _open_map(self) -> LinearMap:
        if self.map is None:
            self.to_float()
            self.map = LinearMap(self.channels)
        return self.map

    def close_map(self) -> None:
        """Move the map to the end of `functions`, so that it runs with them."""
        if self.map:
            self.functions.append(self.map)
            self.map, self._first_per_channel = None, len(self.functions)

    def before_map(self, color: Color) -> Color:
        """The colour that the pending map turns into `color`.

        A resize blends this colour into the edges, so that the map can run after it, on fewer
        pixels. A map that has no inverse is closed instead, and `color` is returned as it is.
        """
        if self.map and (origin := self.map.origin_of(color)):
            return origin
        self.close_map()
        return color

    def run_functions(self, pixels: Array) -> Array:
        return apply_all(self.functions, pixels)

    def write_planes(self, pixels: Array, planes: Array, mirrored: bool) -> None:
        """Run the functions, and put each channel of the result into one of `planes`."""
        mixing = self.functions[: self._first_per_channel]
        per_channel = tuple(self.functions[self._first_per_channel :])
        count = _BAND_PIXELS // pixels.shape[1] + 1 if mixing else len(pixels)
        for top in range(0, len(pixels), count):
            band, part = pixels[top : top + count], planes[:, top : top + count]
            if mixing:
                band = apply_all(mixing, without_spare(band, self.channels))
            if band.dtype == BYTE and self.channels <= 4:
                write_planes(band, per_channel, part, mirrored)
            else:
                band = apply_all(per_channel, band)
                part[:] = (mirror(band) if mirrored else band).transpose(2, 0, 1)


def _recolored(function: Recolor, color: Color, dtype: np.dtype[Any]) -> Color:
    return function(np.array([[color]], dtype))[0, 0].tolist()


_cached_recolored = lru_cache(maxsize=64)(_recolored)


def to_float32(pixels: Array) -> Array:
    return pixels.astype(np.float32, order="C")
