"""Reading a PIL image, an array or a tensor for the engine, and giving back the kind that came."""

from functools import partial
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

from ..._compat.libraries import copy_rgb_into
from ..._transforms.imaging.fused_image import FusedImage
from ..._transforms.imaging.pixels import (
    BYTE,
    FLOAT32,
    Unread,
    Window,
    checked_image,
    slices,
    whole,
)
from ..._transforms.values import NUMERIC_KINDS, Array, describe, is_pil_image, is_tensor
from .kinds import as_array, like

if TYPE_CHECKING:
    from PIL.Image import Image as PilImage

# The PIL modes whose numbers the engine reads as they are.
PIL_DTYPES: dict[str, np.dtype[Any]] = {
    **dict.fromkeys(["L", "LA", "P", "RGB", "RGBA"], np.dtype(np.uint8)),
    **dict.fromkeys(["I;16", "I;16L", "I;16B"], np.dtype(np.uint16)),
    "I": np.dtype(np.int32),
    "F": np.dtype(np.float32),
}


def not_an_image(value: object) -> TypeError:
    hint = "; cv2.imread returns None when it cannot read the file" if value is None else ""
    return TypeError(
        f"expected a PIL image, an H x W x C array or a C x H x W tensor, got "
        f"{describe(value)}{hint}"
    )


def read_pixels(image: Any) -> Any:
    """The pixels of `image`, as H x W x C."""
    if is_pil_image(image):
        return _read_pil(image)
    if is_tensor(image):
        return _read_tensor(image)
    if not isinstance(image, np.ndarray) or image.dtype.kind not in NUMERIC_KINDS:
        raise not_an_image(image)
    return np.atleast_3d(checked_image(np.asarray(image)))


def _read_pil(image: "PilImage") -> Unread:
    (width, height), mode = image.size, image.mode
    if not width or not height:
        raise ValueError(f"expected a non-empty image, got a PIL image of size {image.size}")
    crop = partial(crop_rgb if mode == "RGB" else _crop_pil, image)
    return Unread(crop, whole((height, width)), len(image.getbands()), PIL_DTYPES[mode])


def crop_rgb(image: "PilImage", window: Window) -> Array:
    """The result has a spare fourth channel."""
    rows, columns = window
    pixels = np.empty((len(rows), len(columns), 4), BYTE)
    if pixels.size:
        copy_rgb_into(pixels, image, columns.start, rows.start)
    return pixels


def _crop_pil(image: "PilImage", window: Window) -> Array:
    rows, columns = window
    if (len(columns), len(rows)) != image.size:
        image = image.crop((columns.start, rows.start, columns.stop, rows.stop))
    return np.atleast_3d(as_array(image))


def _read_tensor(image: Any) -> Array | Unread:
    planes = as_array(image)
    if not planes.size:
        raise ValueError(f"expected a non-empty C x H x W tensor, got {describe(image)}")
    channels, height, width = planes.shape
    if min(channels, height) > 4 and width in (1, 3, 4):
        raise ValueError(
            f"expected a C x H x W tensor, got a channels-last {describe(image)}; "
            "use image.permute(2, 0, 1)"
        )
    if planes.flags.c_contiguous and channels in (3, 4) and planes.dtype in (BYTE, FLOAT32):
        return Unread(partial(_crop_planes, planes), whole((height, width)), channels, planes.dtype)
    return planes.transpose(1, 2, 0)


def _crop_planes(planes: Array, window: Window) -> Array:
    rows, columns = slices(window)
    part = planes[:, rows, columns]
    # OpenCV is many times as fast as NumPy at interleaving.
    return cv2.merge(list(part)) if part.size else part.transpose(1, 2, 0)


def write_pixels(original: Any, image: FusedImage, as_tensor: bool) -> Any:
    if as_tensor or is_tensor(original):
        planes = image.lazy.render_planes()
        if planes.itemsize == 2 and is_pil_image(original):
            planes = planes.astype(np.int32)  # torchvision's int16 would wrap around.
        return like(original, planes, as_tensor)
    pixels = image.lazy.render()
    is_flat = image.channels == 1 and getattr(original, "ndim", 2) == 2
    return like(original, np.ascontiguousarray(pixels[..., 0] if is_flat else pixels))
