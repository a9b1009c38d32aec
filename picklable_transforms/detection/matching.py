"""Turning boxes into SSD's training targets."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._transforms.checks import blame, check_number
from .._transforms.randomness import Rng
from .._transforms.transform import Transform
from .._transforms.values import Array, describe, is_tensor
from .sample import as_annotations, check_corners


class _Priors(NamedTuple):
    corners: Array  # 4 x P, so that each coordinate is contiguous.
    areas: Array
    origins: Array  # P x 4: a location is (the box's centre and log size - origin) * gain.
    gains: Array


class MatchPrior(Transform):
    """Turn `(boxes, labels)` into a location and a label for each prior, as tensors.

    Each prior takes its best box by IoU, and each box also claims its best prior. Without boxes,
    all is 0.

    Args:
        center_form_priors: P x 4: centre x, y, width and height, in the units of the boxes, which
            usually are fractions of the image.
        center_variance: The divisor of a centre's offset; above 0, and 0.1 in SSD.
        size_variance: The divisor of the log of a size's ratio; above 0, and 0.2 in SSD.
        iou_threshold: From 0 to 1. A prior whose best IoU is lower gets label 0, the background.
    """

    center_form_priors: ArrayLike
    center_variance: float
    size_variance: float
    iou_threshold: float

    def validate(self) -> None:
        priors = np.asarray(self.center_form_priors, np.float32)
        if priors.ndim != 2 or priors.shape[1] != 4 or not priors.size:
            raise ValueError(f"expected priors of shape (P, 4), got {priors.shape}")
        if not (np.isfinite(priors).all() and (priors[:, 2:] > 0).all()):
            raise ValueError("expected finite priors of positive size, got NaN, inf or a size <= 0")
        check_number("center_variance", self.center_variance, 1e-9)
        check_number("size_variance", self.size_variance, 1e-9)
        check_number("iou_threshold", self.iou_threshold, 0, 1)

    def __getattribute__(self, name: str) -> Any:
        """Return a copy of priors that are a tensor, since a tensor cannot be made read-only."""
        value = super().__getattribute__(name)
        return value.clone() if name == "center_form_priors" and is_tensor(value) else value

    def __call__(self, boxes: Any, labels: Any, *, rng: Rng | None = None) -> tuple[Any, Any]:
        import torch

        try:
            locations, matched = self._match(*_as_targets(boxes, labels))
        except (TypeError, ValueError) as error:
            blame(error, type(self).__name__)
            raise
        return torch.from_numpy(locations), torch.from_numpy(matched)

    @cached_property
    def _priors(self) -> _Priors:
        centres, sizes = np.hsplit(np.asarray(self.center_form_priors, np.float32), 2)
        corners = np.hstack([centres - sizes / 2, centres + sizes / 2]).T.copy()
        size_gains = np.full_like(sizes, 1 / self.size_variance)
        return _Priors(
            corners,
            (corners[2] - corners[0]) * (corners[3] - corners[1]),
            np.hstack([centres, np.log(sizes)]),
            np.hstack([1 / (sizes * np.float32(self.center_variance)), size_gains]),
        )

    def _match(self, boxes: Array, labels: Array) -> tuple[Array, Array]:
        priors = self._priors
        if not len(boxes):
            return np.zeros_like(priors.origins), np.zeros(len(priors.areas), np.int64)
        iou = _iou(boxes, priors)
        best_iou = iou.max(axis=0)
        # The same as iou.argmax(axis=0), which is several times slower.
        countdown = np.arange(len(boxes), 0, -1, dtype=np.min_scalar_type(len(boxes)))[:, None]
        best_box = (len(boxes) - ((iou == best_iou) * countdown).max(axis=0)).astype(np.intp)
        is_object = best_iou >= self.iou_threshold
        for box, prior in enumerate(iou.argmax(axis=1)):
            best_box[prior], is_object[prior] = box, True

        starts, ends = boxes[:, :2], boxes[:, 2:]
        locations = np.hstack([(starts + ends) / 2, np.log(ends - starts)]).take(best_box, axis=0)
        locations -= priors.origins
        locations *= priors.gains
        return locations, labels.take(best_box) * is_object


def _as_targets(boxes: Any, labels: Any) -> tuple[Array, Array]:
    boxes, labels = as_annotations([] if boxes is None else boxes, [] if labels is None else labels)
    if labels.ndim != 1 or labels.dtype.kind not in "iuf" or (labels % 1).any():
        raise TypeError(f"expected one integer label per box, got {describe(labels)}")
    boxes = boxes.astype(np.float32)
    check_corners(boxes)
    is_flat = (boxes[:, 2:] <= boxes[:, :2]).any(axis=1)
    if is_flat.any():  # The log of a zero width or height would make the loss infinite.
        raise ValueError(f"expected boxes with x1 < x2 and y1 < y2, got {boxes[is_flat][0]}")
    return boxes, labels.astype(np.int64)


def _iou(boxes: Array, priors: _Priors) -> Array:
    """The IoU of each box with each prior, as N x P.

    The epsilon and the order of operations are pytorch-ssd's, so that ties break the same way.
    """
    x1, y1, x2, y2 = boxes.T[:, :, None]
    left, top, right, bottom = priors.corners
    overlap = _shared_length(x1, x2, left, right)
    overlap *= _shared_length(y1, y2, top, bottom)
    union = (x2 - x1) * (y2 - y1) + priors.areas
    union -= overlap
    union += 1e-5
    return np.divide(overlap, union, out=overlap)


def _shared_length(start: Array, end: Array, starts: Array, ends: Array) -> Array:
    inner_start, inner_end = np.maximum(start, starts), np.minimum(end, ends)
    np.maximum(inner_end, inner_start, out=inner_end)
    return np.subtract(inner_end, inner_start, out=inner_end)
