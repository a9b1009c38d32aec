"""The three pipelines of pytorch-ssd."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from .._transforms.imaging.color.channel_values import (
    ChannelValues,
    check_channel_values,
    check_std,
)
from .._transforms.randomness import Rng
from .color import PhotometricDistort
from .crop import RandomSampleCrop
from .geometry import Expand, RandomMirror, Resize, ToPercentCoords, check_size
from .numeric import ConvertFromInts, NormalizeStd, SubtractMeans, ToTensor
from .sample import Sample
from .step import Compose, Step


class _Preset(Step):
    size: int | Sequence[int]
    mean: ChannelValues = 0.0
    std: ChannelValues = 1.0

    def validate(self) -> None:
        check_size(self.size)
        check_channel_values("mean", self.mean)
        check_std(self.std)

    @cached_property
    def transform(self) -> Compose:
        """The steps as a Compose, from which a variant can be built."""
        # ScaleStd would compute in float64 for a list of stds, only for ToTensor to cast it back.
        last = [Resize(self.size), SubtractMeans(self.mean), NormalizeStd(self.std), ToTensor()]
        return Compose([*self._first_steps(), *last])

    def _first_steps(self) -> list[Step]:
        return []

    def _run(self, sample: Sample, rng: Rng) -> None:
        self.transform._run(sample, rng)


class TrainAugmentation(_Preset):
    """SSD's training pipeline: distort, expand, crop and mirror, then `TestTransform`.

    Args:
        size: The result's (height, width) in pixels, or a number for a square.
        mean: What is subtracted, and the colour of `Expand`: a number or one per channel, in the
            image's own units, such as 0 to 255.
        std: The divisor that follows, in the same form; not 0.
    """

    mean: ChannelValues = 0

    @property
    def augment(self) -> Compose:
        """`transform`, under the name that pytorch-ssd gives it."""
        return self.transform

    def _first_steps(self) -> list[Step]:
        colors = [ConvertFromInts(), PhotometricDistort()]
        return [*colors, Expand(self.mean), RandomSampleCrop(), RandomMirror(), ToPercentCoords()]


class TestTransform(_Preset):
    """Make boxes fractions, resize, subtract `mean`, divide by `std` and give a tensor.

    Args:
        size: The result's (height, width) in pixels, or a number for a square.
        mean: What is subtracted: a number or one per channel, in the image's own units, such as 0
            to 255.
        std: The divisor that follows, in the same form; not 0.
    """

    __test__ = False  # Stops pytest from collecting this class because of its name.

    def _first_steps(self) -> list[Step]:
        return [ToPercentCoords()]


class PredictionTransform(_Preset):
    """`TestTransform` for an image alone: it takes the image and returns the tensor.

    Args:
        size: The result's (height, width) in pixels, or a number for a square.
        mean: What is subtracted: a number or one per channel, in the image's own units, such as 0
            to 255.
        std: The divisor that follows, in the same form; not 0.
    """

    def __call__(  # type: ignore[override]
        self, image: Any = None, *, rng: Rng | None = None, img: Any = None
    ) -> Any:
        return super().__call__(image, rng=rng, img=img)[0]
