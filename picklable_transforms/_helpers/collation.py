"""The common `collate_fn` lambdas."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._transforms.transform import Transform
from .._transforms.values import NUMERIC_KINDS, describe, is_tensor


class CollateFirst(Transform):
    """`batch[0]`, for `batch_size=1`."""

    def __call__(self, batch: Sequence[Any]) -> Any:
        return batch[0]


class CollateZip(Transform):
    """`tuple(zip(*batch))`: one tuple for each part of a sample."""

    def __call__(self, batch: Sequence[Any]) -> tuple[tuple[Any, ...], ...]:
        return tuple(zip(*batch, strict=False))


class CollateDetection(Transform):
    """Stack the images of `(image, boxes, labels, ...)` samples, and list each other part.

    Arrays of numbers become tensors, so each image may have its own number of boxes.
    """

    def __call__(self, batch: Sequence[Any]) -> tuple[Any, ...]:
        from torch.utils.data import default_collate

        for sample in batch:
            if not isinstance(sample, tuple | list) or not _is_image(sample[0]):
                raise TypeError(
                    "CollateDetection: expected samples of (image, boxes, labels), with the image "
                    f"a tensor or an array, got {describe(sample)}"
                )
        images, *others = ([*map(_as_tensor, part)] for part in zip(*batch, strict=True))
        if len(shapes := {tuple(image.shape) for image in images}) > 1:
            raise ValueError(
                f"CollateDetection: expected images of one shape, got {sorted(shapes)}; "
                "resize them, or use CollateZip()"
            )
        return default_collate(images), *others


def _is_image(value: object) -> bool:
    return is_tensor(value) or _is_numbers(value)


def _is_numbers(value: object) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in NUMERIC_KINDS


def _as_tensor(value: Any) -> Any:
    import torch

    if not _is_numbers(value):
        return value
    return torch.from_numpy(np.require(value, requirements=["C", "W"]))
