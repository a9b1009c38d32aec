"""Calling a step of torchvision v2 on values that it would misread.

Called directly, such a step ignores a NumPy image, and changes the colours of a PIL mask. It leaves
boxes that are not tv_tensors where they are, or mistakes them for the image.
"""

import copy
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from .._compat.pytorch import V2_PIXEL_MODULES
from .._transforms.values import is_pil_image, is_tensor
from .instances import MOVED_KEYS
from .kinds import as_array, is_tv_tensor
from .target import is_label

_V2 = "torchvision.transforms.v2."
_STEPS_THAT_TAKE_ARRAYS = ("ToImage", "ToPILImage", "ToTensor")


def is_v2_step(step: object) -> bool:
    """Whether `step` is torchvision v2's own. A user's subclass or Lambda is called as it is."""
    return type(step).__module__.startswith(_V2) and type(step).__name__ != "Lambda"


def call_v2_step(step: Any, *values: object) -> Any:
    if not is_v2_step(step):
        return step(*values)
    if hasattr(step, "transforms"):  # A container, each of whose steps needs the same care.
        container = copy.copy(step)
        vars(container)["transforms"] = [partial(call_v2_step, inner) for inner in step.transforms]
        return container(*values)
    if len(values) == 1:
        return _call(step, *values)[0]
    image, target = values
    parts = _moving_parts(target)
    if parts and all(is_tv_tensor(part, "TVTensor") for part in parts):
        return _call(step, image, target)
    if not _changes_only_pixels(step) and any(is_pil_image(part) or len(part) for part in parts):
        raise TypeError(
            f"expected tv_tensors in the target, as torchvision's {type(step).__name__} would "
            "leave plain boxes, masks and keypoints behind; or use a step from augment"
        )
    return _call(step, image)[0], target


def _call(step: Any, image: Any, *target: object) -> tuple[object, ...]:
    """Call `step`, converting a NumPy image to a tensor for it, and the result back."""
    from torchvision import tv_tensors

    needs_tensor = (
        isinstance(image, np.ndarray) and type(step).__name__ not in _STEPS_THAT_TAKE_ARRAYS
    )
    given = (
        tv_tensors.Image(np.atleast_3d(image).transpose(2, 0, 1).copy()) if needs_tensor else image
    )
    result, *rest = step(given, *target) if target else [step(given)]
    if needs_tensor and is_tensor(result):
        pixels = as_array(result).transpose(1, 2, 0)
        is_flat = image.ndim == 2 and pixels.shape[2] == 1
        result = np.ascontiguousarray(pixels[..., 0] if is_flat else pixels)
    return result, *rest


def _moving_parts(target: object) -> list[Any]:
    if not isinstance(target, Mapping):
        return [] if is_label(target) else [target]
    return [
        value
        for key, value in target.items()
        if is_tv_tensor(value, "TVTensor") or (key in MOVED_KEYS and value is not None)
    ]


def _changes_only_pixels(step: object) -> bool:
    module, name = type(step).__module__.removeprefix(_V2), type(step).__name__
    return module in V2_PIXEL_MODULES and not name.startswith("Sanitize")
