"""Steps that change the values of pixels."""

import warnings
from collections.abc import Sequence
from functools import cached_property, partial
from typing import TypeAlias

import numpy as np

from .._transforms.checks import check_flag, check_number
from .._transforms.imaging.color import adjust
from .._transforms.imaging.color.channel_values import check_channel_values, check_std, for_channels
from .._transforms.imaging.pixels import Color
from .._transforms.randomness import Rng, between
from .._transforms.values import Array
from .arguments import Range, as_range
from .sample import Sample
from .step import Step

Jitter: TypeAlias = float | Range | None


class ColorJitter(Step):
    """Change brightness, contrast, saturation and hue by random amounts, in a random order.

    Values stay between 0 and white, which is 1 for floats. The channels must be in RGB order. With
    two or four channels, the last is alpha and is left unchanged. With more than four, asking for
    saturation or hue raises ValueError.

    Args:
        brightness, contrast, saturation: The least and the greatest factor, or a number `x` for
            (1 - x, 1 + x). No factor is below 0.
        hue: The least and the greatest turn, from -0.5 to 0.5, or a number `x` for (-x, x).
    """

    brightness: Jitter = None
    contrast: Jitter = None
    saturation: Jitter = None
    hue: Jitter = None

    def validate(self) -> None:
        _ = self._ranges

    @cached_property
    def _ranges(self) -> list[tuple[str, tuple[float, float]]]:
        ranges = []
        for name in ("brightness", "contrast", "saturation", "hue"):
            value = getattr(self, name)
            neutral, low, high = (0, -0.5, 0.5) if name == "hue" else (1, 0, np.inf)
            if not hasattr(value, "__len__"):
                check_number(name, value := value or 0, 0, high)
                value = max(neutral - value, low), neutral + value
            if (bounds := as_range(name, value, low, high)) != (neutral, neutral):
                ranges.append((name, bounds))
        return ranges

    def _apply(self, sample: Sample, rng: Rng) -> None:
        image, ranges = sample.image, self._ranges
        if image.channels > 4 and any(name in ("saturation", "hue") for name, _ in ranges):
            raise ValueError(
                f"expected grey or RGB for saturation and hue, got {image.channels} channels"
            )
        shuffled = [ranges[index] for index in rng.permutation(len(ranges))]
        amounts = self._record(sample, {name: between(rng, *bounds) for name, bounds in shuffled})
        if amounts and image.dtype.kind == "f":
            sample.recolor(_warn_if_beyond_white)
        for name, amount in amounts.items():
            _adjust(sample, name, amount)


def _adjust(sample: Sample, name: str, amount: float) -> None:
    image = sample.image
    has_alpha = image.channels in (2, 4)
    function = partial(getattr(adjust, name), amount)
    if name == "contrast":
        mean = image.lazy.mean_color()[: image.channels - has_alpha]
        function = partial(function, adjust.mean_grey(mean, image.dtype))
    if image.channels >= 3 or name in ("brightness", "contrast"):
        sample.recolor(partial(adjust.sparing_alpha, function) if has_alpha else function)


def _warn_if_beyond_white(pixels: Array) -> Array:
    if pixels.max() > 2:  # Bicubic interpolation overshoots a little.
        warnings.warn(
            "ColorJitter clips floats to 1, and got far larger ones: put it before Normalize, and "
            "divide an image of 0 to 255 by 255",
            stacklevel=1,
        )
    return pixels


class ToTensor(Step):
    """Make the image a float32 C x H x W tensor, and the target what torchvision's models take.

    Bytes are divided by 255, and other dtypes keep their values. Boxes, keypoints and areas become
    float32; labels, `iscrowd` and a semantic mask int64; boolean masks uint8.
    """

    def _apply(self, sample: Sample, rng: Rng) -> None:
        image = sample.image
        is_bytes = image.dtype == np.uint8
        image.to_float()
        if is_bytes:
            sample.recolor(_from_bytes, per_channel=True)
        sample.as_tensors = True


def _from_bytes(pixels: Array) -> Array:
    return pixels / np.float32(255)


class Normalize(Step):
    """Give `(image - mean) / std`, for an image of floats.

    Args:
        mean, std: A number, or one for each channel, in the image's units: 0 to 1 after `ToTensor`.
        inplace: Has no effect. The input is never changed, and no copy is made for this step.
    """

    mean: float | Sequence[float]
    std: float | Sequence[float]
    inplace: bool = False

    def validate(self) -> None:
        check_channel_values("mean", self.mean)
        check_std(self.std)
        check_flag("inplace", self.inplace)

    def _apply(self, sample: Sample, rng: Rng) -> None:
        image = sample.image
        if image.dtype.kind != "f":
            raise TypeError(f"expected an image of floats, got {image.dtype}; put ToTensor first")
        self._per_channel(image.channels)  # Check the counts now, so the error names this step.
        sample.recolor(self._normalize, per_channel=True)

    def _per_channel(self, channels: int) -> list[Color]:
        return [for_channels("mean", self.mean, channels), for_channels("std", self.std, channels)]

    def _normalize(self, pixels: Array) -> Array:
        # NumPy is far faster along a whole row than along the channels of one pixel.
        values = np.array(self._per_channel(pixels.shape[2]), pixels.dtype)
        means, stds = values[:, None].repeat(pixels.shape[1], axis=1)
        result = pixels - means
        result /= stds
        return result
