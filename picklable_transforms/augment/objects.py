"""Steps that look at the boxes."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from .._transforms.checks import check_integer, check_number
from .._transforms.imaging.pixels import Size
from .._transforms.randomness import Rng, below
from .._transforms.values import Array
from .arguments import as_positive_range
from .boxes import areas, centres
from .crops import Crop, crop_params
from .sample import Sample
from .step import Step

_NEARLY = 1 - 1e-9  # A tolerance, so that rounding does not remove a box of just the least size.
_DEFAULT_IOUS = (0.0, 0.1, 0.3, 0.5, 0.7, 0.9, 1.0)
# After this many IoUs, the image stays whole. torchvision has no limit, and so can loop for ever.
_MAX_ROUNDS = 100


class RandomIoUCrop(Crop):
    """SSD's crop, which overlaps some object by a randomly chosen IoU.

    A box whose centre is cut off becomes empty. Put `SanitizeBoundingBoxes` after it, which removes
    the object. An image without objects stays whole.

    Args:
        min_scale, max_scale: The bounds of each side of the crop, as a share of the image's.
        min_aspect_ratio, max_aspect_ratio: The bounds of its width / height.
        sampler_options: The IoUs to choose from, where 1 means no crop. By default, 0, 0.1, 0.3,
            0.5, 0.7, 0.9 and 1.
        trials: How many crops to try, before another IoU is chosen.
    """

    min_scale: float = 0.3
    max_scale: float = 1.0
    min_aspect_ratio: float = 0.5
    max_aspect_ratio: float = 2.0
    sampler_options: Sequence[float] | None = None
    trials: int = 40

    def validate(self) -> None:
        check_number("min_scale", self.min_scale, 0, 1)
        check_number("max_scale", self.max_scale, self.min_scale, 1)
        as_positive_range("the aspect ratios", (self.min_aspect_ratio, self.max_aspect_ratio))
        if not hasattr(self._iou_choices(), "__len__") or not len(self._iou_choices()):
            raise ValueError(f"expected a list as sampler_options, got {self.sampler_options!r}")
        for overlap in self._iou_choices():
            check_number("each of sampler_options", overlap, 0)
        check_integer("trials", self.trials, 1)

    def _iou_choices(self) -> Sequence[float]:
        return _DEFAULT_IOUS if self.sampler_options is None else self.sampler_options

    def _apply(self, sample: Sample, rng: Rng) -> None:
        boxes = _boxes(sample)
        crop = self._search(boxes, sample.size, rng) if len(boxes) else None
        if crop is None:
            self._move(sample, crop_params(0, 0, *sample.size))
            return
        left, top, right, bottom = crop.astype(int).tolist()
        sample.instances.cut_to(boxes * _holds_centres(crop[None], boxes).T)
        self._move(sample, crop_params(top, left, bottom - top, right - left))

    def _search(self, boxes: Array, size: Size, rng: Rng) -> Array | None:
        """The corners of a crop, or None to keep the whole image. Trials are tested in batches."""
        overlaps, whole = self._iou_choices(), np.array(size[::-1])
        for _ in range(_MAX_ROUNDS):
            least_iou = overlaps[below(rng, len(overlaps))]
            if least_iou >= 1:
                break
            sides = (whole * rng.uniform(self.min_scale, self.max_scale, (self.trials, 2))) // 1
            starts = ((whole - sides) * rng.random((self.trials, 2))) // 1
            crops, (widths, heights) = np.hstack([starts, starts + sides]), sides.T
            is_good = (_holds_centres(crops, boxes) & (_ious(crops, boxes) >= least_iou)).any(1)
            is_good &= widths >= self.min_aspect_ratio * heights
            is_good &= widths <= self.max_aspect_ratio * heights
            if is_good.any():
                return crops[is_good.argmax()]
        return None


class SanitizeBoundingBoxes(Step):
    """Clip the boxes to the image, and remove the objects of which too little is left.

    Args:
        min_size: The least width and height of a box, in pixels.
        min_area: The least area of a box, in square pixels.
        labels_getter: Only "default" is supported. `Compose(per_object=...)` names further fields.
        min_visibility: The least share of a box, from 0 to 1, that must be left after the cuts of
            the earlier steps.
    """

    min_size: float = 1.0
    min_area: float = 1.0
    labels_getter: Literal["default"] = "default"
    min_visibility: float = 0.0

    def validate(self) -> None:
        check_number("min_size", self.min_size, 0)
        check_number("min_area", self.min_area, 0)
        check_number("min_visibility", self.min_visibility, 0, 1)
        if self.labels_getter != "default":
            raise ValueError(
                "labels_getter is not supported: labels, masks, keypoints, area and iscrowd follow "
                "their boxes, and Compose(per_object=[...]) names further keys"
            )

    def _apply(self, sample: Sample, rng: Rng) -> None:
        sample.target.check_before_removing()
        instances = sample.instances
        instances.clip(sample.size)
        boxes = _boxes(sample)
        widths, heights = (boxes[:, 2:] - boxes[:, :2]).T
        is_kept = np.minimum(widths, heights) >= self.min_size * _NEARLY
        is_kept &= areas(boxes) >= self.min_area * _NEARLY
        if self.min_visibility:
            is_kept &= instances.visibility() >= self.min_visibility * _NEARLY
        removed = [index for index, kept in enumerate(is_kept.tolist()) if not kept]
        self._record(sample, {"removed": removed})
        if removed:
            instances.keep(is_kept)


def _boxes(sample: Sample) -> Array:
    instances = sample.instances
    if instances.boxes is not None:
        return instances.boxes
    if len(instances):
        raise ValueError('expected "boxes" in the target, beside its masks or keypoints')
    return np.empty((0, 4))


def _holds_centres(crops: Array, boxes: Array) -> Array:
    points = centres(boxes)
    is_between: Array = (crops[:, None, :2] < points) & (points < crops[:, None, 2:])
    return is_between[..., 0] & is_between[..., 1]


def _ious(crops: Array, boxes: Array) -> Array:
    crops = crops[:, None]
    sides = np.minimum(crops[..., 2:], boxes[:, 2:]) - np.maximum(crops[..., :2], boxes[:, :2])
    shared = sides.clip(0).prod(axis=2)
    return shared / np.maximum(areas(crops) + areas(boxes) - shared, 1e-12)
