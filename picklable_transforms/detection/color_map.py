"""Channel orders, factors and offsets, gathered up for one pass over the pixels."""

from collections.abc import Sequence

import cv2
import numpy as np

from .resample import Array, Color


class ColorMap:
    """Each channel is `scale * source + shift`. For so few numbers, Python outruns NumPy."""

    def __init__(self, channels: int) -> None:
        self._channels = [(source, 1.0, 0.0) for source in range(channels)]

    def scale_and_shift(self, scales: Color, shifts: Color) -> None:
        self._channels = [
            (source, scale * times, shift * times + plus)
            for (source, scale, shift), times, plus in zip(
                self._channels, scales, shifts, strict=True
            )
        ]

    def reorder(self, order: Sequence[int]) -> None:
        self._channels = [self._channels[index] for index in order]

    def origin_of(self, color: Color) -> Color | None:
        """The colour that is mapped to `color`, or None if a scale is too near 0 to tell."""
        origin = list(color)
        for (source, scale, shift), value in zip(self._channels, color, strict=True):
            if abs(scale) < 1e-6:
                return None
            origin[source] = (value - shift) / scale
        return origin

    def __call__(self, pixels: Array) -> Array:
        if len(self._channels) > 4:
            sources, scales, shifts = zip(*self._channels, strict=True)
            return pixels.take(sources, axis=2) * np.array(scales, "f4") + np.array(shifts, "f4")
        matrix = np.zeros((len(self._channels), len(self._channels) + 1), np.float32)
        for row, (source, scale, shift) in enumerate(self._channels):
            matrix[row, source], matrix[row, -1] = scale, shift
        return cv2.transform(pixels, matrix).reshape(pixels.shape)
