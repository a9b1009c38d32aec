"""Steps that scale the image."""

import math
import warnings
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from .._transforms.checks import check_integer
from .._transforms.imaging.fused_image import moved
from .._transforms.imaging.geometry.move import TINY, Move, scaling
from .._transforms.imaging.pixels import Size
from .._transforms.randomness import between
from .._transforms.values import Array
from .arguments import (
    Fill,
    Interpolation,
    Range,
    as_crop_size,
    as_integers,
    as_positive_range,
    as_range,
    as_size,
)
from .builtin import Builtin
from .builtin_move import BuiltinMove
from .crops import crop_params
from .draws import Source, below
from .plans import Form
from .sample import Sample
from .step import GeometricStep, Params

_CROP_TRIES = 10
_LETTERBOX_GREY = 114


def _resizing(height: int, width: int, size: Size) -> tuple[Array, Size]:
    size = max(size[0], 1), max(size[1], 1)
    return scaling(size[1] / width, size[0] / height), size


class Resize(BuiltinMove):
    """Scale the image to a size.

    Args:
        size: (height, width) in pixels, or a number for the shorter side, which keeps the aspect
            ratio. With None, `max_size` is the longer side.
        interpolation: An `InterpolationMode`, or its name, such as "nearest" or "bicubic".
        max_size: A limit for the longer side, when `size` is a number.
        antialias: Whether to smooth what shrinking would skip, as pretrained models expect.
    """

    size: int | Sequence[int] | None
    interpolation: Interpolation = "bilinear"
    max_size: int | None = None
    antialias: bool | None = True

    _fits_any_size = True

    def validate(self) -> None:
        super().validate()
        sides = self._sides
        if self.max_size is not None or not sides:
            check_integer("max_size", self.max_size, sides[0] + 1 if len(sides) == 1 else 1)
            if len(sides) == 2:
                raise ValueError("expected no max_size beside a size of (height, width)")

    @cached_property
    def _sides(self) -> list[int]:
        return [] if self.size is None else as_integers("size", self.size, (1, 2), 1)

    def transform(self, height: int, width: int, params: Params) -> tuple[Array, Size]:
        sides = self._sides
        if len(sides) == 2:
            return _resizing(height, width, (sides[0], sides[1]))
        short, long = sorted((height, width))
        if sides:
            short, long = sides[0], sides[0] * long // short
        if self.max_size is not None and (long > self.max_size or not sides):
            short, long = self.max_size * short // long, self.max_size
        return _resizing(height, width, (long, short) if width <= height else (short, long))


class ScaleJitter(BuiltinMove):
    """Scale the image to fit a size, and then by a random factor: large-scale jitter.

    Args:
        target_size: The size to fit, in pixels. Unlike other sizes, it is (width, height), as in
            torchvision.
        scale_range: The least and the greatest factor.
        interpolation: An `InterpolationMode`, or its name, such as "nearest" or "bicubic".
        antialias: Whether to smooth what shrinking would skip, as pretrained models expect.
    """

    target_size: Sequence[int]
    scale_range: Range = (0.1, 2.0)
    interpolation: Interpolation = "bilinear"
    antialias: bool | None = True

    def validate(self) -> None:
        super().validate()
        vars(self)["target_size"] = as_size(self.target_size, "target_size")
        as_positive_range("scale_range", self.scale_range)

    def _plan(self, form: Form) -> None:
        """A crop follows, and only the engine then computes just what that keeps."""

    def make_params(self, height: int, width: int, rng: Source) -> Params:
        target_width, target_height = self.target_size
        factor = min(target_height / height, target_width / width) * between(rng, *self.scale_range)
        return {"height": int(height * factor + TINY), "width": int(width * factor + TINY)}

    def transform(self, height: int, width: int, params: Params) -> tuple[Array, Size]:
        return _resizing(height, width, (params["height"], params["width"]))

    def _kernels_params(self, size: Size, params: Params) -> Params:
        return {"size": [max(params["height"], 1), max(params["width"], 1)]}


class RandomResizedCrop(BuiltinMove):
    """Cut out a random part, and scale it to a size.

    Args:
        size: The result's (height, width) in pixels, or a number for a square.
        scale: The least and the greatest share of the image's area.
        ratio: The least and the greatest width / height of the part.
        interpolation: An `InterpolationMode`, or its name, such as "nearest" or "bicubic".
        antialias: Whether to smooth what shrinking would skip, as pretrained models expect.
    """

    size: int | Sequence[int]
    scale: Range = (0.08, 1.0)
    ratio: Range = (3 / 4, 4 / 3)
    interpolation: Interpolation = "bilinear"
    antialias: bool | None = True

    def validate(self) -> None:
        super().validate()
        vars(self)["size"] = as_crop_size(self.size)
        as_range("scale", self.scale, 0)
        as_positive_range("ratio", self.ratio)

    def make_params(self, height: int, width: int, rng: Source) -> Params:
        narrowest, widest = self.ratio
        for _ in range(_CROP_TRIES):
            area = height * width * between(rng, *self.scale)
            ratio = math.exp(between(rng, math.log(narrowest), math.log(widest)))
            rows, columns = round(math.sqrt(area / ratio)), round(math.sqrt(area * ratio))
            if 0 < rows <= height and 0 < columns <= width:
                top, left = below(rng, height - rows + 1), below(rng, width - columns + 1)
                break
        else:  # No try fitted, so take the largest central part whose ratio is allowed.
            rows = max(min(height, round(width / narrowest)), 1)
            columns = max(min(width, round(height * widest)), 1)
            top, left = (height - rows) // 2, (width - columns) // 2
        return crop_params(top, left, rows, columns)

    def transform(self, height: int, width: int, params: Params) -> tuple[Array, Size]:
        size: Any = self.size
        x, y = size[1] / params["width"], size[0] / params["height"]
        return scaling(x, y, -x * params["left"], -y * params["top"]), size

    def _moved(self, params: Params, pixels: Array) -> Array:
        top, left, part = params["top"], params["left"], (params["height"], params["width"])
        matrix, size = _resizing(*part, vars(self)["size"])
        resize = Move(matrix, part, size, self._color(pixels), *self._filter)
        return moved(pixels[top : top + part[0], left : left + part[1]], resize)


class Letterbox(Builtin, GeometricStep):
    """Scale the image to fit a size, and centre it there, as YOLO does: bilinear, no antialiasing.

    Args:
        size: The result's (height, width) in pixels, or a number for a square.
        fill: The colour of the bars. The default is YOLO's grey, for an image of bytes.
    """

    size: int | Sequence[int]
    fill: Fill = _LETTERBOX_GREY

    def validate(self) -> None:
        super().validate()
        as_size(self.size)

    def transform(self, height: int, width: int, params: Params) -> tuple[Array, Size]:
        size = as_size(self.size)
        factor = min(size[0] / height, size[1] / width)
        matrix, inner = _resizing(height, width, (round(height * factor), round(width * factor)))
        matrix[:2, 2] = (size[1] - inner[1]) // 2, (size[0] - inner[0]) // 2
        return matrix, size

    def _edit(self, sample: Sample, source: Source) -> None:
        if type(self.fill) is int and self.fill == _LETTERBOX_GREY:
            for picture in sample.scene.pictures:
                picture.convert_to_colors()  # 114 is a grey, not a palette's index.
                if picture.has_floats:
                    warnings.warn(
                        "Letterbox fills an image of floats with 114: put it before ToTensor, or "
                        "give fill=114 / 255, or fill=114.0 if the values reach 255",
                        stacklevel=1,
                    )
        super()._edit(sample, source)
