"""Mirroring."""

from collections.abc import Sequence

import numpy as np

from .._transforms.checks import check_number
from .._transforms.imaging.geometry.move import Move, scaling
from .._transforms.imaging.pixels import FEW_PIXELS, Size, mirror
from .._transforms.values import Array
from .arguments import as_integers, as_sequence
from .builtin_move import BuiltinMove
from .draws import Source
from .parts.keypoints import Keypoints, reorder
from .parts.kinds import is_tv_tensor
from .parts.part import Part
from .sample import Sample
from .step import Params


class _Flip(BuiltinMove):
    p: float = 0.5
    keypoint_pairs: Sequence[Sequence[int]] = ()

    _fits_any_size = True

    def validate(self) -> None:
        super().validate()
        check_number("p", self.p, 0, 1)
        if not hasattr(self.keypoint_pairs, "__len__"):
            raise TypeError(f"expected keypoint_pairs to be a list, got {self.keypoint_pairs!r}")
        pairs = [as_sequence("each of keypoint_pairs", pair, (2,)) for pair in self.keypoint_pairs]
        indices = [index for pair in pairs for index in as_integers("a keypoint", pair, (2,), 0)]
        if len(set(indices)) < len(indices):
            raise ValueError(f"expected each keypoint once in keypoint_pairs, got {pairs}")

    def make_params(self, height: int, width: int, rng: Source) -> Params:
        return {"flipped": rng.random() < self.p}

    def _move(self, sample: Sample, params: Params) -> None:
        scene = sample.scene
        orders = scene.keypoint_orders(self.keypoint_pairs)
        if not params["flipped"] and not self._overridden:
            scene.check_before_moving()
            return
        super()._move(sample, params)
        if params["flipped"]:
            sample.history.keypoint_swaps.append(self.keypoint_pairs)
            for part, order in orders:
                reorder(part, order)

    def _move_served(self, part: Part, move: Move) -> None:
        super()._move_served(part, move)
        if isinstance(part, Keypoints) and is_tv_tensor(part.given):
            # In v2 they are indices of pixels, so x goes to width - 1 - x.
            part.points[..., move.matrix.diagonal()[:2] < 0] -= 1

    def _kernels_params(self, size: Size, params: Params) -> Params | None:
        return {} if params["flipped"] else None


class RandomHorizontalFlip(_Flip):
    """Swap left and right.

    Args:
        p: The probability, from 0 to 1.
        keypoint_pairs: Pairs of keypoint indices that trade places in a flip, such as (1, 2) for
            COCO's left and right eye.
    """

    def transform(self, height: int, width: int, params: Params) -> tuple[Array, Size]:
        return scaling(x=-1, left=width) if params["flipped"] else scaling(), (height, width)

    def _moved(self, params: Params, pixels: Array) -> Array:
        pixels = np.asarray(pixels)
        if not params["flipped"]:
            return pixels
        return pixels[:, ::-1] if pixels.size <= 3 * FEW_PIXELS else mirror(pixels)


class RandomVerticalFlip(_Flip):
    """Swap top and bottom.

    Args:
        p: The probability, from 0 to 1.
        keypoint_pairs: Pairs of keypoint indices that trade places in a flip, such as (1, 2) for
            COCO's left and right eye.
    """

    def transform(self, height: int, width: int, params: Params) -> tuple[Array, Size]:
        return scaling(y=-1, top=height) if params["flipped"] else scaling(), (height, width)
