"""Steps that turn, mirror or stretch a cloud about the origin, and its normals with it."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import field
from functools import cached_property

import numpy as np

from .._transforms.checks import check_choice, check_flag, check_number
from .._transforms.randomness import Rng
from .._transforms.values import Array
from .arguments import AXES, Axis, Triple, as_triple, check_columns, check_triple, columns_in
from .clouds import Clouds
from .step import Step

_MOST_RADIANS = 6.3  # A full turn, with room for a 2 * pi that was rounded up.


class _WithNormals(Step):
    normals: bool | Sequence[int] = field(default=False, kw_only=True)

    def validate(self) -> None:
        if np.ndim(self.normals):
            check_columns("normals", self.normals)
        elif self.normals not in (False, True):
            raise ValueError(
                "expected normals to be True, False or three columns, such as (6, 7, 8), got "
                f"{self.normals!r}"
            )

    def _normal_columns(self, points: Array) -> list[int]:
        if np.ndim(self.normals):
            return columns_in(points, "normals", self.normals)  # type: ignore[arg-type]
        if not self.normals:
            return []
        if points.shape[2] >= 9 and _are_unit(points[..., 6:9]) and not _are_unit(points[..., 3:6]):
            warnings.warn(
                f"{type(self).__name__}: normals=True means columns 3 to 5, but only columns 6 to "
                "8 hold vectors of length 1. Give normals=(6, 7, 8), or (3, 4, 5) if you mean it",
                stacklevel=5,
            )
        return columns_in(points, "normals", (3, 4, 5))


def _are_unit(vectors: Array) -> bool:
    """Whether most of the first few vectors have length 1. Scans have some normals of length 0."""
    lengths = np.linalg.norm(vectors[:1, :16].astype(np.float64), axis=2)
    return np.count_nonzero(abs(lengths - 1) < 0.01) > lengths.size / 2


class _Rotation(_WithNormals):
    def _apply(self, clouds: Clouds, rng: Rng) -> None:
        xyz, points = clouds.xyz, clouds.points
        normals = self._normal_columns(points)
        for_rows = self._matrices(len(points), rng).swapaxes(1, 2).astype(points.dtype, order="C")
        clouds.set_xyz(xyz @ for_rows)
        if normals:
            clouds.points[..., normals] = points.take(normals, axis=2) @ for_rows

    def _matrices(self, count: int, rng: Rng) -> Array:
        raise NotImplementedError


class Rotate(_Rotation):
    """Turn by a fixed angle.

    Args:
        angle: In radians, by the right-hand rule.
        axis: "x", "y" or "z". Up is y in ModelNet and ShapeNet, and z in most scans.
        normals: The three columns that hold normals, such as (6, 7, 8); True means (3, 4, 5).
    """

    angle: float
    axis: Axis = "y"

    def validate(self) -> None:
        super().validate()
        check_number("angle", self.angle)
        check_choice("axis", self.axis, AXES)

    def _matrices(self, count: int, rng: Rng) -> Array:
        return _rotations(np.array([self.angle], np.float64), self.axis)


class RandomRotate(_Rotation):
    """Turn by a uniformly drawn angle.

    Args:
        axis: "x", "y" or "z". Up is y in ModelNet and ShapeNet, and z in most scans.
        normals: The three columns that hold normals, such as (6, 7, 8); True means (3, 4, 5).
        angle_range: (low, high) in radians, each within a full turn either way. A number `x`
            means (-x, x).
    """

    axis: Axis = "y"
    angle_range: float | Sequence[float] = field(default=(0, math.tau), kw_only=True)

    def validate(self) -> None:
        super().validate()
        check_choice("axis", self.axis, AXES)
        if np.shape(self.angle_range) not in ((), (2,)):
            raise ValueError(f"expected angle_range to be (low, high), got {self.angle_range!r}")
        for angle in np.ravel(self.angle_range).tolist():
            check_number("angle_range, in radians,", angle, -_MOST_RADIANS, _MOST_RADIANS)
        low, high = self._bounds
        if low > high:
            raise ValueError(
                f"expected angle_range to rise, or to be at least 0, got {self.angle_range!r}"
            )

    @cached_property
    def _bounds(self) -> list[float]:
        angles = np.ravel(self.angle_range).tolist()
        return angles if len(angles) == 2 else [-angles[0], angles[0]]

    def _matrices(self, count: int, rng: Rng) -> Array:
        low, high = self._bounds
        return _rotations(low + (high - low) * rng.random(count), self.axis)


class RandomRotatePerturbation(_Rotation):
    """Turn a little about x, then y, then z, each by an angle from a Gaussian.

    Args:
        angle_sigma: The standard deviation, in radians; at least 0.
        angle_clip: The largest angle, in radians; at least 0.
        normals: The three columns that hold normals, such as (6, 7, 8); True means (3, 4, 5).
    """

    angle_sigma: float = 0.06
    angle_clip: float = 0.18

    def validate(self) -> None:
        super().validate()
        check_number("angle_sigma", self.angle_sigma, 0)
        check_number("angle_clip", self.angle_clip, 0)

    def _matrices(self, count: int, rng: Rng) -> Array:
        angles = rng.normal(0, self.angle_sigma, (count, 3)).clip(-self.angle_clip, self.angle_clip)
        x, y, z = map(_rotations, angles.T, AXES)
        return z @ y @ x


class RandomFlip(_WithNormals):
    """Mirror the cloud, by negating one coordinate.

    Args:
        axis: The coordinate to negate: "x", "y" or "z".
        p: The probability, from 0 to 1.
        normals: The three columns that hold normals, such as (6, 7, 8); True means (3, 4, 5).
    """

    axis: Axis = "x"
    p: float = 0.5

    def validate(self) -> None:
        super().validate()
        check_choice("axis", self.axis, AXES)
        check_number("p", self.p, 0, 1)

    def _apply(self, clouds: Clouds, rng: Rng) -> None:
        xyz, axis = clouds.xyz, AXES.index(self.axis)
        normals = self._normal_columns(clouds.points)
        signs = np.where(rng.random((len(xyz), 1)) < self.p, -1, 1).astype(xyz.dtype)
        clouds.points = clouds.points.copy()
        for column in [axis, *normals[axis : axis + 1]]:
            clouds.points[..., column] *= signs


class RandomScale(_WithNormals):
    """Multiply the coordinates by a uniformly drawn factor.

    Args:
        scale_low: The smallest factor, at least 0. One number, or one each for x, y and z.
        scale_high: The largest factor, in the same form.
        normals: The three columns that hold normals, such as (6, 7, 8); True means (3, 4, 5).
            They keep their length, and stay perpendicular to an unevenly stretched surface.
        per_axis: Whether each axis gets its own draw, as it always does with three numbers.
    """

    scale_low: Triple = 0.8
    scale_high: Triple = 1.25
    per_axis: bool = field(default=False, kw_only=True)

    def validate(self) -> None:
        super().validate()
        check_triple("scale_low", self.scale_low, 0)
        check_triple("scale_high", self.scale_high, 0)
        for low, high in zip(as_triple(self.scale_low), as_triple(self.scale_high), strict=True):
            check_number("scale_high", float(high), float(low))
        check_flag("per_axis", self.per_axis)

    def _apply(self, clouds: Clouds, rng: Rng) -> None:
        xyz, points = clouds.xyz, clouds.points
        normals = self._normal_columns(points)
        low, high = np.asarray(self.scale_low, np.float64), np.asarray(self.scale_high, np.float64)
        is_uneven = self.per_axis or low.ndim or high.ndim
        scales = low + (high - low) * rng.random((len(xyz), 1, 3 if is_uneven else 1))
        clouds.set_xyz(xyz * scales.astype(xyz.dtype))
        if normals and is_uneven:
            clouds.points[..., normals] = _stretched_normals(points[..., normals], scales)


def _stretched_normals(normals: Array, scales: Array) -> Array:
    """The normals of a surface that was stretched by `scales`, at their old lengths.

    Each component must be divided by its axis's scale. Multiplying it by the other two scales
    gives the same direction, and also works for a scale of 0.
    """
    normals = normals.astype(np.float64)
    stretched = normals * scales[..., [1, 2, 0]] * scales[..., [2, 0, 1]]
    before, after = (
        np.linalg.norm(vectors, axis=2, keepdims=True) for vectors in (normals, stretched)
    )
    return np.divide(stretched * before, after, out=normals, where=after > 0)


def _rotations(angles: Array, axis: Axis) -> Array:
    fixed = AXES.index(axis)
    first, second = (fixed + 1) % 3, (fixed + 2) % 3
    matrices = np.zeros((len(angles), 3, 3))
    matrices[:, fixed, fixed] = 1
    matrices[:, first, first] = matrices[:, second, second] = np.cos(angles)
    matrices[:, second, first] = np.sin(angles)
    matrices[:, first, second] = -matrices[:, second, first]
    return matrices
