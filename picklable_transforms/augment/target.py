"""What comes with an image: a mapping, a segmentation mask, or a label that passes through."""

import copy
import warnings
from collections.abc import Mapping
from typing import Any

from ..core.values import describe, is_pil_image
from ..imaging.geometry.masks import MaskMover
from ..imaging.geometry.move import Move
from ..imaging.pixels import Size
from .instances import SHAPE_KEYS, Instances
from .kinds import is_image, is_tv_tensor
from .masks import SemanticMask
from .settings import Settings

_MOVED_KEYS = (*SHAPE_KEYS, "semantic_mask")

# What others call our keys. These would pass through, and no longer match the image.
_MISTAKEN_KEYS = {
    **dict.fromkeys(["annotation", "bbox", "bboxes"], ("boxes",)),
    "mask": ("semantic_mask", "masks"),
}


class Target:
    def __init__(self, given: Any, size: Size, settings: Settings) -> None:
        self._given, self._size = given, size
        self._moves: list[Move] = []
        fields = _as_fields(given)
        self.instances = Instances(fields, size, settings)
        mask = fields.get("semantic_mask")
        self._mask = None if mask is None else SemanticMask(mask, size, settings.mask_fill)

    def move(self, move: Move) -> None:
        self.instances.move(move)
        self._moves.append(move)
        self._size = move.after

    def write(self, box_format: str, as_tensor: bool) -> Any:
        given, mover = self._given, MaskMover(self._moves, self._size)
        if not isinstance(given, Mapping):
            return self._mask.write(mover, as_tensor) if self._mask else given
        fields = self.instances.write(mover, box_format, as_tensor)
        if self._mask:
            fields["semantic_mask"] = self._mask.write(mover, as_tensor)
        if as_tensor and list(given) == ["image_id"]:
            fields = _no_objects(self._size)
        target = copy.copy(given) if isinstance(given, dict) else dict(given)
        for key, value in fields.items():
            target[key] = value
        return target


def _no_objects(size: Size) -> dict[str, Any]:
    """torchvision's COCO wrapper leaves these out for an empty image, and its models need them."""
    import torch

    labels, masks = torch.zeros(0, dtype=torch.int64), torch.zeros(0, *size, dtype=torch.uint8)
    return {"boxes": torch.zeros(0, 4), "labels": labels, "masks": masks}


def _as_fields(target: Any) -> Mapping[Any, Any]:
    if isinstance(target, Mapping):
        _check_keys(target)
        return target
    if _is_label(target):
        return {}
    is_points = is_tv_tensor(target, "BoundingBoxes") or is_tv_tensor(target, "KeyPoints")
    if is_image(target) and not is_points:
        return {"semantic_mask": target}
    raise TypeError(
        f"expected the target to be one mapping, such as {{'boxes': ..., 'labels': ...}}, one mask "
        f"or a class label, got {describe(target)}; torchvision's wrap_dataset_for_transforms_v2 "
        "makes such a mapping of COCO's list of objects"
    )


def _is_label(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_label, value)) and not any(map(_has_axes, value))
    return not isinstance(value, Mapping) and not is_pil_image(value) and _axes(value) < 2


def _has_axes(value: Any) -> bool:
    return isinstance(value, list | tuple) or _axes(value) > 0


def _axes(value: Any) -> int:
    return value.ndim if is_image(value) else 0


def _check_keys(target: Mapping[Any, Any]) -> None:
    for key, value in target.items():
        if key in _MOVED_KEYS:
            continue
        if any(is_tv_tensor(value, name) for name in ("BoundingBoxes", "KeyPoints", "Mask")):
            raise TypeError(
                f"expected {type(value).__name__} under one of the keys {list(_MOVED_KEYS)}, "
                f"got it under {key!r}, where it would not follow the image"
            )
        ours = _MISTAKEN_KEYS.get(key, ())
        if ours and not any(name in target for name in ours):
            warnings.warn(
                f"the target's {key!r} passes through and does not follow the image, as "
                f"{' or '.join(map(repr, ours))} would",
                stacklevel=1,
            )
