"""Reading a PIL image, an array or a tensor for the engine, and giving back the kind that came."""

from functools import partial
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

from ..._compat.libraries import copy_rgb_into
from ..._transforms.imaging.fused_image import FusedImage
from ..._transforms.imaging.pixels import Deferred, Window, checked_image, whole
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
        if not image.width or not image.height:
            raise ValueError(f"expected a non-empty image, got a PIL image of size {image.size}")
        window, channels = whole((image.height, image.width)), len(image.getbands())
        return Deferred(partial(_crop_pil, image), window, channels, PIL_DTYPES[image.mode])
    if is_tensor(image):
        return _read_tensor(image)
    if not isinstance(image, np.ndarray) or image.dtype.kind not in NUMERIC_KINDS:
        raise not_an_image(image)
    return np.atleast_3d(checked_image(np.asarray(image)))


def _crop_pil(image: "PilImage", window: Window) -> Array:
    rows, columns = window
    if image.mode == "RGB":
        pixels = np.empty((len(rows), len(columns), 4), np.uint8)
        if pixels.size:
            copy_rgb_into(pixels, image, columns.start, rows.start)
        return pixels
    if (len(columns), len(rows)) != image.size:
        image = image.crop((columns.start, rows.start, columns.stop, rows.stop))
    return as_array(image)


def _read_tensor(image: Any) -> Array:
    if not image.numel():
        raise ValueError(f"expected a non-empty C x H x W tensor, got {describe(image)}")
    planes = as_array(image)
    if min(planes.shape[:2]) > 4 and planes.shape[2] in (1, 3, 4):
        raise ValueError(
            f"expected a C x H x W tensor, got a channels-last {describe(image)}; "
            "use image.permute(2, 0, 1)"
        )
    if planes.flags.c_contiguous and len(planes) in (3, 4) and planes.dtype in ("u1", "f4"):
        return cv2.merge(list(planes))  # Many times as fast as NumPy at interleaving.
    return planes.transpose(1, 2, 0)


def write_pixels(original: Any, image: FusedImage, as_tensor: bool) -> object:
    if as_tensor or is_tensor(original):
        planes = image.lazy.render_planes()
        if is_pil_image(original) and planes.dtype == np.uint16:
            planes = planes.astype(np.int32)  # torchvision's int16 would wrap around.
        return like(original, planes, as_tensor)
    pixels = image.lazy.render()
    is_flat = image.channels == 1 and getattr(original, "ndim", 2) == 2
    return like(original, np.ascontiguousarray(pixels[..., 0] if is_flat else pixels))
