"""v2's steps that make a tensor of the image, and change its dtype.

They only note what is asked for, so that the image is written once. v2's own take all other input.
"""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from .._transforms.checks import check_flag
from .._transforms.imaging.color.queue import to_float32
from .._transforms.imaging.pixels import BYTE, FLOAT32, Recolor
from .._transforms.values import Array, as_torch_dtype
from .borrowed import torchvision_steps
from .builtin import Builtin
from .draws import Source
from .parts.picture import Picture
from .plans import Form, Planned
from .sample import Sample

if TYPE_CHECKING:
    import torch


class _Conversion(Builtin):
    def _edit(self, sample: Sample, source: Source) -> None:
        self._record(sample, {})
        pictures = sample.scene.pictures if sample.holds_image else []
        if pictures and all(map(self._serves, pictures)):
            self._convert(sample)
        else:
            torchvision_steps.run(self._twin, sample, source)

    def _serves(self, picture: Picture) -> bool:
        raise NotImplementedError

    def _convert(self, sample: Sample) -> None:
        raise NotImplementedError


def _has_bytes(picture: Picture) -> bool:
    image = picture.plain()
    return bool(image and image.dtype == BYTE)


class PILToTensor(_Conversion):
    """Make a PIL image a C x H x W tensor, with the same values. A PIL mask becomes a `Mask`."""

    def _serves(self, picture: Picture) -> bool:
        return bool(picture.mode) and _has_bytes(picture)

    def _convert(self, sample: Sample) -> None:
        for picture in sample.scene.pictures:
            picture.make_tensor()
        sample.scene.make_tensors_of_pil_masks()

    def _plan(self, form: Form) -> Planned | None:
        return (None, form._replace(is_tensor=True)) if form.came_as_pil else None


class ToImage(_Conversion):
    """Make the image a `tv_tensors.Image`, with the same values. A PIL mask becomes a `Mask`."""

    def _serves(self, picture: Picture) -> bool:
        return bool(picture.queued) if picture.is_tensor else _has_bytes(picture)

    def _convert(self, sample: Sample) -> None:
        for picture in sample.scene.pictures:
            picture.make_tensor()
            picture.as_tv_image = True
        sample.scene.make_tensors_of_pil_masks()

    def _plan(self, form: Form) -> Planned | None:
        import torchvision.tv_tensors  # noqa: F401

        return None, form._replace(is_tensor=True, is_tv_image=True)


class ToDtype(_Conversion):
    """Cast an image that is a tensor or an array. A PIL image stays as it is.

    Args:
        dtype: A dtype of torch, or its name. A dict gives one for each class of input, as in v2.
        scale: Whether white stays white, so that bytes become floats from 0 to 1.
    """

    dtype: "torch.dtype | str | dict[Any, Any]"
    scale: bool = False

    def validate(self) -> None:
        super().validate()
        if not isinstance(self.dtype, dict):
            vars(self)["dtype"] = as_torch_dtype(self.dtype)
        check_flag("scale", self.scale)

    @cached_property
    def _from_bytes(self) -> Recolor | None:
        """None unless the step makes float32."""
        if str(self.dtype) != "torch.float32":
            return None
        return _scaled if self.scale else to_float32

    def _serves(self, picture: Picture) -> bool:
        is_queued_tensor = picture.is_tensor and picture.queued
        return bool(self._from_bytes and is_queued_tensor and _has_bytes(picture))

    def _convert(self, sample: Sample) -> None:
        assert self._from_bytes
        for picture in sample.scene.pictures:
            picture.fused.recolor_channels(self._from_bytes, FLOAT32)

    def _plan(self, form: Form) -> Planned | None:
        if not (self._from_bytes and form.is_tensor):
            return None
        return None, form._replace(functions=form.functions or (self._from_bytes,))


def _scaled(pixels: Array) -> Array:
    """v2 multiplies, where ToTensor divides. The last bit can differ."""
    return to_float32(pixels) * np.float32(1 / 255)
