"""Masks, which wait until they are needed and then go through all the moves at once."""

from collections.abc import Iterator
from itertools import compress
from typing import Any

import numpy as np

from ..._transforms.imaging.geometry.masks import MaskMover, Patch
from ..._transforms.imaging.geometry.move import Move
from ..._transforms.imaging.pixels import Size, fits, slices
from ..._transforms.values import Array, Unset, describe, is_pil_image
from .kinds import as_array, as_numbers, as_planes, is_tv_tensor, like
from .part import Part


class Mask(Part):
    """Its `export` is H x W x C."""

    def __init__(self, given: Any, size: Size, fill: float) -> None:
        self.given, self._fill = given, fill
        self.has_own_fill = not isinstance(fill, Unset)
        self._start_at(size)

    def _start_at(self, size: Size) -> None:
        self.size = size
        self._moves: list[Move] = []
        self._fills: list[float] = []

    def move(self, move: Move, fill: Any) -> None:
        if not move.is_identity:
            self.size = move.after
            self._moves.append(move)
            self._fills.append(fill or 0)

    def _mover(self) -> MaskMover:
        return MaskMover(self._moves, self.size)

    def _margins(self, dtype: np.dtype[Any]) -> Iterator[tuple[Array, Array]]:
        """Where the steps' fills go, if any is not 0."""
        if any(self._fills):
            for where, fill in zip(self._mover().margins(), self._fills, strict=True):
                if where is not None:
                    yield where, np.array(fill).astype(dtype)

    def to_v2(self) -> Any:
        from torchvision import tv_tensors

        if is_tv_tensor(self.given):
            return self.write(as_tensor=False)
        return tv_tensors.Mask(as_planes(self.export()))

    def from_v2(self, value: Any) -> None:
        planes = as_array(value)
        self.adopt(_as_hwc(planes), planes.shape[-2:])
        if is_tv_tensor(self.given):
            self.given = value


def _as_hwc(planes: Array) -> Array:
    return planes[..., None] if planes.ndim == 2 else planes.transpose(1, 2, 0)


class InstanceMasks(Mask):
    """A mask per object: N x H x W, a list of H x W, or N x 1 x H x W as Mask R-CNN predicts."""

    kind = "masks"

    def __init__(self, given: Any, size: Size, fill: float) -> None:
        super().__init__(given, size, fill)
        is_list = isinstance(given, list | tuple)  # Not stacked, which would copy every pixel.
        masks: Any = [as_numbers("a mask", mask) for mask in given] if is_list else None
        self._has_channel, self._dtype = False, np.dtype(np.uint8)
        if is_list and masks:
            self._dtype = np.result_type(*{mask.dtype for mask in masks})
            self.given = None if is_pil_image(given[0]) else given[0]
        elif not is_list:
            masks = as_numbers("masks", given)
            self._has_channel, self._dtype = masks.ndim == 4 and masks.shape[1] == 1, masks.dtype
            if masks.shape == size:
                raise ValueError(
                    f"expected masks of shape (N, H, W), got {describe(given)}; "
                    'a mask of classes goes under "semantic_mask"'
                )
        self._masks: list[Array] = list(masks[:, 0] if self._has_channel else masks)
        self._first_masks = self._masks
        self._moved: list[Patch] | None = None
        for mask in self._masks:
            if mask.shape != size:
                raise ValueError(f"expected masks of the image's size, {size}, got {mask.shape}")

    def move(self, move: Move, fill: Any) -> None:
        super().move(move, fill)
        if not move.is_identity:
            self._moved = None

    def _patches(self) -> list[Patch]:
        if self._moved is None:
            self._moved = [*map(self._mover().patch, self._masks)]
        return self._moved

    def have_vanished(self) -> Array:
        """Which masks have no pixel left. One that never had any may stand for a missing mask."""
        if self._masks is self._first_masks and not self._moves:
            return np.zeros(self.count(), bool)
        pairs = zip(self._patches(), self._first_masks, strict=True)
        return np.array(
            [_is_empty(now) and not _is_empty(first) for (now, _), first in pairs], bool
        )

    def bounds(self) -> Array:
        """The box around each mask, which is empty if the mask is."""
        boxes = np.zeros((self.count(), 4))
        for box, (patch, (rows, columns)) in zip(boxes, self._patches(), strict=True):
            ys, xs = np.flatnonzero(patch.any(axis=1)), np.flatnonzero(patch.any(axis=0))
            if len(ys):
                box[:] = columns[xs[0]], rows[ys[0]], columns[xs[-1]] + 1, rows[ys[-1]] + 1
        return boxes

    def pixel_counts(self) -> tuple[Array, Array]:
        """The size of each mask now, and as it came."""
        now = [np.count_nonzero(patch) for patch, _ in self._patches()]
        return np.array(now), np.array([*map(np.count_nonzero, self._first_masks)])

    def count(self) -> int:
        return len(self._masks)

    def keep(self, is_kept: Array) -> None:
        is_as_first = self._masks is self._first_masks
        self._masks = [*compress(self._masks, is_kept)]
        self._first_masks = self._masks if is_as_first else [*compress(self._first_masks, is_kept)]
        if self._moved:
            self._moved = [*compress(self._moved, is_kept)]

    def _finished(self) -> Array:
        masks = np.zeros((self.count(), *self.size), self._dtype)
        for mask, (pixels, window) in zip(masks, self._patches(), strict=True):
            mask[slices(window)] = pixels
        for where, fill in self._margins(masks.dtype):
            masks[:, where] = fill
        return masks

    def write(self, as_tensor: bool) -> object:
        masks = self._finished()
        if as_tensor and masks.dtype == bool:
            masks = masks.view(np.uint8)  # Mask R-CNN takes uint8 masks.
        return like(self.given, masks[:, None] if self._has_channel else masks, as_tensor)

    def export(self) -> Array:
        return self._finished().transpose(1, 2, 0)

    def adopt(self, exported: Array, size: Size) -> None:
        self._masks = list(np.ascontiguousarray(exported.transpose(2, 0, 1)))
        self._dtype, self._moved = exported.dtype, None
        self._start_at(size)


