"""The base of every step, and the two bases through which a user's step joins fusion."""

from abc import ABC, abstractmethod
from functools import cached_property, partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .._transforms.checks import blame, check_choice
from .._transforms.imaging.geometry.move import INTERPOLATIONS, Move, crosses_horizon
from .._transforms.imaging.pixels import Size, rounded_to
from .._transforms.randomness import Rng
from .._transforms.transform import Transform
from .._transforms.values import Array, describe
from .arguments import as_interpolation, as_size, check_fill
from .draws import Source, as_generator, source_for
from .parts.part import Part
from .parts.settings import DEFAULTS, Settings
from .sample import Sample

Params: TypeAlias = dict[str, Any]


class Step(Transform):
    """The base of every step. A step moves the boxes at once, but queues its work on pixels."""

    def __call__(self, image: Any, target: Any = ..., *more: Any, rng: Rng | None = None) -> Any:
        return self._call((image,) if target is ... else (image, target, *more), rng)

    def _call(self, inputs: tuple[Any, ...], rng: Rng | None) -> Any:
        try:
            sample = Sample(inputs, self)
            self._edit(sample, source_for(rng))
            return sample.result() if len(inputs) > 1 else sample.result()[0]
        except Exception as error:
            blame(error, type(self).__name__)
            raise

    @property
    def _settings(self) -> Settings:
        return DEFAULTS

    def _edit(self, sample: Sample, source: Source) -> None:
        raise NotImplementedError

    def _record(self, sample: Sample, params: Params) -> Params:
        sample.history.draws.append((type(self).__name__, params))
        return params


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

    def _edit(self, sample: Sample, source: Source) -> None:
        scene = sample.scene
        scene.read_pictures()
        params = self.make_params(*scene.size, self._rng_from(source))
        self._move(sample, self._record(sample, params))

    def _rng_from(self, source: Source) -> Any:
        return _generator_for(self, GeometricStep, source)

    def _move(self, sample: Sample, params: Params) -> None:
        scene = sample.scene
        scene.check_before_moving()
        move = self._make_move(scene.size, params)
        if scene.annotations:
            scene.instances.before_move(move)
        for part in scene.parts.values():
            self._move_part(part, move, params)
        sample.history.add_move(move)

    def _make_move(self, size: Size, params: Params) -> Move:
        matrix, after = self.transform(*size, params)
        after = as_size(after, "the size of the result")
        return Move(_as_matrix(matrix, size), size, after, (0,), *self._filter)

    @cached_property
    def _filter(self) -> tuple[str, bool]:
        return self._interpolation(), bool(getattr(self, "antialias", False))

    def _interpolation(self) -> str:
        """Our "nearest" is torchvision's "nearest-exact": it shifts no image by half a pixel."""
        name = as_interpolation(getattr(self, "interpolation", "bilinear")).removesuffix("-exact")
        check_choice("interpolation", name, INTERPOLATIONS)
        return name

    def _move_part(self, part: Part, move: Move, params: Params) -> None:
        check_same_size(part, move)
        part.move(move, getattr(self, "fill", None) if part.kind == "image" else None)


def check_same_size(part: Part, move: Move) -> None:
    if part.size not in (move.before, None):
        raise ValueError(
            f"expected the image's size, {move.before}, of every input, got {part.size} of a "
            f"{type(part.given).__name__}"
        )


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

    def _edit(self, sample: Sample, source: Source) -> None:
        params = self._record(sample, self.make_params(_generator_for(self, ColorStep, source)))
        for picture in sample.scene.pictures:
            picture.convert_to_colors()
            picture.fused.recolor(partial(self._recolor, params))

    def _recolor(self, params: Params, pixels: Array) -> Array:
        result = self.transform(pixels.copy(), params)
        if not isinstance(result, np.ndarray) or result.shape != pixels.shape:
            raise ValueError(
                f"expected {type(self).__name__}.transform to return an array of shape "
                f"{pixels.shape}, got {describe(result)}"
            )
        return np.ascontiguousarray(rounded_to(pixels.dtype, result))


def _generator_for(step: Any, base: Any, source: Source) -> Any:
    """None if `step` draws nothing. A generator would use up a draw, and shift the rest."""
    return None if type(step).make_params is base.make_params else as_generator(source)


def _as_matrix(given: ArrayLike, size: Size) -> Array:
    matrix = np.array(given, np.float64)
    if matrix.shape != (3, 3):
        raise ValueError(f"expected transform to return a 3 x 3 matrix, got {describe(matrix)}")
    (a, b, c), (d, e, f), (g, h, i) = matrix.tolist()
    determinant = a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g)
    if not 1e-12 < abs(determinant) < np.inf:
        raise ValueError(f"expected a finite matrix that has an inverse, got {matrix.tolist()}")
    if crosses_horizon((g, h, i), size):
        raise ValueError(
            f"expected a matrix whose last row is positive all over the image, got {[g, h, i]}"
        )
    return matrix
