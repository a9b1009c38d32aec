"""Mirroring."""

from collections.abc import Sequence

from .._transforms.checks import check_number
from .._transforms.imaging.geometry.move import scaling
from .._transforms.imaging.pixels import Size
from .._transforms.randomness import Rng
from .._transforms.values import Array
from .arguments import as_integers, as_sequence
from .sample import Sample
from .step import GeometricStep, Params


class _Flip(GeometricStep):
    p: float = 0.5
    keypoint_pairs: Sequence[Sequence[int]] = ()

    def validate(self) -> None:
        check_number("p", self.p, 0, 1)
        if not hasattr(self.keypoint_pairs, "__len__"):
            raise TypeError(f"expected keypoint_pairs to be a list, got {self.keypoint_pairs!r}")
        pairs = [as_sequence("each of keypoint_pairs", pair, (2,)) for pair in self.keypoint_pairs]
        indices = [index for pair in pairs for index in as_integers("a keypoint", pair, (2,), 0)]
        if len(set(indices)) < len(indices):
            raise ValueError(f"expected each keypoint once in keypoint_pairs, got {pairs}")

    def make_params(self, height: int, width: int, rng: Rng) -> Params:
        return {"flipped": rng.random() < self.p}

    def _move(self, sample: Sample, params: Params) -> None:
        sample.instances.check_pairs(self.keypoint_pairs)
        super()._move(sample, params)
        if params["flipped"]:
            sample.swap_keypoints(self.keypoint_pairs)


class RandomHorizontalFlip(_Flip):
    """Swap left and right.

    Args:
        p: The probability, from 0 to 1.
        keypoint_pairs: Pairs of keypoint indices that trade places in a flip, such as (1, 2) for
            COCO's left and right eye.
    """

    def transform(self, height: int, width: int, params: Params) -> tuple[Array, Size]:
        return scaling(x=-1, left=width) if params["flipped"] else scaling(), (height, width)


class RandomVerticalFlip(_Flip):
    """Swap top and bottom.

    Args:
        p: The probability, from 0 to 1.
        keypoint_pairs: Pairs of keypoint indices that trade places in a flip, such as (1, 2) for
            COCO's left and right eye.
    """

    def transform(self, height: int, width: int, params: Params) -> tuple[Array, Size]:
        return scaling(y=-1, top=height) if params["flipped"] else scaling(), (height, width)
