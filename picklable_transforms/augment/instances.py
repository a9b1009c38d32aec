"""The fields of a target that have one entry for each object."""

import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._transforms.imaging.geometry.masks import MaskMover
from .._transforms.imaging.geometry.move import Move
from .._transforms.imaging.pixels import Size
from .._transforms.values import Array, describe, is_tensor
from .boxes import areas, centres, clip_boxes, float_dtype, move_boxes, read_boxes, write_boxes
from .keypoints import move_keypoints, read_keypoints, swapped_order, write_keypoints
from .kinds import as_numbers, has_axes, like
from .masks import InstanceMasks
from .settings import Settings

_SHAPE_KEYS = ("boxes", "masks", "keypoints")
MOVED_KEYS = (*_SHAPE_KEYS, "semantic_mask")
_OBJECT_KEYS = (*_SHAPE_KEYS, "area", "labels", "iscrowd")


class Instances:
    """The objects of a target. Boxes and keypoints move at each step; the rest wait for `write`."""

    def __init__(self, target: Mapping[Any, Any], size: Size, settings: Settings) -> None:
        keys = (*_OBJECT_KEYS, *settings.per_object)
        self._given = given = {key: target[key] for key in keys if target.get(key) is not None}
        if given.keys().isdisjoint(_SHAPE_KEYS):
            given.clear()  # There are no objects, so "labels" is about the whole image.
        self.boxes: Array | None = None
        self.keypoints = read_keypoints(given["keypoints"]) if "keypoints" in given else None
        self._masks = InstanceMasks(given["masks"], size) if "masks" in given else None
        if "boxes" in given:
            self.boxes = read_boxes(given["boxes"], settings.box_format, size)
        count = _common_length(given)
        if count and (missing := [key for key in settings.per_object if key not in target]):
            warnings.warn(f"per_object names {missing}, which the target lacks", stacklevel=1)
        self._kept = np.arange(count)  # The indices of the given objects that remain.
        # The next two arrays have an entry for every given object, even a removed one.
        self._area_scale = np.ones(count)  # How much the moves enlarged it, leaving cuts aside.
        self._earlier_visibility = self._area_scale.copy()  # As of the last plain callable.
        # For each cut: `_kept`, and the boxes before and after it.
        self._cuts: list[tuple[Array, Array, Array]] = []

    def __len__(self) -> int:
        return len(self._kept)

    def visibility(self) -> Array:
        """The share of each box that no step has cut off."""
        return (self._earlier_visibility * self._share_left())[self._kept]

    def _share_left(self) -> Array:
        shares = np.ones(len(self._area_scale))
        for kept, before, after in self._cuts:
            shares[kept] *= _ratio(areas(after), areas(before), 1)
        return shares

    def inherit_visibility(self, earlier: "Instances") -> None:
        """Carry over each box's visibility from the objects that a plain callable was given.

        The callable may have dropped, sorted or moved boxes. So they are matched by their
        coordinates, and failing that, by their index if their number is the same.
        """
        if self.boxes is None or earlier.boxes is None:
            return
        shares = earlier.visibility()
        by_box = defaultdict(list)  # A crop can make boxes equal. They are matched in order.
        for box, share in zip(earlier.boxes.astype("f4"), shares, strict=True):
            by_box[bytes(box)].append(share)
        for index, box in enumerate(self.boxes.astype("f4")):
            if equals := by_box[bytes(box)]:
                self._earlier_visibility[index] = equals.pop(0)
            elif len(self) == len(earlier):
                self._earlier_visibility[index] = shares[index]

    def move(self, move: Move) -> None:
        if "area" in self._given:
            self._area_scale[self._kept] *= move.growth(self._centres(move.before))
        if self.keypoints is not None:
            move_keypoints(move, self.keypoints)
        if self.boxes is not None:
            self.boxes = move_boxes(move, self.boxes)
            if not move.keeps_everything:
                self.clip(move.after)

    def _centres(self, size: Size) -> Array:
        if self.boxes is None:
            return np.array(size[::-1]) / 2
        return centres(self.boxes)

    def clip(self, size: Size) -> None:
        if self.boxes is not None:
            self.cut_to(clip_boxes(self.boxes, size))

    def cut_to(self, boxes: Array) -> None:
        assert self.boxes is not None
        self._cuts.append((self._kept, self.boxes, boxes))
        self.boxes = boxes

    def check_pairs(self, pairs: Sequence[Sequence[int]]) -> None:
        if self.keypoints is not None and self.keypoints.size:
            swapped_order(pairs, self.keypoints.shape[1])

    def swap_keypoints(self, pairs: Sequence[Sequence[int]]) -> None:
        if self.keypoints is not None and self.keypoints.size:
            self.keypoints = self.keypoints[:, swapped_order(pairs, self.keypoints.shape[1])]

    def keep(self, is_kept: Array) -> None:
        self._kept = self._kept[is_kept]
        self.boxes = None if self.boxes is None else self.boxes[is_kept]
        self.keypoints = None if self.keypoints is None else self.keypoints[is_kept]

    def write(self, mover: MaskMover, box_format: str, as_tensor: bool) -> dict[str, object]:
        given, kept, size = self._given, self._kept, mover.size
        fields, masks = {}, None
        if self.boxes is not None:
            fields["boxes"] = write_boxes(given["boxes"], self.boxes, box_format, size, as_tensor)
        if self.keypoints is not None:
            points = self.keypoints
            fields["keypoints"] = write_keypoints(given["keypoints"], points, size, as_tensor)
        if self._masks is not None:
            masks = self._masks.moved(mover, kept)
            fields["masks"] = self._masks.write(masks, as_tensor)
        if "area" in given:
            area = self._areas(masks).astype(float_dtype(given["area"], as_tensor))
            fields["area"] = like(given["area"], area, as_tensor)
        for key in given.keys() - fields.keys():
            fields[key] = _select(given[key], kept)
            if as_tensor:
                fields[key] = _as_tensor(fields[key], is_class=key in _OBJECT_KEYS)
        return fields

    def _areas(self, moved_masks: Array | None) -> Array:
        """The given areas, scaled as much as each object's mask was, or without one, its box."""
        growth = (self._area_scale * self._share_left())[self._kept]
        if self._masks is not None and moved_masks is not None:
            counts = np.array([np.count_nonzero(mask) for mask in moved_masks])
            growth = _ratio(counts, self._masks.pixel_counts(self._kept), growth)
        given = as_numbers("area", self._given["area"])[self._kept]
        return (given.T * growth).T  # The transposes allow for areas of shape N x 1.


