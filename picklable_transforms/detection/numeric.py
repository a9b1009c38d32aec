"""Steps that change how pixels are stored: their dtype, range and layout."""

from functools import cached_property
from typing import Any

import numpy as np

from .._transforms.imaging.color.channel_values import (
    ChannelValues,
    check_channel_values,
    check_std,
    for_channels,
)
from .._transforms.imaging.lazy_image import LazyImage
from .._transforms.randomness import Rng
from .._transforms.values import describe, is_numeric_array, is_tensor
from .sample import Sample
from .step import Step


class ConvertFromInts(Step):
    """Cast the image to float32, without scaling it."""

    def _apply(self, sample: Sample, rng: Rng) -> None:
        sample.pixels().colors.to_float()


class SubtractMeans(Step):
    """Subtract a mean. The result is float32.

    Args:
        mean: A number or one per channel, in the image's own units, such as 0 to 255.
    """

    mean: ChannelValues

    def validate(self) -> None:
        check_channel_values("mean", self.mean)

    def _apply(self, sample: Sample, rng: Rng) -> None:
        image = sample.pixels()
        image.colors.shift([-mean for mean in for_channels("mean", self.mean, image.channels)])


class NormalizeStd(Step):
    """Cast to float32 and divide by a standard deviation.

    Args:
        std: A number or one per channel, in the image's own units; not 0.
    """

    std: ChannelValues

    def validate(self) -> None:
        check_std(self.std)

    def _apply(self, sample: Sample, rng: Rng) -> None:
        image = sample.pixels()
        image.colors.divide(for_channels("std", self.std, image.channels))


class ScaleStd(Step):
    """Exactly `image / std`, for whatever can be divided. Boxes and labels pass through.

    It checks nothing, so that it can stand in for pytorch-ssd's lambda.

    Args:
        std: The divisor, usually a number or one per channel, in the image's own units.
    """

    std: Any

    def _run(self, sample: Sample, rng: Rng) -> None:
        image = sample.image
        can_queue = isinstance(image, LazyImage) and image.colors.dtype == np.float32
        if can_queue and len(self._divisors) in (1, image.channels):
            image.colors.divide(self._divisors * (image.channels // len(self._divisors)))
        else:
            sample.image = sample.unload()[0] / self.std

    @cached_property
    def _divisors(self) -> list[float]:
        """`std` as a list for a queued division, or [] if that would differ from `image / std`."""
        if not (type(self.std) in (int, float) or is_numeric_array(self.std)):
            return []
        if np.ndim(self.std) > 1 or not (np.all(self.std) and np.isfinite(self.std).all()):
            return []
        keeps_float32 = (np.ones(1, np.float32) / self.std).dtype == np.float32
        return np.ravel(self.std).tolist() if keeps_float32 else []


class ToTensor(Step):
    """Turn an H x W x C array into a float32 C x H x W tensor, without scaling it."""

    def _apply(self, sample: Sample, rng: Rng) -> None:
        import torch

        image = sample.pixels()
        image.colors.to_float()
        sample.image = torch.from_numpy(np.atleast_3d(image.render()).transpose(2, 0, 1))


class ToCV2Image(Step):
    """Turn a C x H x W tensor into a float32 H x W x C array, without scaling it."""

    def _apply(self, sample: Sample, rng: Rng) -> None:
        tensor = sample.unload()[0]
        if not is_tensor(tensor) or tensor.ndim != 3:
            raise TypeError(f"expected a C x H x W tensor, got {describe(tensor)}")
        sample.image = tensor.detach().cpu().float().numpy().transpose(1, 2, 0).copy()
