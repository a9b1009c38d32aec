"""Hiding a part of the image."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, Literal

import numpy as np

from .._transforms.checks import check_choice, check_flag, check_number
from .._transforms.imaging.color.channel_values import check_channel_values, for_channels
from .._transforms.randomness import between
from .._transforms.values import Array, is_tensor
from .arguments import Range, as_positive_range, as_range
from .builtin import Builtin
from .draws import Source, below, normal
from .parts.images import not_an_image
from .parts.kinds import as_array, like
from .parts.picture import Picture
from .plans import Form, Planned
from .sample import Sample
from .step import Params

_TRIES = 10


class RandomErasing(Builtin):
    """Paint over a random rectangle. The targets stay as they are.

    Args:
        p: The probability, from 0 to 1.
        scale: The least and the greatest share of the image's area.
        ratio: The least and the greatest height / width of the rectangle.
        value: A number or one per channel, in the image's own units, or "random" for standard
            normal noise, which suits an image after `Normalize`.
        inplace: Whether a tensor that comes straight to this step is overwritten.
    """

    p: float = 0.5
    scale: Range = (0.02, 0.33)
    ratio: Range = (0.3, 3.3)
    value: float | Sequence[float] | Literal["random"] = 0.0
    inplace: bool = False

    def validate(self) -> None:
        super().validate()
        check_number("p", self.p, 0, 1)
        as_range("scale", self.scale, 0, 1)
        as_positive_range("ratio", self.ratio)
        if isinstance(self.value, str):
            check_choice("value", self.value, ["random"])
        else:
            check_channel_values("value", self.value)
        check_flag("inplace", self.inplace)

    def _draw(self, height: int, width: int, channels: int, source: Source) -> Params | None:
        """The rectangle and its C x H x W values, by v2's names. None if no try fits."""
        is_noise = isinstance(self.value, str)
        color = None if is_noise else for_channels("value", self.value, channels)
        flattest, tallest = map(math.log, self.ratio)
        for _ in range(_TRIES):
            area = height * width * between(source, *self.scale)
            ratio = math.exp(between(source, flattest, tallest))
            rows, columns = round(math.sqrt(area * ratio)), round(math.sqrt(area / ratio))
            if rows < height and columns < width:
                if is_noise:
                    values = normal(source, (channels, rows, columns))
                else:
                    values = np.array(color, np.float32)[:, None, None]
                top, left = below(source, height - rows + 1), below(source, width - columns + 1)
                return {"i": top, "j": left, "h": rows, "w": columns, "v": values}
        return None

    def _edit(self, sample: Sample, source: Source) -> None:
        pictures, params = sample.scene.pictures, None
        if source.random() < self.p:
            if not pictures:
                raise not_an_image(sample.values[0])
            shapes = {(*picture.size, picture.channels) for picture in pictures}
            if len(shapes) > 1:
                raise ValueError(f"expected images of one shape, got {sorted(shapes)}")
            params = self._draw(*shapes.pop(), source)
        if not params:
            self._record(sample, {"applied": False})
            return
        names = {"top": "i", "left": "j", "height": "h", "width": "w"}
        self._record(sample, {name: params[key] for name, key in names.items()})
        for picture in pictures:
            self._apply_to(picture, params)

    def _apply_to(self, picture: Picture, params: Params) -> None:
        if not picture.is_served:
            import torch

            self._through_kernel(picture, params | {"v": torch.from_numpy(params["v"])})
        elif not picture.is_tensor:
            picture.filter(partial(_erased, params))
        else:  # On the planes, since after Normalize the image is wanted as planes anyway.
            is_given = is_tensor(picture.given) and picture.is_untouched
            tensor: Any = picture.given if is_given else picture.write()
            if is_given and not self.inplace:
                tensor = like(tensor, as_array(tensor).copy())
            _paint(as_array(tensor), params)
            picture.start_from(tensor)

    def _plan(self, form: Form) -> Planned | None:
        return None if form.functions or self.inplace else (self._draw_and_erase, form)

    def _draw_and_erase(self, pixels: Array, source: Source) -> Array:
        height, width, channels = pixels.shape
        params = source.random() < self.p and self._draw(height, width, channels, source)
        return _erased(params, pixels) if params else pixels


def _erased(params: Params, pixels: Array) -> Array:
    result = pixels.copy()
    _paint(result.transpose(2, 0, 1), params)
    return result


def _paint(planes: Array, params: Params) -> None:
    top, left = params["i"], params["j"]
    values = params["v"] if planes.dtype.kind in "fb" else params["v"].astype(np.int64)
    planes[:, top : top + params["h"], left : left + params["w"]] = values
