"""PIL images, arrays, tensors and lists: reading each, and giving back the kind that came."""

import sys
from typing import Any

import numpy as np

from ..._compat import is_instance
from ..._compat.pytorch import is_inside_vmap
from ..._transforms.imaging.pixels import Size, in_native_order
from ..._transforms.values import NUMERIC_KINDS, Array, describe, is_pil_image, is_tensor

_TV_KINDS = {
    "Image": "image",
    "Video": "image",
    "Mask": "semantic_mask",
    "BoundingBoxes": "boxes",
    "KeyPoints": "keypoints",
}


def is_image(value: object) -> bool:
    return isinstance(value, np.ndarray) or is_pil_image(value) or is_tensor(value)


def is_plain_image(value: object) -> bool:
    """False for a tv_tensor that is not an image or a clip."""
    if is_pil_image(value) or isinstance(value, np.ndarray):
        return True
    return tv_kind(value) == "image" if is_tv_tensor(value) else is_tensor(value)


def has_axes(value: object) -> bool:
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0


def is_tv_tensor(value: object, name: str = "TVTensor") -> bool:
    return type(value) is not np.ndarray and is_instance(value, "torchvision.tv_tensors", name)


def tv_kind(value: object) -> str:
    """The kind of part that a tv_tensor is. It is "other" for a class of the user's own."""
    return next((kind for name, kind in _TV_KINDS.items() if is_tv_tensor(value, name)), "other")


def size_of(value: Any) -> Size | None:
    """The height and width of an image, a mask or a tv_tensor's canvas. Arrays are H x W x C."""
    if is_pil_image(value):
        return value.size[::-1]
    shape = getattr(value, "shape", ())
    size: Any = getattr(value, "canvas_size", shape[-2:] if is_tensor(value) else shape[:2])
    return (int(size[0]), int(size[1])) if len(size) == 2 else None


def needs_torch(value: Any) -> bool:
    """Whether `value` is a tensor that would lose something as an array, such as its gradient."""
    if not is_tensor(value):
        return False
    torch = sys.modules["torch"]
    is_plain = type(value) is torch.Tensor or type(value).__module__.startswith("torchvision.")
    return (
        not (is_plain and value.is_cpu)
        or value.requires_grad
        or value.dtype in (torch.bfloat16, torch.float16)
        or torch.jit.is_tracing()
        or torch.compiler.is_compiling()
        or is_inside_vmap(torch, value)
    )


def as_array(value: Any) -> Array:
    if type(value) is np.ndarray:
        return in_native_order(value)
    if is_tensor(value):  # NumPy has no bfloat16, in which models predict under autocast.
        is_bfloat = value.dtype is sys.modules["torch"].bfloat16
        return (value.float() if is_bfloat else value).numpy(force=True)
    if is_pil_image(value) and value.mode == "1":  # PIL stores True as 255, and NumPy expects 1.
        return np.asarray(value).view(np.uint8) != 0
    if isinstance(value, list | tuple) and value and is_image(value[0]):
        value = [*map(as_array, value)]
    return in_native_order(np.asarray(value))


def as_numbers(name: str, value: object) -> Array:
    try:
        array = as_array(value)
    except ValueError:  # The rows differ in length.
        array = np.array(None)
    if array.dtype.kind not in NUMERIC_KINDS:
        raise TypeError(f"expected {name} to be a regular array of numbers, got {describe(value)}")
    return array


def like(original: Any, array: Array, as_tensor: bool = False, **metadata: object) -> object:
    """`array` as the kind of thing that `original` is. The result may share its memory."""
    if as_tensor or is_tensor(original):
        import torch

        tensor = torch.from_numpy(array)
        if not is_tensor(original):
            return tensor
        tensor = tensor.to(original.device)
        if is_tv_tensor(original):
            return sys.modules["torchvision.tv_tensors"].wrap(tensor, like=original, **metadata)
        return tensor
    if is_pil_image(original):
        from PIL import Image

        image = Image.fromarray(array)
        if original.mode == "P" and image.mode == "L":
            image.putpalette(original.getpalette())
        if image.mode == original.mode:
            image.info.update(original.info)
        return image
    return array


def as_planes(pixels: Array) -> Any:
    """A new C x H x W tensor with the values of an H x W x C array."""
    import torch

    return torch.from_numpy(np.array(np.atleast_3d(pixels).transpose(2, 0, 1), order="C"))
