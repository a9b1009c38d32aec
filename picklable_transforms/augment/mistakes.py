"""Warnings and errors for targets that can be read, but would most likely give wrong results."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from .._transforms.imaging.pixels import Size
from .._transforms.values import Array, is_pil_image
from .instances import MOVED_KEYS, Instances
from .kinds import has_axes, is_image, is_tv_tensor

# What other libraries call our keys.
_OUR_KEYS_FOR = {
    **dict.fromkeys(["annotation", "bbox", "bboxes"], ("boxes",)),
    "mask": ("semantic_mask", "masks"),
}
_FOREIGN_LABEL_KEYS = (
    "category_id",
    "category_ids",
    "class_labels",
    "classes",
    "gt_labels",
    "label",
)


def check_keys(target: Mapping[Any, object], size: Size) -> None:
    """Warn of values that pass through but look as if they should move. A tv_tensor raises."""
    for key, value in target.items():
        if key in MOVED_KEYS:
            continue
        if any(is_tv_tensor(value, name) for name in ("BoundingBoxes", "KeyPoints", "Mask")):
            raise TypeError(
                f"expected {type(value).__name__} under one of the keys {list(MOVED_KEYS)}, "
                f"got it under {key!r}, where it would not follow the image"
            )
        ours = _OUR_KEYS_FOR.get(key, ())
        if (ours and not any(name in target for name in ours)) or _has_size(value, size):
            names = " or ".join(map(repr, ours or ["semantic_mask"]))
            _warn(f"{key!r} passes through and does not follow the image, as {names} would")


def check_labels(target: Mapping[Any, Any], per_object: Sequence[str]) -> None:
    for key in _FOREIGN_LABEL_KEYS:
        if key in target and key not in per_object and has_axes(target[key]):
            _warn(f"{key!r} keeps the entry of an object that is removed; name it in per_object")


def check_units(instances: Instances, size: Size) -> None:
    if min(size) <= 2:
        return
    if instances.boxes is not None:
        _check_pixels("boxes", instances.boxes, 'use Compose(box_format="yolo")')
    if instances.keypoints is not None:
        points = instances.keypoints[..., :2]
        _check_pixels("keypoints", points, "multiply them by the width and the height")


def _check_pixels(key: str, coordinates: Array, fix: str) -> None:
    if coordinates.size and coordinates.max() <= 1 and (coordinates % 1).any():
        _warn(f"{key!r} are read as pixels, but look like fractions; if they are, {fix}")


def _has_size(value: Any, size: Size) -> bool:
    if is_pil_image(value):
        return value.size[::-1] == size
    return is_image(value) and size in (value.shape[:2], value.shape[-2:])


def _warn(message: str) -> None:
    warnings.warn(f"the target's {message}", stacklevel=1)
