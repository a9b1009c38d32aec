"""Steps that give a model its floats."""

from collections.abc import Sequence
from functools import cache, cached_property, partial
from typing import Any

import numpy as np

from .._transforms.checks import check_flag
from .._transforms.imaging.color import adjust
from .._transforms.imaging.color.channel_values import check_channel_values, check_std, for_channels
from .._transforms.imaging.color.queue import to_float32
from .._transforms.imaging.pixels import BYTE, FLOAT32, Color, Recolor
from .._transforms.values import Array, is_tensor
from .builtin import Builtin
from .draws import Source
from .parts.kinds import as_array, like
from .parts.picture import Picture
from .plans import Form, Planned
from .sample import Sample


class ToTensor(Builtin):
    """Make the image a C x H x W tensor, and the target what torchvision's models take.

    Bytes become float32 from 0 to 1. As in torchvision, any other dtype stays as it is. Boxes,
    keypoints and areas become float32; labels, `iscrowd` and a semantic mask int64; boolean masks
    uint8.
    """

    def _edit(self, sample: Sample, source: Source) -> None:
        import torch

        scene = sample.scene
        scene.as_tensors = True
        is_usual = torch.get_default_dtype() is torch.float32
        for picture in scene.pictures:
            if (picture.queued or picture.is_served) and (is_usual or is_tensor(picture.given)):
                if (image := picture.queued or picture.fused).dtype == BYTE:
                    image.recolor_channels(_dividing_by(255), FLOAT32)
                picture.make_tensor()
            elif not is_tensor(picture.given):
                picture.start_from(self._twin(picture.write()))
            elif picture.given.dtype is torch.uint8:
                picture.start_from((picture.given / 255).as_subclass(type(picture.given)))

    def _plan(self, form: Form) -> Planned | None:
        import torch

        if torch.get_default_dtype() is not torch.float32:
            return None
        return None, form._replace(is_tensor=True, functions=form.functions or (_dividing_by(255),))


@cache
def _dividing_by(white: int) -> Recolor:
    return lambda pixels: to_float32(pixels) / np.float32(white)


class Normalize(Builtin):
    """Give `(image - mean) / std`, for an image of floats.

    It also takes the integers that `ToTensor` leaves, such as 16 bits. If no `mean` or `std` is
    above 1, it first scales those to the range 0 to 1, as `ToDtype(scale=True)` does.

    Args:
        mean, std: A number, or one for each channel, in the image's units: 0 to 1 after `ToTensor`.
        inplace: Whether a tensor that comes straight to this step is overwritten.
    """

    mean: float | Sequence[float]
    std: float | Sequence[float]
    inplace: bool = False

    def validate(self) -> None:
        super().validate()
        for name, values in [("mean", self.mean), ("std", self.std)]:
            if np.shape(values)[-2:] == (1, 1):  # Shaped for broadcasting over C x H x W.
                vars(self)[name] = tuple(np.ravel(values).tolist())
        check_channel_values("mean", self.mean)
        check_std(self.std)
        check_flag("inplace", self.inplace)

    def _twins_arguments(self) -> dict[str, Any]:
        mean, std = (np.ravel(values).tolist() for values in (self.mean, self.std))
        return {"mean": mean, "std": std, "inplace": self.inplace}

    def _edit(self, sample: Sample, source: Source) -> None:
        for picture in sample.scene.pictures:
            image = picture.queued
            if self.inplace and is_tensor(picture.given) and picture.is_untouched:
                picture.start_from(self._twin(picture.given))
            elif image and image.dtype == FLOAT32 and self._counts <= {1, image.channels}:
                image.recolor_channels(self._normalize, FLOAT32)
            elif not picture.is_served or self._spreads_grey(picture):
                picture.from_v2(self._twin(picture.to_v2()))
            elif not image and is_tensor(picture.given) and picture.has_floats:
                picture.start_from(like(picture.given, self._on_planes(picture)))
            else:
                self._queue(picture)

    def _plan(self, form: Form) -> Planned | None:
        if not (form.functions and self._counts <= {1, form.channels}):
            return None
        return None, form._replace(functions=(*form.functions, self._normalize))

    @cached_property
    def _counts(self) -> set[int]:
        return {np.size(self.mean), np.size(self.std)}

    def _on_planes(self, picture: Picture) -> Array:
        """With nothing queued, interleaving the channels would cost more than all the rest."""
        values, planes = _per_channel(self.mean, self.std, picture.fused.channels), picture.given
        means, stds = np.array(values, picture.fused.dtype)[..., None, None]
        result = as_array(planes) - means
        result /= stds
        return result

    def _spreads_grey(self, picture: Picture) -> bool:
        """Whether to give one channel as many as `mean` has, which v2 does for a tensor."""
        if picture.fused.channels > 1 or np.size(self.mean) == 1:
            return False
        if getattr(picture.given, "mode", None) == "P":
            raise ValueError('got the indices of a palette image; call image.convert("RGB") first')
        return picture.is_tensor

    def _queue(self, picture: Picture) -> None:
        image = picture.fused
        # The counts are checked now, so that the error names this step.
        values = _per_channel(self.mean, self.std, image.channels)
        if image.dtype.kind != "f":
            if not picture.as_tensor:
                raise TypeError(
                    f"expected an image of floats, got {image.dtype}; put ToTensor first"
                )
            white = adjust.white(image.dtype) if np.abs(values).max() <= 1 else 1
            image.recolor_channels(_dividing_by(white), FLOAT32)
        image.recolor_channels(self._normalize, image.dtype)

    @cached_property
    def _normalize(self) -> Recolor:
        """The engine caches a table for each function, so new arguments need a new one."""
        return partial(_normalized, self.mean, self.std)


def _per_channel(mean: object, std: object, channels: int) -> list[Color]:
    return [for_channels("mean", mean, channels), for_channels("std", std, channels)]


def _normalized(mean: object, std: object, pixels: Array) -> Array:
    # NumPy is far faster along a whole row than along the channels of one pixel.
    _, width, channels = pixels.shape
    values = _per_channel(mean, std, channels)
    means, stds = np.array(values, pixels.dtype)[:, None].repeat(width, axis=1)
    result = pixels - means
    result /= stds
    return result
