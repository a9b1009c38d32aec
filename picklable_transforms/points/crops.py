"""Steps that cut a piece out of a scene, around one of its points."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from .._transforms.checks import check_choice, check_flag, check_integer, check_number
from .._transforms.randomness import Rng, below
from .._transforms.values import Array
from .arguments import AXES, Axis, check_above_zero
from .clouds import Clouds, check_finite
from .step import Step

_TRIES = 1000
_BYTES_AT_ONCE = 1 << 19


class RandomBlockCrop(Step):
    """Keep a square column of the scene, of any height, around a random point.

    Args:
        size: The side of the square, in the cloud's units; above 0.
        min_points: A block with fewer points is drawn again, up to 1,000 times.
        axis: The axis that points up: "x", "y" or "z".
        recenter: Whether to move the middle of the square to 0. Heights stay as they are.
        append_position: Whether to add three columns that tell where in the scene each point was:
            its x, y and z, from 0 at the scene's smallest to 1 at its largest. PointNet's S3DIS
            models take them.
    """

    size: float = 1.0
    min_points: int = 1
    axis: Axis = "z"
    recenter: bool = False
    append_position: bool = False

    def validate(self) -> None:
        check_number("size", self.size)
        check_above_zero("size", self.size)
        check_integer("min_points", self.min_points, 1)
        check_choice("axis", self.axis, AXES)
        check_flag("recenter", self.recenter)
        check_flag("append_position", self.append_position)

    def _apply(self, clouds: Clouds, rng: Rng) -> None:
        scene = clouds.only_cloud()
        ground = [index for index, axis in enumerate(AXES) if axis != self.axis]
        rows_around = partial(_rows_near, axes=ground, reach=float(self.size) / 2)
        center, rows = _draw_crop(scene, rows_around, self.min_points, rng)
        clouds.select(rows[None])
        if self.append_position:
            _append_position(clouds, scene)
        if self.recenter:
            _move_to_origin(clouds, center, ground)


class RandomSphereCrop(Step):
    """Keep the points near a random one, in their order. Give `radius`, `max_points` or both.

    Args:
        radius: The largest distance, in the cloud's units; above 0.
        max_points: How many of the nearest to keep at most; at least 1.
        min_points: A sphere with fewer points is drawn again, up to 1,000 times.
        recenter: Whether to move the middle of the sphere to the origin.
    """

    radius: float | None = None
    max_points: int | None = None
    min_points: int = 1
    recenter: bool = False

    def validate(self) -> None:
        check_integer("min_points", self.min_points, 1)
        if self.radius is None and self.max_points is None:
            raise TypeError("expected radius, max_points or both")
        if self.radius is not None:
            check_number("radius", self.radius)
            check_above_zero("radius", self.radius)
        if self.max_points is not None:
            check_integer("max_points", self.max_points, self.min_points)
        check_flag("recenter", self.recenter)

    def _apply(self, clouds: Clouds, rng: Rng) -> None:
        center, rows = _draw_crop(clouds.only_cloud(), self._rows_around, self.min_points, rng)
        clouds.select(rows[None])
        if self.recenter:
            _move_to_origin(clouds, center, [0, 1, 2])

    def _rows_around(self, scene: Array, center: list[float]) -> Array:
        if self.radius is None:
            squares = _squared_distances(scene, center)
            rows = np.flatnonzero(np.isfinite(squares))
            squares = squares[rows]
        else:
            radius = float(self.radius)
            rows = _rows_near(scene, center, [0, 1], radius)
            squares = _squared_distances(scene[rows], center)
            is_inside = squares <= radius**2
            rows, squares = rows[is_inside], squares[is_inside]
        if self.max_points is None or len(rows) <= self.max_points:
            return rows
        return rows[_are_smallest(squares, self.max_points)]


def _draw_crop(
    scene: Array, rows_around: Callable[[Array, list[float]], Array], min_points: int, rng: Rng
) -> tuple[list[float], Array]:
    """A random centre whose crop has at least `min_points` points, and the rows of that crop."""
    if len(scene) < min_points:
        found = f"only {len(scene)}" if len(scene) else "an empty cloud"
        raise ValueError(f"expected at least min_points={min_points} points, got {found}")
    for _ in range(_TRIES):
        center = scene[below(rng, len(scene)), :3].tolist()
        if np.isfinite(center).all() and len(rows := rows_around(scene, center)) >= min_points:
            return center, rows
    raise ValueError(
        f"found no crop of min_points={min_points} finite points in {_TRIES} tries; lower "
        "min_points, or make the crop larger, in the cloud's units"
    )


def _rows_near(scene: Array, center: list[float], axes: list[int], reach: float) -> Array:
    """The rows within `reach` of `center` along both `axes`.

    For speed, the second axis is tested only for the strip of points that passed the first.
    """
    first, second = axes
    rows = []
    for start, piece in _pieces_of(scene):
        strip = _within(piece[:, first].copy(), center[first], reach)
        rows.append(start + strip[_within(piece[:, second][strip], center[second], reach)])
    return np.concatenate(rows)


def _pieces_of(scene: Array) -> Iterator[tuple[int, Array]]:
    """The scene as (first row, piece) pairs. A piece stays in the CPU's cache while it is read."""
    count = _BYTES_AT_ONCE // scene[0].nbytes + 1
    return ((start, scene[start : start + count]) for start in range(0, len(scene), count))


def _within(values: Array, middle: float, reach: float) -> Array:
    return ((values >= middle - reach) & (values <= middle + reach)).nonzero()[0]


def _squared_distances(points: Array, center: list[float]) -> Array:
    squares = np.zeros(len(points))
    for axis, middle in enumerate(center):
        offsets = np.subtract(points[:, axis], middle, dtype=np.float64)
        squares += np.square(offsets, out=offsets)
    return squares


def _are_smallest(values: Array, count: int) -> Array:
    """A mask of the `count` smallest values.

    Ties go to the earliest. argpartition would break them differently on each processor.
    """
    limit = np.partition(values, count - 1)[count - 1]
    is_kept = values < limit
    is_kept[np.flatnonzero(values == limit)[: count - np.count_nonzero(is_kept)]] = True
    return is_kept


def _append_position(clouds: Clouds, scene: Array) -> None:
    xyz, count = clouds.xyz, scene.shape[1]
    wider = np.empty((*xyz.shape[:2], count + 3), xyz.dtype)
    wider[..., :count] = clouds.points
    for axis, (low, high) in enumerate(_bounds_of(scene)):
        wider[..., count + axis] = (xyz[..., axis] - low) / (high - low or 1)
    clouds.points = wider


def _bounds_of(scene: Array) -> list[list[float]]:
    """The smallest and the largest of x, y and z, leaving NaN aside."""
    pieces = (piece[:, :3].T.copy() for _, piece in _pieces_of(scene))
    ends = np.array([(np.fmin.reduce(xyz, 1), np.fmax.reduce(xyz, 1)) for xyz in pieces])
    bounds = np.stack([np.fmin.reduce(ends[:, 0]), np.fmax.reduce(ends[:, 1])], axis=1)
    check_finite(bounds)
    return bounds.tolist()


def _move_to_origin(clouds: Clouds, center: list[float], axes: list[int]) -> None:
    """Subtract `center` along `axes`. In place is safe, as the crop has just copied the points."""
    xyz = clouds.xyz
    for axis in axes:
        xyz[..., axis] -= center[axis]
