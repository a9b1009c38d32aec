"""Steps that move pixels and boxes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._transforms.checks import check_integer, check_integers
from .._transforms.imaging.color.channel_values import (
    ChannelValues,
    check_channel_values,
    for_channels,
)
from .._transforms.imaging.pixels import fits
from .._transforms.randomness import Rng, between, coin
from .._transforms.values import Array
from .sample import Sample
from .step import Step


class ToAbsoluteCoords(Step):
    """Turn boxes from fractions of the image into pixels."""

    def _apply(self, sample: Sample, rng: Rng) -> None:
        canvas = sample.pixels().canvas
        sample.check_corners()
        if sample.boxes is not None:
            sample.boxes *= as_corners(canvas.width, canvas.height)
        sample.in_fractions = False


class ToPercentCoords(Step):
    """Turn boxes from pixels into fractions of the image."""

    def _apply(self, sample: Sample, rng: Rng) -> None:
        canvas = sample.pixels().canvas
        sample.check_corners_in_pixels()
        if sample.boxes is not None:
            sample.boxes /= as_corners(canvas.width, canvas.height)
        sample.in_fractions = True


class Resize(Step):
    """Resize bilinearly. Boxes pass through, so make them fractions first.

    Args:
        size: The result's (height, width) in pixels, or a number for a square.
    """

    size: int | Sequence[int] = 300

    def validate(self) -> None:
        check_size(self.size)

    def _apply(self, sample: Sample, rng: Rng) -> None:
        size: Any = self.size
        height, width = size if hasattr(size, "__len__") else (size, size)
        sample.pixels().resize(int(height), int(width))


class Expand(Step):
    """Half of the time, place the image on a canvas 1 to 4 times as wide and high.

    Boxes are in pixels.

    Args:
        mean: The canvas's colour: a number or one per channel, in the image's own units.
    """

    mean: ChannelValues

    def validate(self) -> None:
        check_channel_values("mean", self.mean)

    def _apply(self, sample: Sample, rng: Rng) -> None:
        image = sample.pixels()
        mean = for_channels("mean", self.mean, image.channels)
        dtype, height, width = image.colors.dtype, image.canvas.height, image.canvas.width
        if dtype.kind in "iu" and not fits(mean, dtype):
            raise ValueError(
                f"expected a mean that fits in {dtype}, got {self.mean!r}; "
                "put ConvertFromInts() first"
            )
        sample.check_corners_in_pixels()
        if not coin(rng):
            return
        ratio = between(rng, 1, 4)
        left = int(between(rng, 0, width * (ratio - 1)))
        top = int(between(rng, 0, height * (ratio - 1)))
        image.place(top, left, int(height * ratio), int(width * ratio), mean)
        if sample.boxes is not None:
            sample.boxes += as_corners(left, top)


class RandomMirror(Step):
    """Half of the time, flip the image left to right, with its boxes in pixels."""

    def _apply(self, sample: Sample, rng: Rng) -> None:
        canvas = sample.pixels().canvas
        sample.check_corners_in_pixels()
        if coin(rng):
            canvas.mirror()
            if sample.boxes is not None:
                sample.boxes[:, ::2] = canvas.width - sample.boxes[:, 2::-2]


def as_corners(x: int, y: int) -> Array:
    return np.array((x, y, x, y), np.float32)


def check_size(size: Any) -> None:
    if not hasattr(size, "__len__"):
        check_integer("size", size, 1)
    elif len(size) == 2:
        check_integers("size", size, 1)
    else:
        raise ValueError(f"expected size to be an integer or (height, width), got {size!r}")