def _is_empty(mask: Array) -> bool:
    height, width = mask.shape  # Most objects cover the middle of their window.
    return not (mask.size and (mask.item(height // 2, width // 2) or np.count_nonzero(mask)))


class SemanticMask(Mask):
    """A mask of classes: H x W, C x H x W, H x W x C, or a PIL image of any mode."""

    kind = "semantic_mask"

    def __init__(self, given: Any, size: Size, fill: float) -> None:
        super().__init__(given, size, fill)
        mask = as_numbers("a mask", given)
        self._is_flat = mask.ndim == 2
        self._is_planar = mask.ndim == 3 and mask.shape[1:] == size and not is_pil_image(given)
        self._pixels = mask.transpose(1, 2, 0) if self._is_planar else np.atleast_3d(mask)
        if mask.ndim not in (2, 3) or self._pixels.shape[:2] != size:
            raise ValueError(f"expected a mask of the image's size, {size}, got {describe(mask)}")

    def _moved(self, as_tensor: bool) -> Array:
        pixels, fill = self._pixels, self._fill
        if as_tensor and not fits([fill], pixels.dtype):  # As with cross entropy's -100.
            pixels = pixels.astype(np.int64)
        if not fits([fill], pixels.dtype) or (fill % 1 and pixels.dtype.kind != "f"):
            raise ValueError(f"expected a mask_fill that fits in {pixels.dtype}, got {fill}")
        mask = self._mover().semantic(pixels, fill)
        for where, steps_fill in self._margins(mask.dtype):
            mask[where] = steps_fill
        return mask

    def write(self, as_tensor: bool) -> object:
        mask = self._moved(as_tensor)
        if self._is_planar:
            mask = np.ascontiguousarray(mask.transpose(2, 0, 1))
        elif self._is_flat:
            mask = mask[..., 0]
        if as_tensor and mask.dtype.kind != "f":
            mask = mask.astype(np.int64, copy=False)  # Cross entropy takes int64 classes.
        return like(self.given, mask, as_tensor)

    def count(self) -> int | None:
        """As in v2, a `Mask` with a plane for each box loses planes with the boxes."""
        return self._pixels.shape[2] if self._is_planar and is_tv_tensor(self.given) else None

    def keep(self, is_kept: Array) -> None:
        self._pixels = self._pixels[..., is_kept]

    def export(self) -> Array:
        return self._moved(as_tensor=not is_pil_image(self.given))

    def adopt(self, exported: Array, size: Size) -> None:
        self._pixels = exported
        self._start_at(size)

    def leave_pil(self) -> None:
        """From here on, a PIL mask is a 1 x H x W tv_tensor."""
        from torchvision import tv_tensors

        if is_pil_image(self.given):
            self.given, self._is_planar = tv_tensors.Mask(as_planes(self._pixels[:0])), True
