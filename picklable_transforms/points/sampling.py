"""Steps that choose points, and take their labels along."""

from dataclasses import field
from typing import Literal, TypeAlias, get_args

import numpy as np

from .._transforms.checks import check_choice, check_integer, check_number
from .._transforms.randomness import Rng
from .._transforms.values import Array
from .clouds import Clouds, check_finite
from .step import Step

_Method: TypeAlias = Literal["exact", "bucket"]

# Clouds are sampled in groups of about this many points, whose arrays fit in the CPU's cache.
_POINTS_AT_ONCE = 20_000


class RandomPointDropout(Step):
    """Drop a uniformly drawn share of the points. They become copies of the first point.

    Args:
        max_dropout_ratio: The largest share, from 0 to 1.
    """

    max_dropout_ratio: float = 0.875

    def validate(self) -> None:
        check_number("max_dropout_ratio", self.max_dropout_ratio, 0, 1)

    def _apply(self, clouds: Clouds, rng: Rng) -> None:
        batch, count = clouds.points.shape[:2]
        draws = rng.random((batch, 1 + count))
        is_kept = draws[:, 1:] >= draws[:, :1] * self.max_dropout_ratio
        clouds.select(np.arange(count) * is_kept)


class ShufflePoints(Step):
    """Put the points in a random order."""

    def _apply(self, clouds: Clouds, rng: Rng) -> None:
        clouds.select(rng.random(clouds.points.shape[:2]).argsort(axis=1))


class _Sampler(Step):
    n: int

    def validate(self) -> None:
        check_integer("n", self.n, 1)

    def _apply(self, clouds: Clouds, rng: Rng) -> None:
        if not clouds.points.shape[1]:
            raise ValueError(f"expected points to choose {self.n} from, got an empty cloud")
        clouds.select(self._choose(clouds.points, rng))

    def _choose(self, points: Array, rng: Rng) -> Array:
        raise NotImplementedError


class RandomSample(_Sampler):
    """Keep random points, in a random order.

    Args:
        n: How many; at least 1. A smaller cloud is used whole, and repeated evenly to reach `n`.
    """

    def _choose(self, points: Array, rng: Rng) -> Array:
        count = points.shape[1]
        keys = rng.random(points.shape[:2])
        if self.n >= count:
            return keys.argsort(axis=1)[:, np.arange(self.n) % count]
        chosen = keys.argpartition(self.n, axis=1)[:, : self.n]
        # argpartition leaves traces of the original order, so sort by the random keys.
        return np.take_along_axis(chosen, np.take_along_axis(keys, chosen, 1).argsort(axis=1), 1)


class FarthestPointSample(_Sampler):
    """Keep one point, and then always the one farthest from those kept.

    Args:
        n: How many; at least 1. If the cloud has fewer distinct points, its first point repeats.
        method: "exact" picks what PointNet's loop picks. "bucket" needs the `fpsample` extra and
            is faster, but measures in float32, so it may break near-ties differently.
        start: The row to begin with, such as 0 for evaluation, or None for a random one. With a
            row the method is always "exact", as "bucket" cannot be told where to begin.
    """

    method: _Method = "exact"
    start: int | None = field(default=None, kw_only=True)

    def validate(self) -> None:
        super().validate()
        check_choice("method", self.method, get_args(_Method))
        if self.start is not None:
            check_integer("start", self.start, 0)

    def _choose(self, points: Array, rng: Rng) -> Array:
        batch, count = points.shape[:2]
        xyz = points[..., :3].astype(np.result_type(points.dtype, np.float32), copy=False)
        check_finite(xyz)
        chosen = np.zeros((batch, self.n), np.intp)
        if self.start is not None and self.start >= count:
            raise ValueError(f"expected a row for start={self.start}, got only {count} points")
        chosen[:, 0] = rng.choice(count, batch) if self.start is None else self.start
        if self.method == "bucket" and self.start is None and count > self.n:
            for cloud, row in zip(xyz, chosen, strict=True):
                row[:] = _bucket_sample(cloud, self.n, int(row[0]))
        else:
            step = max(_POINTS_AT_ONCE // count, 1)
            for first in range(0, batch, step):
                _continue_farthest(xyz[first : first + step], chosen[first : first + step, :count])
        return chosen


def _continue_farthest(xyz: Array, chosen: Array) -> None:
    """Fill in the B x M `chosen` from its first column."""
    columns = np.ascontiguousarray(xyz.transpose(2, 0, 1))
    flat = columns.reshape(3, -1, 1)
    starts = np.arange(len(xyz)) * xyz.shape[1]
    squares = np.empty_like(columns)
    distance, y, z = squares
    nearest = np.full_like(distance, np.inf)
    latest = chosen[:, 0]
    for index in range(1, chosen.shape[1]):
        np.subtract(columns, flat.take(starts + latest, 1), squares)
        np.square(squares, squares)
        distance += y
        distance += z
        np.minimum(nearest, distance, out=nearest)
        chosen[:, index] = latest = nearest.argmax(1)


def _bucket_sample(xyz: Array, n: int, start: int) -> Array:
    try:
        import fpsample
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError('method="bucket" needs `pip install fpsample`') from error
    # fpsample casts to float32, so large coordinates are first moved near the origin. It looks up
    # `start` after its tree has reordered the points, so it begins at some other, random, row.
    height = min(max(len(xyz).bit_length() - 8, 1), 9)
    return fpsample.bucket_fps_kdline_sampling(xyz - xyz[0], n, height, start)
