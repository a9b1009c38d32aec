"""The base of our steps that change the values of pixels, and leave every target alone."""

from functools import partial
from typing import Any

import numpy as np

from .._transforms.checks import check_number
from .._transforms.imaging.pixels import BYTE
from .._transforms.values import Array
from .builtin import Builtin
from .draws import Source
from .parts.picture import Picture
from .plans import Form, Planned
from .sample import Sample
from .step import Params


class PixelStep(Builtin):
    """It changes the images that it serves, and gives its draws to v2's kernel for any other."""

    _treats_pixels_alone = False  # If set, the work can wait until a crop has said what is needed.

    def _draw(self, source: Source) -> Params | None:
        """None if the step does nothing this time."""
        return {}

    def _changed(self, params: Params, pixels: Array) -> Array:
        raise NotImplementedError

    def _serves(self, channels: int, dtype: np.dtype[Any]) -> bool:
        return channels in (1, 3) and dtype == BYTE

    def _kernels_params(self, picture: Picture, params: Params) -> Params:
        return params

    def _edit(self, sample: Sample, source: Source) -> None:
        pictures, params = sample.scene.pictures, self._draw(source)
        self._record(sample, {"applied": False} if params is None else params)
        if params is not None:
            for picture in pictures:
                self._apply_to(picture, params)

    def _apply_to(self, picture: Picture, params: Params) -> None:
        image = picture.plain()
        if not (image and self._serves(image.channels, image.dtype)):
            self._through_kernel(picture, self._kernels_params(picture, params))
        elif self._treats_pixels_alone:
            image.recolor(partial(self._changed, params))
            image.end_run()  # The change may jump, so no resampling can go before it.
        else:
            picture.filter(partial(self._changed, params))

    def _plan(self, form: Form) -> Planned | None:
        if form.functions or not self._serves(form.channels, BYTE):
            return None
        return self._draw_and_change, form

    def _draw_and_change(self, pixels: Array, source: Source) -> Array:
        params = self._draw(source)
        return pixels if params is None else self._changed(params, pixels)


class Sometimes(PixelStep):
    """A subclass declares the probability, `p`, where torchvision has it among the arguments."""

    def validate(self) -> None:
        super().validate()
        check_number("p", vars(self)["p"], 0, 1)

    def _draw(self, source: Source) -> Params | None:
        return {} if source.random() < vars(self)["p"] else None
