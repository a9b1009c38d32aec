"""Channel orders, factors and offsets, gathered up for one pass over the pixels."""

from collections.abc import Sequence
from operator import add, mul

import cv2
import numpy as np

from ...values import Array
from ..pixels import Color


class LinearMap:
    """Makes each channel `scale * source + shift`, where `source` is one of the input's channels.

    The coefficients are lists, because Python is faster than NumPy for so few numbers.
    """

    def __init__(self, channels: int) -> None:
        self._sources: Sequence[int] = range(channels)
        self._scales, self._shifts = [1.0] * channels, [0.0] * channels

    def scale(self, factors: Color) -> None:
        self._scales = [*map(mul, self._scales, factors)]
        self._shifts = [*map(mul, self._shifts, factors)]

    def shift(self, offsets: Color) -> None:
        self._shifts = [*map(add, self._shifts, offsets)]

    def reorder(self, order: Sequence[int]) -> None:
        self._sources = [self._sources[index] for index in order]
        self._scales = [self._scales[index] for index in order]
        self._shifts = [self._shifts[index] for index in order]

    def origin_of(self, color: Color) -> Color | None:
        """The colour that is mapped to `color`, or None if a scale is too near 0 to invert."""
        if min(map(abs, self._scales)) < 1e-6:
            return None
        origin = list(color)
        for index, source in enumerate(self._sources):
            origin[source] = (color[index] - self._shifts[index]) / self._scales[index]
        return origin

    def __call__(self, pixels: Array) -> Array:
        count = len(self._sources)
        if count > 4:
            scales, shifts = np.array([self._scales, self._shifts], np.float32)
            return pixels.take(self._sources, axis=2) * scales + shifts
        matrix = [[0.0] * count + [shift] for shift in self._shifts]
        for index, source in enumerate(self._sources):
            matrix[index][source] = self._scales[index]
        return cv2.transform(pixels, np.array(matrix, np.float32)).reshape(pixels.shape)
