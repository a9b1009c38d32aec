"""Calling a step of torchvision v2 on values that it would misread.

It ignores an array, and changes the colours of a PIL mask. It leaves plain boxes where they are,
or takes them for the image.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .kinds import as_array, is_tv_tensor
from .mistakes import MOVED_KEYS
from .target import is_label

_READERS_OF_ARRAYS = ("Lambda", "ToImage", "ToPILImage", "ToTensor")


def is_v2_step(step: object) -> bool:
    """A subclass with its own `forward` knows best what it takes, and is a plain callable."""
    forward = getattr(type(step), "forward", None)
    return getattr(forward, "__module__", "").startswith("torchvision.transforms.v2.")


def call_v2_step(step: Any, values: tuple[Any, ...]) -> Any:
    image, *rest = values
    if isinstance(image, np.ndarray) and not _reads_arrays(step):
        import torch

        planes = torch.from_numpy(np.atleast_3d(image).transpose(2, 0, 1).copy())
        result = call_v2_step(step, (planes, *rest))
        pixels = as_array(result[0] if rest else result).transpose(1, 2, 0)
        pixels = np.ascontiguousarray(pixels[..., 0] if image.ndim == 2 else pixels)
        return (pixels, result[1]) if rest else pixels
    if not rest or _is_typed(rest[0]):
        return step(*values)
    result = step(image) if is_label(rest[0]) else _without_moving(step, image)
    return result, rest[0]


def _reads_arrays(step: Any) -> bool:
    """Whether it takes an array as it is. A step of the user's own is trusted to."""
    if inner := getattr(step, "transforms", None):
        return any(map(_reads_arrays, inner))
    return type(step).__name__ in _READERS_OF_ARRAYS or not is_v2_step(step)


def _is_typed(target: Any) -> bool:
    """Whether torchvision can tell what each part that must follow the image is."""
    if not isinstance(target, Mapping):
        return is_tv_tensor(target, "TVTensor")
    parts = (target[key] for key in MOVED_KEYS if target.get(key) is not None)
    return all(is_tv_tensor(part, "TVTensor") for part in parts)


def _without_moving(step: Any, image: Any) -> Any:
    """The step gets the image without its target, and a box that shows if anything moves."""
    from torchvision import tv_tensors
    from torchvision.transforms.v2.functional import get_size

    size = image.shape[:2] if isinstance(image, np.ndarray) else tuple(get_size(image))
    corners = [[0.1 * size[1], 0.2 * size[0], 0.6 * size[1], 0.7 * size[0]]]
    probe = tv_tensors.BoundingBoxes(corners, format="XYXY", canvas_size=size)
    result, moved = step(image, probe)
    if getattr(moved, "canvas_size", size) != size or not np.allclose(as_array(moved), corners):
        raise TypeError(
            "expected tv_tensors in the target, as this step of torchvision moves the image and "
            "would leave plain boxes, masks and keypoints behind; or use a step from augment"
        )
    return result
