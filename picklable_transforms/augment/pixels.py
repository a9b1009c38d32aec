"""Steps that change the values of pixels."""

import warnings
from collections.abc import Sequence
from functools import cache, cached_property, partial
from typing import Any, TypeAlias

import numpy as np

from .._transforms.checks import check_flag, check_number
from .._transforms.imaging.color import adjust
from .._transforms.imaging.color.channel_values import check_channel_values, check_std, for_channels
from .._transforms.imaging.fused_image import FusedImage
from .._transforms.imaging.pixels import BYTE, FLOAT32, Color, Recolor
from .._transforms.randomness import between
from .._transforms.values import Array, is_tensor
from .arguments import Range, as_range
from .builtin import Builtin
from .draws import Source, permutation
from .parts.kinds import as_array, like
from .parts.picture import Picture
from .sample import Sample

Jitter: TypeAlias = float | Range | None

_JITTERS = ("brightness", "contrast", "saturation", "hue")


class ColorJitter(Builtin):
    """Change brightness, contrast, saturation and hue by random amounts, in a random order.

    Values stay between 0 and white, which is 1 for floats. The channels must be in RGB order. With
    two or four channels, the last is alpha and is left unchanged. With more than four, asking for
    saturation or hue raises ValueError.

    Args:
        brightness, contrast, saturation: The least and the greatest factor, or a number `x` for
            (1 - x, 1 + x). No factor is below 0.
        hue: The least and the greatest turn, from -0.5 to 0.5, or a number `x` for (-x, x).
    """

    brightness: Jitter = None
    contrast: Jitter = None
    saturation: Jitter = None
    hue: Jitter = None

    def validate(self) -> None:
        super().validate()
        for name in _JITTERS:
            value = getattr(self, name)
            neutral, low, high = (0, -0.5, 0.5) if name == "hue" else (1, 0, np.inf)
            if not hasattr(value, "__len__"):
                check_number(name, value := value or 0, 0, high)
                value = max(neutral - value, low), neutral + value
            bounds = as_range(name, value, low, high)
            vars(self)[name] = None if bounds == (neutral, neutral) else bounds

    def _edit(self, sample: Sample, source: Source) -> None:
        order, ranges = permutation(source, len(_JITTERS)), vars(self)
        drawn = {name: between(source, *ranges[name]) for name in _JITTERS if ranges[name]}
        shuffled = [_JITTERS[index] for index in order]
        amounts = self._record(sample, {name: drawn[name] for name in shuffled if name in drawn})
        for picture in sample.scene.pictures:
            if picture.mode == "P" and amounts:
                picture.convert_to_colors()
            if picture.is_served:
                _jitter(picture.fused, amounts)
            else:
                factors = {f"{name}_factor": drawn.get(name) for name in _JITTERS}
                self._through_kernel(picture, {"fn_idx": order, **factors})


def _jitter(image: FusedImage, amounts: dict[str, float]) -> None:
    if image.channels > 4 and ("saturation" in amounts or "hue" in amounts):
        raise ValueError(
            f"expected grey or RGB for saturation and hue, got {image.channels} channels"
        )
    if amounts and image.dtype.kind in "fi":
        image.recolor(_warn_if_out_of_range)
    has_alpha = image.channels in (2, 4)
    for name, amount in amounts.items():
        function = partial(getattr(adjust, name), amount)
        if name == "contrast":
            mean = image.lazy.mean_color()[: image.channels - has_alpha]
            function = partial(function, adjust.mean_grey(mean, image.dtype))
        if image.channels >= 3 or name in ("brightness", "contrast"):
            image.recolor(partial(adjust.sparing_alpha, function) if has_alpha else function)


def _warn_if_out_of_range(pixels: Array) -> Array:
    # Bicubic interpolation overshoots a little.
    if pixels.dtype.kind == "f" and pixels.max() > 2:
        warnings.warn(
            "ColorJitter clips floats to 1, and got far larger ones: put it before Normalize, and "
            "divide an image of 0 to 255 by 255",
            stacklevel=1,
        )
    elif pixels.min() < -0.3:
        warnings.warn(
            "ColorJitter clips negative values to 0, and got some: put it before Normalize, and "
            "shift signed data so that it starts at 0",
            stacklevel=1,
        )
    return pixels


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


@cache
def _dividing_by(white: int) -> Recolor:
    return lambda pixels: pixels.astype(FLOAT32) / np.float32(white)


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
