"""Steps that cut the image or add to it, by whole pixels."""

from collections.abc import Sequence
from typing import Literal

from .._transforms.checks import check_flag, check_number
from .._transforms.imaging.geometry.move import scaling
from .._transforms.imaging.pixels import Size
from .._transforms.randomness import Rng, below, between
from .._transforms.values import Array
from .arguments import Fill, Range, as_padding, as_range, as_size, check_padding_mode
from .step import GeometricStep, Params


class Crop(GeometricStep):
    """The base of steps that choose a rectangle. Any part of it beyond the image is padding."""

    def transform(self, height: int, width: int, params: Params) -> tuple[Array, Size]:
        size = params["height"], params["width"]
        return scaling(left=-params["left"], top=-params["top"]), size


def crop_params(top: int, left: int, height: int, width: int) -> Params:
    return {"top": top, "left": left, "height": height, "width": width}


class CenterCrop(Crop):
    """Cut out the middle. An image that is too small is padded with 0.

    Args:
        size: (height, width) in pixels, or a number for a square.
    """

    size: int | Sequence[int]

    def validate(self) -> None:
        as_size(self.size)

    def make_params(self, height: int, width: int, rng: Rng) -> Params:
        rows, columns = as_size(self.size)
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
        padding_mode: Only "constant" is supported.
    """

    padding: int | Sequence[int]
    fill: Fill = 0
    padding_mode: Literal["constant"] = "constant"

    def validate(self) -> None:
        super().validate()
        as_padding(self.padding)
        check_padding_mode(self.padding_mode)

    def make_params(self, height: int, width: int, rng: Rng) -> Params:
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
        padding_mode: Only "constant" is supported.
    """

    size: int | Sequence[int]
    padding: int | Sequence[int] | None = None
    pad_if_needed: bool = False
    fill: Fill = 0
    padding_mode: Literal["constant"] = "constant"

    def validate(self) -> None:
        super().validate()
        as_size(self.size)
        self._margins()
        check_flag("pad_if_needed", self.pad_if_needed)
        check_padding_mode(self.padding_mode)

    def _margins(self) -> list[int]:
        return [0] * 4 if self.padding is None else as_padding(self.padding, low=0)

    def make_params(self, height: int, width: int, rng: Rng) -> Params:
        size, (left, top, right, bottom) = as_size(self.size), self._margins()
        padded = top + height + bottom, left + width + right
        spares = padded[0] - size[0], padded[1] - size[1]
        if min(spares) < 0 and not self.pad_if_needed:
            raise ValueError(
                f"expected an image of at least {size}, got {padded}; use pad_if_needed=True"
            )
        row, column = (min(spare, 0) + below(rng, abs(spare) + 1) for spare in spares)
        return crop_params(row - top, column - left, *size)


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

    def make_params(self, height: int, width: int, rng: Rng) -> Params:
        if rng.random() >= self.p:
            return crop_params(0, 0, height, width)
        factor = between(rng, *self.side_range)
        rows, columns = int(height * factor), int(width * factor)
        return crop_params(-below(rng, rows - height), -below(rng, columns - width), rows, columns)
