"""Running steps on one small image of bytes, straight on its pixels.

For such an image, taking the inputs apart and queueing the work costs more than the work. So a
pipeline decides once, for each form of image, what every step will do. The result is the engine's.
"""

import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._transforms.checks import blame
from .._transforms.imaging.color.byte_tables import write_planes
from .._transforms.imaging.fused_image import FusedImage
from .._transforms.imaging.pixels import BYTE, FEW_PIXELS, FLOAT32, Recolor
from .._transforms.imaging.process import prepare_process
from .._transforms.values import Array, is_pil_image, is_tensor
from .draws import Source
from .parts.images import crop_rgb, read_pixels, write_pixels
from .parts.kinds import is_tv_tensor, needs_torch

_MOST_PIXELS = 500_000  # Beyond this, the engine wins, as it reads only what is needed.


class Form(NamedTuple):
    """All that is known of an image of bytes before it is seen."""

    channels: int
    is_tensor: bool = False
    is_tv_image: bool = False
    came_as_pil: bool = False
    functions: tuple[Recolor, ...] = ()  # They make float32 of each channel, after all operations.
    has_resampled: bool = False


# It takes H x W x C bytes, which it does not change. The first may get them unread, if it moves.
Operation: TypeAlias = Callable[[Array, Source], Array]
# What a step does to the pixels, if anything, and the form that it leaves.
Planned: TypeAlias = tuple[Operation | None, Form]

_PIL_FORMS = {"L": Form(1, came_as_pil=True), "RGB": Form(3, came_as_pil=True)}


def form_of(image: Any) -> Form | None:
    """None unless `image` is small, and holds bytes of grey or RGB."""
    if is_pil_image(image):
        width, height = image.size
        return _PIL_FORMS.get(image.mode) if 0 < width * height <= _MOST_PIXELS else None
    if type(image) is np.ndarray and image.dtype == BYTE and image.ndim in (2, 3):
        height, width, channels = np.atleast_3d(image).shape
        form = Form(channels)
    elif is_tensor(image) and _holds_one_image_of_bytes(image):
        channels, height, width = image.shape
        form = Form(channels, is_tensor=True, is_tv_image=is_tv_tensor(image))
    else:
        return None
    return form if channels in (1, 3) and 0 < width * height <= _MOST_PIXELS else None


def _holds_one_image_of_bytes(tensor: Any) -> bool:
    if is_tv_tensor(tensor) and not is_tv_tensor(tensor, "Image"):
        return False
    is_bytes = tensor.dtype is sys.modules["torch"].uint8
    return is_bytes and tensor.ndim == 3 and not needs_torch(tensor)


def run_all(operations: Sequence[tuple[str, Operation]], pixels: Array, source: Source) -> Array:
    """Each operation comes with the name of its step."""
    for name, operation in operations:
        try:
            pixels = operation(pixels, source)
        except Exception as error:
            blame(error, name)
            raise
    return pixels


class Plan:
    """`count` steps in a row, which leave an image in `form`."""

    def __init__(
        self, operations: list[tuple[str, Operation]], form: Form, count: int, moves_first: bool
    ) -> None:
        prepare_process()
        self.operations, self.form, self.count = operations, form, count
        self._moves_first = moves_first

    def run(self, image: Any, source: Source) -> Any:
        pixels, form = run_all(self.operations, self._read(image), source), self.form
        if not form.is_tensor:
            return write_pixels(image, FusedImage(pixels), as_tensor=False)
        height, width, channels = pixels.shape
        planes = np.empty((channels, height, width), FLOAT32 if form.functions else BYTE)
        write_planes(pixels, form.functions, planes)
        tensor = sys.modules["torch"].from_numpy(planes)
        if form.is_tv_image:
            return tensor.as_subclass(sys.modules["torchvision.tv_tensors"].Image)
        return tensor

    def _read(self, image: Any) -> Any:
        if self.form.came_as_pil and image.mode == "RGB":
            width, height = image.size
            if width * height <= FEW_PIXELS:
                return crop_rgb(image, (range(height), range(width)))[..., :3]
        pixels = read_pixels(image)
        return pixels if self._moves_first else np.asarray(pixels)
