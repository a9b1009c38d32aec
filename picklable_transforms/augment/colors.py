"""Steps that change colours."""

import warnings
from functools import partial
from typing import TypeAlias

import cv2
import numpy as np

from .._transforms.checks import check_choice, check_number
from .._transforms.imaging.color import adjust, levels
from .._transforms.imaging.fused_image import FusedImage
from .._transforms.imaging.pixels import BYTE
from .._transforms.randomness import between
from .._transforms.values import Array
from .arguments import Range, as_range
from .draws import Source, permutation
from .parts.picture import Picture
from .pixel_step import PixelStep, Sometimes
from .plans import Form, Planned
from .step import Params

Jitter: TypeAlias = float | Range | None

_JITTERS = ("brightness", "contrast", "saturation", "hue")


class ColorJitter(PixelStep):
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

    def _draw(self, source: Source) -> Params:
        order, ranges = permutation(source, len(_JITTERS)), vars(self)
        drawn = {name: between(source, *ranges[name]) for name in _JITTERS if ranges[name]}
        return {name: drawn[name] for index in order if (name := _JITTERS[index]) in drawn}

    def _apply_to(self, picture: Picture, params: Params) -> None:
        """It serves more images than other steps do, and queues its work."""
        if picture.mode == "P" and params:
            picture.convert_to_colors()
        if picture.is_served:
            _jitter(picture.fused, params)
        else:
            super()._apply_to(picture, params)

    def _kernels_params(self, picture: Picture, params: Params) -> Params:
        factors = {f"{name}_factor": params.get(name) for name in _JITTERS}
        return {"fn_idx": [*map(_JITTERS.index, params)], **factors}

    def _changed(self, params: Params, pixels: Array) -> Array:
        channels = pixels.shape[2]
        for name, amount in params.items():
            if name == "contrast":
                grey = adjust.mean_grey(np.array(cv2.mean(pixels)[:channels]), BYTE)
                pixels = adjust.contrast(amount, grey, pixels)
            elif name == "brightness" or channels == 3:
                pixels = getattr(adjust, name)(amount, pixels)
        return pixels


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
            colors = image.channels - 1 if has_alpha else image.channels
            mean = image.lazy.mean_color()[:colors]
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


class Grayscale(PixelStep):
    """Make an RGB image grey.

    Args:
        num_output_channels: 1, or 3 for three equal channels.
    """

    num_output_channels: int = 1

    def validate(self) -> None:
        super().validate()
        check_choice("num_output_channels", self.num_output_channels, (1, 3))

    def _changed(self, params: Params, pixels: Array) -> Array:
        return levels.to_grey(self.num_output_channels, pixels)

    def _plan(self, form: Form) -> Planned | None:
        planned = super()._plan(form)
        return planned and (planned[0], form._replace(channels=self.num_output_channels))


class RandomGrayscale(Sometimes):
    """Make an RGB image grey, in three equal channels.

    Args:
        p: The probability, from 0 to 1.
    """

    p: float = 0.1

    _treats_pixels_alone = True

    def _changed(self, params: Params, pixels: Array) -> Array:
        return levels.to_grey(pixels.shape[2], pixels)

    def _kernels_params(self, picture: Picture, params: Params) -> Params:
        return {"num_input_channels": picture.channels}
