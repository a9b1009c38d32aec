"""The base of every step, and the two bases through which a user's step joins fusion."""

from abc import ABC, abstractmethod
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .._transforms.checks import blame, check_choice
from .._transforms.imaging.geometry.move import Move
from .._transforms.imaging.pixels import Size, rounded_to
from .._transforms.randomness import Rng, random_source
from .._transforms.transform import Transform
from .._transforms.values import Array, describe
from .arguments import as_color, as_interpolation, as_size, check_fill
from .kinds import has_axes
from .sample import Sample
from .settings import Settings

Params: TypeAlias = dict[str, Any]


class Step(Transform):
    """The base of every step. A step moves the boxes at once, but queues its work on pixels."""

    def __call__(self, image: Any, target: Any = ..., *, rng: Rng | None = None) -> Any:
        values = run(self, (image,) if target is ... else (image, target), rng)[0]
        return values[0] if target is ... else values

    @property
    def _settings(self) -> Settings:
        return Settings()

    def _apply(self, sample: Sample, rng: Rng) -> None:
        raise NotImplementedError

    def _record(self, sample: Sample, params: Params) -> Params:
        sample.history.draws.append((type(self).__name__, params))
        return params


def run(
    step: Step, values: tuple[object, ...], rng: Rng | None
) -> tuple[tuple[object, ...], Sample]:
    try:
        sample = Sample(values, step._settings)
        step._apply(sample, random_source(rng))
        return sample.result(), sample
    except Exception as error:
        blame(error, type(step).__name__)
        raise


class GeometricStep(Step, ABC):
    """The base of a step that is one matrix. The image and every kind of target follow it.

    Declare the arguments as in any `Transform`. Three of them have a meaning here: `fill`
    (default 0), `interpolation` (default "bilinear") and `antialias` (default False).
    """

    def validate(self) -> None:
        check_fill(getattr(self, "fill", None))
        check_choice("antialias", getattr(self, "antialias", None), (True, False, None))
        if "interpolation" in vars(self):  # Keep it as a string, which a config can store.
            vars(self)["interpolation"] = as_interpolation(vars(self)["interpolation"])

    def make_params(self, height: int, width: int, rng: Rng) -> Params:
        """Draw the random parameters for an image of this size, using only `rng`."""
        return {}

    @abstractmethod
    def transform(self, height: int, width: int, params: Params) -> tuple[ArrayLike, Size]:
        """The 3 x 3 matrix that takes (x, y, 1) to the new image, and that image's size.

        The image reaches from (0, 0) to (width, height), so its first pixel's centre is at 0.5.
        """

    def _apply(self, sample: Sample, rng: Rng) -> None:
        self._move(sample, self.make_params(*sample.size, rng))

    def _move(self, sample: Sample, params: Params) -> None:
        image, fill = sample.image, getattr(self, "fill", None)
        sample.target.check_before_moving()
        sample.has_new_colors |= has_axes(fill)  # A single number could be an index in a palette.
        matrix, size = self.transform(*image.size, self._record(sample, params))
        move = Move(
            _as_matrix(matrix, image.size),
            image.size,
            as_size(size, "the size of the result"),
            as_color(fill, image.channels, image.dtype),
            as_interpolation(getattr(self, "interpolation", "bilinear")),
            bool(getattr(self, "antialias", False)),
        )
        if not move.is_identity:
            sample.move(move)


class ColorStep(Step, ABC):
    """The base of a step that gives each pixel a new colour, whatever its place and neighbours."""

    def make_params(self, rng: Rng) -> Params:
        """Draw the random parameters for one image, using only `rng`."""
        return {}

    @abstractmethod
    def transform(self, pixels: Array, params: Params) -> Array:
        """The new colours of H x W x C `pixels`, which may be any part of the image, or the fill.

        `pixels` has the image's dtype, and a sum of bytes wraps around, so compute in floats.
        Return the same shape. The result is then rounded and clipped to the image's dtype.
        """

    def _apply(self, sample: Sample, rng: Rng) -> None:
        sample.recolor(partial(self._recolor, self._record(sample, self.make_params(rng))))

    def _recolor(self, params: Params, pixels: Array) -> Array:
        result = self.transform(pixels.copy(), params)
        if not isinstance(result, np.ndarray) or result.shape != pixels.shape:
            raise ValueError(
                f"expected {type(self).__name__}.transform to return an array of shape "
                f"{pixels.shape}, got {describe(result)}"
            )
        return np.ascontiguousarray(rounded_to(pixels.dtype, result))


def _as_matrix(given: ArrayLike, size: Size) -> Array:
    matrix = np.array(given, np.float64)
    if matrix.shape != (3, 3):
        raise ValueError(f"expected transform to return a 3 x 3 matrix, got {describe(matrix)}")
    (a, b, c), (d, e, f), (g, h, i) = matrix.tolist()
    determinant = a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g)
    if not 1e-12 < abs(determinant) < np.inf:
        raise ValueError(f"expected a finite matrix that has an inverse, got {matrix.tolist()}")
    if i + min(g * size[1], 0) + min(h * size[0], 0) <= 0:
        raise ValueError(
            f"expected a matrix whose last row is positive all over the image, got {[g, h, i]}"
        )
    return matrix
