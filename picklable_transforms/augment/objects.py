"""Steps that look at the boxes."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import numpy as np

from .._transforms.checks import check_integer, check_number
from .._transforms.imaging.pixels import Size
from .._transforms.randomness import Rng
from .._transforms.values import Array
from .arguments import as_positive_range
from .builtin import Builtin
from .crops import Crop, crop_params
from .draws import Source, as_generator, below
from .parts.boxes import Boxes, areas, centres
from .parts.instances import Instances
from .parts.kinds import as_array, has_axes, is_tv_tensor
from .parts.mistakes import check_labels
from .parts.part import Part
from .parts.scene import Scene
from .sample import Sample
from .step import Params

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
        super().validate()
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

    def _edit(self, sample: Sample, source: Source) -> None:
        scene = sample.scene
        scene.read_pictures()
        part, size = _boxes(scene.instances), scene.size
        boxes = np.empty((0, 4)) if part is None else _corners(part)
        crop = self._search(boxes, size, as_generator(source)) if len(boxes) else None
        if part is None or crop is None:
            self._move(sample, crop_params(0, 0, *size))
            return
        _empty_all_but(part, _holds_centres(crop[None], boxes).T)
        left, top, right, bottom = crop.astype(int).tolist()
        self._move(sample, crop_params(top, left, bottom - top, right - left))

    def _kernels_params(self, size: Size, params: Params) -> Params | None:
        import torch

        is_whole = (params["height"], params["width"]) == size
        return None if is_whole else params | {"is_within_crop_area": torch.tensor(True)}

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


class SanitizeBoundingBoxes(Builtin):
    """Remove the objects of which too little is left, or whose mask has left the image.

    Plain boxes are clipped first. As in v2, `BoundingBoxes` that stick out are removed.

    Args:
        min_size: The least width and height of a box, in pixels.
        min_area: The least area of a box, in square pixels.
        labels_getter: A function from the inputs to their labels, or to a tuple of such fields, or
            None if there are none. By default, "labels" or the first key with "label" in it.
        min_visibility: The least share of a box, from 0 to 1, that must be left after the cuts of
            the earlier steps.
    """

    min_size: float = 1.0
    min_area: float = 1.0
    labels_getter: Literal["default"] | Callable[[Any], Any] | None = "default"
    min_visibility: float = 0.0

    def validate(self) -> None:
        super().validate()
        check_number("min_size", self.min_size, 0)
        check_number("min_area", self.min_area, 0)
        check_number("min_visibility", self.min_visibility, 0, 1)
        getter = self.labels_getter
        if not (callable(getter) or getter in ("default", None)):
            raise ValueError(
                f'expected labels_getter to be "default", None or callable, got {getter!r}'
            )

    def _edit(self, sample: Sample, source: Source) -> None:
        scene = sample.scene
        instances = scene.instances
        if (part := _boxes(instances)) is None:
            self._record(sample, {"removed": []})
            return
        keys = self._keys_of_labels(scene) if instances.target else None
        if keys is None:
            if not is_tv_tensor(part.given):
                raise ValueError(
                    "expected labels_getter to return values of the boxes' own mapping"
                )
            sample.pass_to(self._twin, may_write=False)  # It finds labels in any structure.
            return
        if not is_tv_tensor(part.given):
            scene.check_before_moving()
        instances.check_lengths(keys)
        instances.fields |= {key: instances.target[key] for key in keys}
        if not keys and self.labels_getter != "default":
            instances.fields.pop("labels", None)
        check_labels(instances.target, [*instances.fields])
        # The boxes are judged first, which spares moving the masks of those that fail.
        are_large = self._are_large_enough(part, instances)
        instances.keep(are_large)
        are_gone = instances.are_gone()
        instances.keep(~are_gone)
        is_removed = ~are_large
        is_removed[are_large] = are_gone
        self._record(sample, {"removed": is_removed.nonzero()[0].tolist()})

    def _keys_of_labels(self, scene: Scene) -> list[Any] | None:
        """None if the labels are not in the mapping that holds the boxes."""
        target = scene.instances.target
        if not callable(self.labels_getter):
            return _default_labels(target) if self.labels_getter else []
        found = self.labels_getter(scene.values if len(scene.values) > 1 else scene.values[0])
        keys_by_id = {id(value): key for key, value in target.items()}
        is_several = isinstance(found, list | tuple) and id(found) not in keys_by_id
        labels = [value for value in (found if is_several else [found]) if value is not None]
        if all(id(value) in keys_by_id for value in labels):
            return [keys_by_id[id(value)] for value in labels]
        return None

    def _are_large_enough(self, part: Part, instances: Instances) -> Array:
        if not isinstance(part, Boxes):
            from torchvision.transforms.v2 import functional

            limits = {"min_size": self.min_size, "min_area": self.min_area}
            return as_array(functional.sanitize_bounding_boxes(part.to_v2(), **limits)[1])
        if not is_tv_tensor(part.given):
            part.clip()
        widths, heights = (part.corners[:, 2:] - part.corners[:, :2]).T
        is_kept = np.minimum(widths, heights) >= self.min_size * _NEARLY
        is_kept &= widths * heights >= self.min_area * _NEARLY
        if is_tv_tensor(part.given):
            is_kept &= part.are_inside()
        if self.min_visibility:
            is_kept &= instances.visibility() >= self.min_visibility * _NEARLY
        return is_kept


def _default_labels(target: Mapping[Any, Any]) -> list[Any]:
    keys = [key for key in target if "label" in str(key).lower() and has_axes(target[key])]
    return sorted(keys, key=lambda key: key.lower() != "labels")[:1]


def _boxes(instances: Instances) -> Part | None:
    instances.tighten()
    if instances.first and instances.first.kind == "boxes":
        return instances.first
    if len(instances):
        raise ValueError('expected "boxes" in the target, beside its masks or keypoints')
    return None


def _corners(part: Part) -> Array:
    if isinstance(part, Boxes):
        return part.corners
    from torchvision.transforms.v2 import functional

    return as_array(functional.convert_bounding_box_format(part.to_v2(), new_format="XYXY"))


def _empty_all_but(part: Part, is_kept: Array) -> None:
    if isinstance(part, Boxes):
        part.cut_to(part.corners * is_kept)
    else:
        from torchvision import tv_tensors

        boxes = part.to_v2()
        part.from_v2(tv_tensors.wrap(boxes * boxes.new_tensor(is_kept), like=boxes))


def _holds_centres(crops: Array, boxes: Array) -> Array:
    points = centres(boxes)
    is_between: Array = (crops[:, None, :2] < points) & (points < crops[:, None, 2:])
    return is_between[..., 0] & is_between[..., 1]


def _ious(crops: Array, boxes: Array) -> Array:
    crops = crops[:, None]
    sides = np.minimum(crops[..., 2:], boxes[:, 2:]) - np.maximum(crops[..., :2], boxes[:, :2])
    shared = sides.clip(0).prod(axis=2)
    return shared / np.maximum(areas(crops) + areas(boxes) - shared, 1e-12)
