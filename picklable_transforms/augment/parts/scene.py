"""The inputs of one call, taken apart."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from ..._transforms.imaging.pixels import Size
from ..._transforms.values import describe, is_tensor
from . import mistakes
from .boxes import Boxes, are_regular
from .images import not_an_image
from .instances import Instances
from .keypoints import Keypoints, as_tv_keypoints, points_per_object, swapped_order
from .kinds import is_tv_tensor, needs_torch, size_of
from .masks import InstanceMasks, SemanticMask
from .part import KernelPart, Part
from .picture import Picture
from .places import Path, Places, replaced
from .settings import DEFAULTS, Settings


class Scene:
    _settings = DEFAULTS
    as_tensors = False
    _lone: Picture | None = None
    _places: Places | None = None

    def __init__(self, values: tuple[Any, ...]) -> None:
        self.values = values
        self.pictures: list[Picture] = []
        self.annotations: list[Part] = []
        self.parts: dict[Path, Part] = {}

    def read_lone_image(self) -> None:
        """For the usual inputs, which need no search."""
        self._lone = self.parts[0,] = Picture(self.values[0])
        self.pictures.append(self._lone)

    def read(self, settings: Settings, detach: bool = False) -> None:
        """With `detach`, every annotation is read as an array, and so loses any gradient."""
        self._settings, self._detaches = settings, detach
        places = Places(self.values, settings.declared)
        if not places.found:
            raise not_an_image(self.values[0])
        self._places = places
        for path, (kind, value) in places.found.items():
            if kind == "image":
                self.parts[path] = picture = Picture(value)
                self.pictures.append(picture)
        for path, (kind, value) in places.found.items():
            if kind != "image":
                self.parts[path] = self._annotation(kind, value)
                self.annotations.append(self.parts[path])
        if self.annotations:
            _ = self.instances  # It checks their lengths.

    def _annotation(self, kind: str, value: Any) -> Part:
        if not self.pictures:
            if not is_tv_tensor(value):
                raise not_an_image(self.values[0])
            return KernelPart(kind, value, value, self._settings.mask_fill)
        size, image = self.size, self.pictures[0].given
        is_pil = self.pictures[0].mode is not None
        if is_pil and size_of(value) == size[::-1] != size and mistakes.is_stored_turned(image):
            raise ValueError(f"the {kind} do not fit an image of {size}{mistakes.UPRIGHT_HINT}")
        if is_tv_tensor(value, "BoundingBoxes") and size_of(value) != size:
            raise ValueError(
                f"expected boxes for an image of {size}, got the canvas_size {size_of(value)}"
            )
        if _needs_kernels(kind, value, size) and not self._detaches:
            for_v2 = _as_tv_tensor(kind, value, size, self._settings)
            return KernelPart(kind, value, for_v2, self._settings.mask_fill)
        part = _read_annotation(kind, value, size, self._settings)
        if is_pil and isinstance(part, Boxes | Keypoints):
            mistakes.check_upright(image, size, part.export())
        return part

    @cached_property
    def instances(self) -> Instances:
        return Instances(self.parts, self.values, self._settings.per_object)

    @property
    def size(self) -> Size:
        for part in self.parts.values():
            if part.kind != "other":
                return part.size
        if size := size_of(self.annotations[0].given):  # A tv_tensor of the user's own class.
            return size
        raise not_an_image(self.values[0])

    def check_before_editing(self) -> None:
        """The checks wait for a step that they concern, as a plain callable may come first."""
        if self._places:
            mistakes.check_second_images(self._places)

    def check_before_moving(self) -> None:
        if places := self._places:
            self._places = None
            mistakes.check_left_behind(places, self.values, self.size)
            for part in self.annotations:
                if isinstance(part, Boxes | Keypoints) and not is_tv_tensor(part.given):
                    mistakes.check_pixels(part.kind, part.export(), part.size)

    def read_pictures(self) -> None:
        """Read what the engine serves now, so that a bad image fails whatever is drawn."""
        for picture in self.pictures:
            if not picture.queued and picture.is_served:
                _ = picture.fused

    def end_run(self) -> None:
        for picture in self.pictures:
            if picture.queued:
                picture.queued.end_run()

    def make_tensors_of_pil_masks(self) -> None:
        for part in self.annotations:
            if isinstance(part, SemanticMask):
                part.leave_pil()

    def keypoint_orders(self, pairs: Sequence[Sequence[int]]) -> list[tuple[Part, list[int]]]:
        """The keypoints that `pairs` are about, each with its order after the swap.

        They are the first, and any others with as many points for an object.
        """
        if not len(pairs):
            return []
        found = [*filter(points_per_object, self.annotations)]
        order = swapped_order(pairs, points_per_object(found[0])) if found else []
        return [(part, order) for part in found if points_per_object(part) == len(order)]

    def write(self, box_format: str | None = None) -> tuple[Any, ...]:
        if self._lone:
            return self._lone.write(), *self.values[1:]
        changes: dict[Path, object] = {}
        if self.annotations:
            self.instances.tighten()
            changes = self.instances.write(self.as_tensors)
        for path, part in self.parts.items():
            if isinstance(part, Boxes):
                changes[path] = part.write(self.as_tensors, box_format)
            else:
                changes[path] = part.write(self.as_tensors)
        target = self.values[1] if len(self.values) == 2 else None
        if self.as_tensors and isinstance(target, Mapping) and list(target) == ["image_id"]:
            changes |= {(1, key): value for key, value in _no_objects(self.size).items()}
        return replaced(self.values, changes)


def _read_annotation(kind: str, value: Any, size: Size, settings: Settings) -> Part:
    if kind == "boxes":
        return Boxes(value, size, settings)
    if kind == "keypoints":
        return Keypoints(value, size)
    return (InstanceMasks if kind == "masks" else SemanticMask)(value, size, settings.mask_fill)


def _needs_kernels(kind: str, value: Any, size: Size) -> bool:
    if not is_tensor(value):
        return False
    if not is_tv_tensor(value):
        is_mask = kind in ("masks", "semantic_mask")
        is_batch = kind == "semantic_mask" and value.ndim > 3
        return value.requires_grad or is_batch or (is_mask and needs_torch(value))
    if kind == "other" or needs_torch(value) or size_of(value) != size or value.ndim > 3:
        return True
    return kind == "boxes" and not are_regular(value)


def _as_tv_tensor(kind: str, value: Any, size: Size, settings: Settings) -> Any:
    from torchvision import tv_tensors

    if is_tv_tensor(value):
        return value
    if kind in ("masks", "semantic_mask") and size_of(value) == size:
        return tv_tensors.Mask(value)
    if kind == "keypoints" and value.shape[-1] == 2:
        return as_tv_keypoints(value, size)
    if kind == "boxes" and settings.box_format == settings.output_format != "yolo":
        return tv_tensors.BoundingBoxes(value, format=settings.box_format, canvas_size=size)
    raise TypeError(
        f"torchvision's kernels cannot move {kind} that are a {describe(value)} with an image of "
        f"{size}; make them a tv_tensor, or detach them"
    )


def _no_objects(size: Size) -> dict[str, object]:
    """Empty boxes, labels and masks, which torchvision's models need and its COCO wrapper omits."""
    import torch

    labels, masks = torch.zeros(0, dtype=torch.int64), torch.zeros(0, *size, dtype=torch.uint8)
    return {"boxes": torch.zeros(0, 4), "labels": labels, "masks": masks}
