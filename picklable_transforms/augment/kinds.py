"""PIL images, arrays, tensors and lists: reading each, and giving back the kind that came."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

from .._compat import is_instance
from .._transforms.imaging.fused_image import FusedImage
from .._transforms.imaging.geometry.move import Move
from .._transforms.imaging.pixels import Deferred, Window, checked_image, in_native_order, whole
from .._transforms.values import NUMERIC_KINDS, Array, describe, is_pil_image, is_tensor

if TYPE_CHECKING:
    from PIL.Image import Image as PilImage
    from torch import Tensor

# The PIL modes that are read as they are. Any other, such as a palette or CMYK, is converted.
_PIL_DTYPES: dict[str, np.dtype[Any]] = {
    **dict.fromkeys(["L", "LA", "RGB", "RGBA"], np.dtype(np.uint8)),
    **dict.fromkeys(["I;16", "I;16L", "I;16B"], np.dtype(np.uint16)),
    "I": np.dtype(np.int32),
    "F": np.dtype(np.float32),
}


def is_image(value: object) -> bool:
    return isinstance(value, np.ndarray) or is_tensor(value) or is_pil_image(value)


def has_axes(value: object) -> bool:
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0


def is_tv_tensor(value: object, name: str) -> bool:
    return is_instance(value, "torchvision.tv_tensors", name)


def as_array(value: Any) -> Array:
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
        if is_tv_tensor(original, "TVTensor"):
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


def read_image(image: Any) -> Array | Deferred:
    """The pixels of `image`, as H x W x C."""
    if is_pil_image(image):
        return _read_pil(image)
    if is_tensor(image):
        return _read_tensor(image)
    if not isinstance(image, np.ndarray) or image.dtype.kind not in NUMERIC_KINDS:
        hint = "; cv2.imread returns None when it cannot read the file" if image is None else ""
        raise TypeError(
            f"expected a PIL image, an H x W x C array or a C x H x W tensor, got "
            f"{describe(image)}{hint}"
        )
    return np.atleast_3d(checked_image(np.asarray(image)))


def write_image(original: Any, image: FusedImage, as_tensor: bool) -> object:
    if as_tensor or is_tensor(original):
        return like(original, image.lazy.render_planes(), as_tensor)
    if is_pil_image(original) and original.mode in _PIL_DTYPES and image.is_untouched():
        return original.copy()  # Far faster than converting to an array and back.
    pixels = image.lazy.render()
    is_flat = image.channels == 1 and getattr(original, "ndim", 2) == 2
    return like(original, np.ascontiguousarray(pixels[..., 0] if is_flat else pixels))


def write_palette_image(original: "PilImage", moves: Sequence[Move]) -> object:
    """The palette image after `moves`, with its palette kept.

    The image may be a mask of classes. So, as in PIL, its indices move by the nearest pixel.
    """
    indices = FusedImage(as_array(original)[..., None])
    for move in moves:
        indices.move(replace(move, fill=move.fill[:1], interpolation="nearest", antialias=False))
    return write_image(original, indices, as_tensor=False)


def _read_pil(image: "PilImage") -> Deferred:
    if not image.width or not image.height:
        raise ValueError(f"expected a non-empty image, got a PIL image of size {image.size}")
    if image.mode not in _PIL_DTYPES:
        has_alpha = "transparency" in image.info or image.mode in ("PA", "RGBa")
        image = image.convert("L" if image.mode == "1" else "RGBA" if has_alpha else "RGB")
    window, channels = whole((image.height, image.width)), len(image.getbands())
    return Deferred(partial(_crop_pil, image), window, channels, _PIL_DTYPES[image.mode])


def _crop_pil(image: "PilImage", window: Window) -> Array:
    rows, columns = window
    if (len(columns), len(rows)) != image.size:
        image = image.crop((columns.start, rows.start, columns.stop, rows.stop))
    return as_array(image)


def _read_tensor(image: "Tensor") -> Array:
    if is_tv_tensor(image, "Mask"):
        raise TypeError("expected an image, got a Mask; give it as the target, beside its image")
    if image.ndim != 3 or not image.numel():
        raise ValueError(f"expected one non-empty C x H x W tensor, got {describe(image)}")
    planes = as_array(image)
    if len(planes) > 4 and planes.shape[2] in (1, 3, 4):
        raise ValueError(
            f"expected a C x H x W tensor, got a channels-last {describe(image)}; "
            "use image.permute(2, 0, 1)"
        )
    if planes.flags.c_contiguous and len(planes) in (3, 4) and planes.dtype in ("u1", "f4"):
        return cv2.merge(list(planes))  # Many times as fast as NumPy at interleaving.
    return planes.transpose(1, 2, 0)
