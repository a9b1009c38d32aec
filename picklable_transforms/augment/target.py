"""What comes with an image: a mapping, a segmentation mask, or a label that passes through."""

import copy
from collections.abc import Mapping
from typing import Any

from .._transforms.imaging.geometry.masks import MaskMover
from .._transforms.imaging.geometry.move import Move
from .._transforms.imaging.pixels import Size
from .._transforms.values import describe, is_pil_image
from .instances import Instances
from .kinds import has_axes, is_image, is_tv_tensor
from .masks import SemanticMask
from .mistakes import check_keys, check_labels, check_units
from .settings import Settings


class Target:
    def __init__(self, given: object, size: Size, settings: Settings) -> None:
        self._given, self._size = given, size
        self.moves: list[Move] = []
        self._fields = fields = _as_fields(given)
        self._per_object, self._is_checked = settings.per_object, False
        self.instances = Instances(fields, size, settings)
        mask = fields.get("semantic_mask")
        self._mask = None if mask is None else SemanticMask(mask, size, settings.mask_fill)

    def check_before_moving(self) -> None:
        """Look once for likely mistakes in the target.

        This waits for a step that may move the target, as a plain callable could repair it first.
        """
        if not self._is_checked:
            self._is_checked = True
            check_keys(self._fields, self._size)
            check_units(self.instances, self._size)

    def check_before_removing(self) -> None:
        self.check_before_moving()
        check_labels(self._fields, self._per_object)

    def move(self, move: Move) -> None:
        self.instances.move(move)
        self.moves.append(move)
        self._size = move.after

    def write(self, box_format: str, as_tensor: bool) -> object:
        given, mover = self._given, MaskMover(self.moves, self._size)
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


def _no_objects(size: Size) -> dict[str, object]:
    """Empty boxes, labels and masks, which torchvision's models need and its COCO wrapper omits."""
    import torch

    labels, masks = torch.zeros(0, dtype=torch.int64), torch.zeros(0, *size, dtype=torch.uint8)
    return {"boxes": torch.zeros(0, 4), "labels": labels, "masks": masks}


def is_target(value: object) -> bool:
    return isinstance(value, Mapping) or is_label(value) or _is_mask(value)


def is_label(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(is_label, value)) and not any(map(has_axes, value))
    if isinstance(value, Mapping) or is_pil_image(value):
        return False
    return not is_image(value) or value.ndim < 2


def _is_mask(value: object) -> bool:
    is_other = any(is_tv_tensor(value, name) for name in ("BoundingBoxes", "Image", "KeyPoints"))
    return is_image(value) and not is_other


def _as_fields(target: object) -> Mapping[Any, Any]:
    if isinstance(target, Mapping):
        return target
    if is_label(target):
        return {}
    if _is_mask(target):
        return {"semantic_mask": target}
    is_coco = isinstance(target, list) and isinstance(target[0], Mapping) and "bbox" in target[0]
    hint = "; wrap_dataset_for_transforms_v2 makes a mapping of COCO's objects" if is_coco else ""
    raise TypeError(
        f"expected the target to be one mapping, such as {{'boxes': ..., 'labels': ...}}, one mask "
        f"or a class label, got {describe(target)}{hint}"
    )
