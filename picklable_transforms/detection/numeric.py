"""Steps that change how pixels are stored: their dtype, range and layout."""

from typing import Any

import numpy as np

from ..core.randomness import Rng
from ..core.values import describe, is_tensor
from .channel_values import ChannelValues, check_channel_values, check_std, for_channels
from .sample import Sample, as_annotations
from .step import Step


class ConvertFromInts(Step):
    """Cast the image to float32, without scaling it."""

    def _apply(self, sample: Sample, rng: Rng) -> None:
        sample.pixels().to_float()


class SubtractMeans(Step):
    """Subtract `mean`, a number or one per channel. The result is float32."""

    mean: ChannelValues

    def validate(self) -> None:
        check_channel_values("mean", self.mean)

    def _apply(self, sample: Sample, rng: Rng) -> None:
        image = sample.pixels()
        image.shift([-mean for mean in for_channels("mean", self.mean, image)])


class NormalizeStd(Step):
    """Cast to float32 and divide by `std`, a number or one per channel."""

    std: ChannelValues

    def validate(self) -> None:
        check_std(self.std)

    def _apply(self, sample: Sample, rng: Rng) -> None:
        image = sample.pixels()
        image.divide(for_channels("std", self.std, image))


class ScaleStd(Step):
    """Exactly `image / std`, in the dtype that NumPy gives it. Boxes and labels pass through."""

    std: ChannelValues

    def validate(self) -> None:
        check_std(self.std)

    def _run(self, sample: Sample, rng: Rng) -> None:
        # The codemod puts this in place of a lambda, so it converts nothing that it passes on,
        # and checks only what is meant as corners.
        if np.asarray(sample.boxes, object).shape[1:] == (4,):
            as_annotations(sample.boxes, sample.labels)
        std: Any = self.std
        if not (is_tensor(sample.image) and (np.ndim(std) == 0 or is_tensor(std))):
            image = sample.pixels()
            divisors = for_channels("std", std, image)
            if image.dtype == np.float32 == (np.ones(1, np.float32) / std).dtype:
                image.divide(divisors)
                return
        sample.image = sample.unload()[0] / std


class ToTensor(Step):
    """Turn an H x W x C array into a float32 C x H x W tensor, without scaling it."""

    def _apply(self, sample: Sample, rng: Rng) -> None:
        import torch

        image = sample.pixels()
        image.to_float()
        sample.image = torch.from_numpy(np.atleast_3d(image.render()).transpose(2, 0, 1))


class ToCV2Image(Step):
    """Turn a C x H x W tensor into a float32 H x W x C array, without scaling it."""

    def _apply(self, sample: Sample, rng: Rng) -> None:
        tensor = sample.unload()[0]
        if not is_tensor(tensor) or tensor.ndim != 3:
            raise TypeError(f"expected a C x H x W tensor, got {describe(tensor)}")
        sample.image = tensor.detach().cpu().float().numpy().transpose(1, 2, 0).copy()
