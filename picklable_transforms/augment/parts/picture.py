"""An image on its way through the steps: in our engine where that serves it, or else as it came."""

import sys
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from ..._transforms.imaging.color.channel_values import for_channels
from ..._transforms.imaging.fused_image import FusedImage
from ..._transforms.imaging.geometry.move import Move
from ..._transforms.imaging.geometry.tensors import warp_tensor
from ..._transforms.imaging.pixels import Color, Size, fits
from ..._transforms.values import Array, describe, is_pil_image, is_tensor
from .images import PIL_DTYPES, not_an_image, read_pixels, write_pixels
from .kinds import as_array, as_planes, has_axes, is_tv_tensor, needs_torch, size_of
from .part import Part


class Picture(Part):
    """`given` is the image when it was last computed. Any work since then is in `queued`."""

    kind = "image"

    def __init__(self, given: Any) -> None:
        self.start_from(given)

    def start_from(self, given: Any) -> None:
        self.given, self._has_own_pixels = given, True
        self.as_tensor = self.as_tv_image = False
        # While there is one, `write` gives new pixels, which are nobody else's.
        self.queued: FusedImage | None = None
        self.mode: str | None = given.mode if is_pil_image(given) else None

    def plain(self) -> FusedImage | None:
        """The image in the engine, if that serves it, and it has no palette and no PIL alpha."""
        if self.mode in ("P", "LA", "RGBA"):
            return None
        if self.queued is None and self.is_served:
            self.queued = FusedImage(read_pixels(self.given))
        return self.queued

    @property
    def is_tensor(self) -> bool:
        return self.as_tensor or is_tensor(self.given)

    @property
    def is_served(self) -> bool:
        """Whether the engine takes the image as it is. If not, torchvision's kernels do."""
        if self.queued:
            return True
        if self.mode:
            return self.mode in PIL_DTYPES
        if not is_tensor(self.given):
            return True
        is_single = self.given.ndim == 3 and not is_tv_tensor(self.given, "Video")
        return is_single and not needs_torch(self.given)

    @property
    def is_untouched(self) -> bool:
        """Whether `given` is still the image as it is now."""
        is_edited = self.queued is not None and not self.queued.is_untouched
        return self._has_own_pixels and not (is_edited or self.as_tensor)

    @property
    def channels(self) -> int:
        if self.is_served:
            return self.fused.channels
        if self.mode:
            return len(self.given.getbands())
        return self.given.shape[-3] if self.given.ndim > 2 else 1

    @property
    def has_floats(self) -> bool:
        if is_tensor(self.given) and not self.queued:
            return bool(self.given.is_floating_point())
        return self.fused.dtype.kind == "f"

    def flush(self) -> None:
        if self.queued:
            self.queued.flush()

    @property
    def size(self) -> Size:  # type: ignore[override]
        if self.queued:
            return self.queued.size
        if size := size_of(self.given):
            return size
        raise not_an_image(self.given)

    @property
    def fused(self) -> FusedImage:
        if self.queued is None:
            if self.mode and self.mode not in PIL_DTYPES:
                self.convert_to_colors()
            if is_tensor(self.given) and (self.given.ndim != 3 or self.given.requires_grad):
                raise TypeError(
                    f"expected one C x H x W image without a gradient, got a {describe(self.given)}"
                )
            self.queued = FusedImage(read_pixels(self.given))
        return self.queued

    def convert_to_colors(self) -> None:
        """Make the numbers of a PIL image grey levels or RGB, if they are not."""
        if self.mode == "P" or (self.mode and self.mode not in PIL_DTYPES):
            image = self.write()
            has_alpha = "transparency" in image.info or self.mode in ("PA", "RGBa", "La")
            color_mode = "RGBA" if has_alpha else "RGB"
            self.start_from(image.convert("L" if self.mode == "1" else color_mode))

    def move(self, move: Move, fill: Any) -> None:
        if not self.is_served and is_tensor(self.given):
            color = for_channels("fill", 0 if fill is None else fill, self.channels)
            moved = warp_tensor(self.given, move.with_fill(color))
            self.given = moved.as_subclass(type(self.given))
            return
        if self.mode == "P" and has_axes(fill):  # A single number could be an index.
            self.convert_to_colors()
        elif self.mode == "P":  # It may be a mask of classes.
            move = replace(move, interpolation="nearest", antialias=False)
        image = self.fused
        color = _as_color(fill, image.channels, image.dtype)
        if not move.is_identity:
            image.move(move.with_fill(color))

    def filter(self, function: Callable[[Array], Array]) -> None:
        """Run a function that needs the whole image, now. It may go between grey and RGB."""
        channels = self.fused.channels
        self.adopt(function(self.fused.lazy.flush()), self.size)
        if self.mode and self.fused.channels != channels:
            self.mode = "RGB" if channels == 1 else "L"

    def takes(self, fill: Any) -> bool:
        """Whether `fill` is a colour of this image, with no cutting or wrapping around."""
        if fill is None or (type(fill) is int and not fill) or self.mode == "P":
            return True
        try:
            _as_color(fill, self.fused.channels, self.fused.dtype)
        except ValueError:
            return False
        return True

    def type_now(self) -> type:
        if self.as_tv_image:
            from torchvision import tv_tensors

            return tv_tensors.Image
        if self.as_tensor and not is_tensor(self.given):
            return sys.modules["torch"].Tensor
        is_new_pil = self.mode and not self.is_untouched  # It is no longer an opened file.
        return sys.modules["PIL.Image"].Image if is_new_pil else type(self.given)

    def make_tensor(self) -> None:
        """From here on the result is a tensor, whose numbers no longer have a PIL mode."""
        self.as_tensor, self.mode = True, None

    def write(self, as_tensor: bool = False) -> Any:
        if self.queued and self.mode and self.is_untouched:
            self.start_from(self.given.copy())  # Far faster than converting to an array and back.
        elif self.queued:
            written = write_pixels(self.given, self.queued, self.as_tensor)
            self.start_from(written.as_subclass(self.type_now()) if self.as_tv_image else written)
        return self.given

    def export(self) -> Array:
        return self.fused.lazy.render()

    def adopt(self, exported: Array, size: Size) -> None:
        if self.mode and exported.dtype != PIL_DTYPES[self.mode]:  # PIL has no RGB of floats.
            self.start_from(exported)
        self.queued, self._has_own_pixels = FusedImage(np.atleast_3d(exported)), False

    def to_v2(self) -> Any:
        value = self.write()
        return as_planes(read_pixels(value)) if isinstance(value, np.ndarray) else value

    def from_v2(self, value: Any) -> None:
        if isinstance(self.given, np.ndarray) and is_tensor(value):
            pixels = as_array(value).transpose(1, 2, 0)
            is_flat = self.given.ndim == 2 and pixels.shape[2] == 1
            value = np.ascontiguousarray(pixels[..., 0] if is_flat else pixels)
        self.start_from(value)


@lru_cache(maxsize=64)
def color_if_valid(fill: tuple[float, ...], channels: int, dtype: np.dtype[Any]) -> Color | None:
    try:
        return _as_color(fill, channels, dtype)
    except ValueError:
        return None


def _as_color(fill: Any, channels: int, dtype: np.dtype[Any]) -> Color:
    """`fill` as one value of `dtype` for each channel."""
    color = for_channels("fill", 0 if fill is None else fill, channels)
    if not any(color):
        return color
    if not fits(color, dtype):
        raise ValueError(f"expected a fill that fits in the image's {dtype}, got {fill!r}")
    if dtype.kind != "f" and 0 < max(color) < 1:
        raise ValueError(f"expected a fill in the units of the image's {dtype}, got {fill!r}")
    return color if dtype.kind == "f" else [*map(int, color)]