def _common_length(fields: Mapping[str, Any]) -> int:
    for key, value in fields.items():
        if not has_axes(value):
            raise TypeError(f"expected {key} to have an entry per object, got {describe(value)}")
    lengths = {key: len(value) for key, value in fields.items()}
    if len(set(lengths.values())) > 1:
        found = ", ".join(f"{length} in {key}" for key, length in lengths.items())
        raise ValueError(f"expected fields of the same length, one entry per object, got {found}")
    return max(lengths.values(), default=0)


def _ratio(after: Array, before: Array, otherwise: Array | float) -> Array:
    return np.divide(after, before, out=np.full(len(after), otherwise, float), where=before > 0)


def _select(values: Any, kept: Array) -> object:
    if isinstance(values, list | tuple):
        return type(values)(values[index] for index in kept)
    return values[kept] if is_tensor(values) else np.asarray(values)[kept]


def _as_tensor(values: object, is_class: bool) -> object:
    """`values` as a tensor, or unchanged if they are not a regular array of numbers, like names."""
    try:
        array = as_numbers("a field", values)
    except TypeError:
        return values
    if is_class and array.ndim == 1 and (array.dtype.kind != "f" or not (array % 1).any()):
        array = array.astype(np.int64)  # YOLO's labels and an empty list both arrive as floats.
    return like(values, array, as_tensor=True)
