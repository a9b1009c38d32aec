"""Steps that cut the image or add to it, by whole pixels."""

from collections.abc import Callable, Sequence
from functools import cached_property, wraps
from typing import Any

import cv2
import numpy as np

from .._transforms.checks import check_flag, check_number
from .._transforms.imaging.geometry.move import Move, scaling
from .._transforms.imaging.pixels import BYTE, Size, whole
from .._transforms.randomness import between
from .._transforms.values import Array
from .arguments import (
    Fill,
    PaddingMode,
    Range,
    as_crop_size,
    as_padding,
    as_range,
    check_padding_mode,
)
from .builtin_move import BuiltinMove
from .draws import Source, below
from .parts.part import Part
from .step import Params

_WIDEST_USUAL_PADDING = 32
_BORDERS = {
    "constant": cv2.BORDER_CONSTANT,
    "edge": cv2.BORDER_REPLICATE,
    "reflect": cv2.BORDER_REFLECT_101,
    "symmetric": cv2.BORDER_REFLECT,
}


class Crop(BuiltinMove):
    """The base of steps that choose a rectangle. Any part of it beyond the image is padding."""

    def transform(self, height: int, width: int, params: Params) -> tuple[Array, Size]:
        size = params["height"], params["width"]
        return scaling(left=-params["left"], top=-params["top"]), size

    def _moved(self, params: Params, pixels: Array) -> Array:
        top, left, (height, width, channels) = params["top"], params["left"], pixels.shape
        bottom, right = top + params["height"], left + params["width"]
        if top >= 0 and left >= 0 and top < bottom <= height and left < right <= width:
            return np.asarray(pixels[top:bottom, left:right])
        if bottom <= top or right <= left:
            return super()._moved(params, pixels)  # It raises.
        above, under = max(-top, 0), max(bottom - height, 0)
        before, after = max(-left, 0), max(right - width, 0)
        mode, color = vars(self).get("padding_mode", "constant"), self._color(pixels)
        shape = above + height + under, before + width + after, channels
        if mode == "constant" and not any(color):
            padded = np.zeros(shape, BYTE)
            padded[above : above + height, before : before + width] = pixels
        else:
            margins, pixels = (above, under, before, after), np.asarray(pixels)
            padded = cv2.copyMakeBorder(pixels, *margins, _BORDERS[mode], None, color)
            padded = padded.reshape(shape)
        return padded[top + above : bottom + above, left + before : right + before]

    def _move_served(self, part: Part, move: Move) -> None:
        mode = vars(self).get("padding_mode", "constant")
        if mode == "constant" or move.outside_source(whole(move.after)) is None:
            return super()._move_served(part, move)
        if part.kind in ("boxes", "keypoints"):
            if part.count() and mode != "edge":
                raise ValueError(
                    f"padding_mode={mode!r} would repeat the objects, but not their {part.kind}"
                )
            return part.move(move, None)
        (_, _, left), (_, _, top), _ = move.rows
        rows = _repeating(mode, move.before[0], np.arange(move.after[0]) - int(top))
        columns = _repeating(mode, move.before[1], np.arange(move.after[1]) - int(left))
        part.adopt(part.export().take(rows, axis=0).take(columns, axis=1), move.after)


def _repeating(mode: str, length: int, indices: Array) -> Array:
    """`indices`, with those beyond the image brought back into it."""
    if mode == "edge" or length == 1:
        return indices.clip(0, length - 1)
    if mode == "reflect":  # The edge itself is not repeated.
        indices = indices % (2 * length - 2)
        return np.minimum(indices, 2 * length - 2 - indices)
    indices = indices % (2 * length)
    return np.minimum(indices, 2 * length - 1 - indices)


def _margins_around(size: Size, params: Params) -> list[int]:
    """How far the rectangle reaches beyond the image at the left, top, right and bottom."""
    top, left = params["top"], params["left"]
    beyond = -left, -top, left + params["width"] - size[1], top + params["height"] - size[0]
    return [max(pixels, 0) for pixels in beyond]


def crop_params(top: int, left: int, height: int, width: int) -> Params:
    return {"top": top, "left": left, "height": height, "width": width}


class CenterCrop(Crop):
    """Cut out the middle. An image that is too small is padded with 0.

    Args:
        size: (height, width) in pixels, or a number for a square.
    """

    size: int | Sequence[int]

    _fits_any_size = True

    def validate(self) -> None:
        super().validate()
        vars(self)["size"] = as_crop_size(self.size)

    def make_params(self, height: int, width: int, rng: Source) -> Params:
        rows, columns = vars(self)["size"]
        top, left = (
            round(spare / 2) if spare > 0 else int(spare / 2)
            for spare in (height - rows, width - columns)
        )
        return crop_params(top, left, rows, columns)


