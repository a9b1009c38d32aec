"""Reading masks, and returning them in the layout they came in. They move once, at the end."""

from typing import Any

import numpy as np

from .._transforms.imaging.geometry.masks import MaskMover
from .._transforms.imaging.pixels import Size, fits
from .._transforms.values import Array, describe, is_pil_image
from .kinds import as_numbers, like


class InstanceMasks:
    """A mask per object: N x H x W, a list of H x W, or N x 1 x H x W as Mask R-CNN predicts."""

    def __init__(self, given: Any, size: Size) -> None:
        is_list = isinstance(given, list | tuple)  # Not stacked, which would copy every pixel.
        masks: Any = [as_numbers("a mask", mask) for mask in given] if is_list else None
        self._given, self._has_channel, self._dtype = given, False, np.dtype(np.uint8)
        if is_list and masks:
            self._dtype = np.result_type(*{mask.dtype for mask in masks})
            self._given = None if is_pil_image(given[0]) else given[0]
        elif not is_list:
            masks = as_numbers("masks", given)
            self._has_channel, self._dtype = masks.ndim == 4 and masks.shape[1] == 1, masks.dtype
            if masks.shape == size:
                raise ValueError(
                    f"expected masks of shape (N, H, W), got {describe(given)}; "
                    'a mask of classes goes under "semantic_mask"'
                )
        self._masks: list[Array] = list(masks[:, 0] if self._has_channel else masks)
        for mask in self._masks:
            if mask.shape != size:
                raise ValueError(f"expected masks of the image's size, {size}, got {mask.shape}")

    def moved(self, mover: MaskMover, kept: Array) -> Array:
        return mover.instances([self._masks[index] for index in kept], self._dtype)

    def pixel_counts(self, kept: Array) -> Array:
        return np.array([np.count_nonzero(self._masks[index]) for index in kept])

    def write(self, moved: Array, as_tensor: bool) -> object:
        if as_tensor and moved.dtype == bool:
            moved = moved.view(np.uint8)  # Mask R-CNN takes uint8 masks.
        return like(self._given, moved[:, None] if self._has_channel else moved, as_tensor)


class SemanticMask:
    """A mask of classes: H x W, C x H x W, H x W x C, or a PIL image of any mode."""

    def __init__(self, given: object, size: Size, fill: float) -> None:
        self._given, self._fill = given, fill
        mask = as_numbers("a mask", given)
        self._is_flat = mask.ndim == 2
        self._is_planar = mask.ndim == 3 and mask.shape[1:] == size and not is_pil_image(given)
        self._pixels = mask.transpose(1, 2, 0) if self._is_planar else np.atleast_3d(mask)
        if mask.ndim not in (2, 3) or self._pixels.shape[:2] != size:
            raise ValueError(f"expected a mask of the image's size, {size}, got {describe(mask)}")

    def write(self, mover: MaskMover, as_tensor: bool) -> object:
        pixels, fill = self._pixels, self._fill
        if as_tensor and not fits([fill], pixels.dtype):  # As with cross entropy's -100.
            pixels = pixels.astype(np.int64)
        if not fits([fill], pixels.dtype) or (fill % 1 and pixels.dtype.kind != "f"):
            raise ValueError(f"expected a mask_fill that fits in {pixels.dtype}, got {fill}")
        mask = mover.semantic(pixels, fill)
        if self._is_planar:
            mask = np.ascontiguousarray(mask.transpose(2, 0, 1))
        elif self._is_flat:
            mask = mask[..., 0]
        if as_tensor and mask.dtype.kind != "f":
            mask = mask.astype(np.int64, copy=False)  # Cross entropy takes int64 classes.
        return like(self._given, mask, as_tensor)