class Pad(Crop):
    """Add margins.

    Args:
        padding: Pixels for all sides, for (left and right, top and bottom), or for (left, top,
            right, bottom). A negative number cuts.
        fill: The colour outside the image: a number or one per channel, in the image's own units.
        padding_mode: "constant" for `fill`, "edge", or a mirror image: "reflect", which does not
            repeat the edge, or "symmetric". A mirror image takes no boxes or keypoints.
    """

    padding: int | Sequence[int]
    fill: Fill = 0
    padding_mode: PaddingMode = "constant"

    _fits_any_size = True

    def validate(self) -> None:
        super().validate()
        as_padding(self.padding)
        check_padding_mode(self.padding_mode)

    def make_params(self, height: int, width: int, rng: Source) -> Params:
        left, top, right, bottom = as_padding(self.padding)
        return crop_params(-top, -left, top + height + bottom, left + width + right)


class RandomCrop(Crop):
    """Cut out a part of a given size, at a random place.

    Args:
        size: (height, width) in pixels, or a number for a square.
        padding: Margins to add first, as in `Pad`.
        pad_if_needed: Whether an image smaller than `size` is put at a random place on the result.
            If False, such an image raises ValueError.
        fill: The colour outside the image: a number or one per channel, in the image's own units.
        padding_mode: "constant" for `fill`, "edge", or a mirror image: "reflect", which does not
            repeat the edge, or "symmetric". A mirror image takes no boxes or keypoints.
    """

    size: int | Sequence[int]
    padding: int | Sequence[int] | None = None
    pad_if_needed: bool = False
    fill: Fill = 0
    padding_mode: PaddingMode = "constant"

    def validate(self) -> None:
        super().validate()
        vars(self)["size"] = as_crop_size(self.size)
        _ = self._margins
        check_flag("pad_if_needed", self.pad_if_needed)
        check_padding_mode(self.padding_mode)

    @cached_property
    def _margins(self) -> list[int]:
        return [0] * 4 if self.padding is None else as_padding(self.padding)

    def make_params(self, height: int, width: int, rng: Source) -> Params:
        (rows, columns), (left, top, right, bottom) = vars(self)["size"], self._margins
        down, across = top + height + bottom - rows, left + width + right - columns
        if (down < 0 or across < 0) and not self.pad_if_needed:
            raise ValueError(
                f"expected an image of at least {rows, columns}, got "
                f"{rows + down, columns + across}; use pad_if_needed=True"
            )
        row = down and min(down, 0) + below(rng, abs(down) + 1)
        column = across and min(across, 0) + below(rng, abs(across) + 1)
        return crop_params(row - top, column - left, rows, columns)

    def _kernels_params(self, size: Size, params: Params) -> Params:
        margins = _margins_around(size, params)
        corner = {"top": params["top"] + margins[1], "left": params["left"] + margins[0]}
        return params | corner | {"padding": margins, "needs_pad": any(margins), "needs_crop": True}


def _is_more_like_a_side(padding: int, size: int) -> bool:
    return padding >= min(size, max(size / 2, _WIDEST_USUAL_PADDING))


def _refusing_two_sides(init: Callable[..., None]) -> Any:
    @wraps(init)
    def __init__(self: RandomCrop, *args: Any, **options: Any) -> None:
        match args:
            case int(size), int(second), *_ if _is_more_like_a_side(second, size):
                raise TypeError(
                    f"RandomCrop: the second argument is the padding. Write RandomCrop(({size}, "
                    f"{second})) for a height and a width, or padding={second} if you mean that"
                )
        init(self, *args, **options)

    return __init__


RandomCrop.__init__ = _refusing_two_sides(RandomCrop.__init__)  # type: ignore[method-assign]


class RandomZoomOut(Crop):
    """Put the image at a random place on a larger canvas, as SSD does.

    Args:
        fill: The colour outside the image: a number or one per channel, in the image's own units.
        side_range: The least and the greatest factor for the sides of the canvas, from 1 up.
        p: The probability, from 0 to 1.
    """

    fill: Fill = 0
    side_range: Range = (1.0, 4.0)
    p: float = 0.5

    def validate(self) -> None:
        super().validate()
        as_range("side_range", self.side_range, 1)
        check_number("p", self.p, 0, 1)

    def make_params(self, height: int, width: int, rng: Source) -> Params:
        if rng.random() >= self.p:
            return crop_params(0, 0, height, width)
        factor = between(rng, *self.side_range)
        rows, columns = int(height * factor), int(width * factor)
        left, top = (int(between(rng, 0, spare)) for spare in (columns - width, rows - height))
        return crop_params(-top, -left, rows, columns)

    def _kernels_params(self, size: Size, params: Params) -> Params:
        return {"padding": _margins_around(size, params)}
