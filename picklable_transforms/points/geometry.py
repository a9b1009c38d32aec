"""Steps that move points. They compute in the dtype of the cloud, so float64 stays exact."""

import math
from dataclasses import field

import numpy as np

from ..core.checks import check_choice, check_flag, check_number
from ..core.randomness import Rng
from ..core.values import Array
from .step import Clouds, Step

_AXES = ("x", "y", "z")


class NormalizeUnitSphere(Step):
    """Move the centroid to the origin, and scale the farthest point to distance 1."""

    def _apply(self, clouds: Clouds, rng: Rng) -> None:
        xyz = clouds.xyz.astype(np.float64)
        if not xyz.size:
            return
        check_finite(xyz)
        # From the first point, so that identical points give exactly 0 and not rounding noise.
        xyz -= xyz[:, :1].copy()
        xyz -= xyz.mean(axis=1, keepdims=True)
        radius = np.sqrt(np.einsum("bni,bni->bn", xyz, xyz).max(axis=1))
        clouds.set_xyz(xyz / np.where(radius > 0, radius, 1)[:, None, None])


class _Rotation(Step):
    normals: bool = field(default=False, kw_only=True)

    def validate(self) -> None:
        check_flag("normals", self.normals)

    def _apply(self, clouds: Clouds, rng: Rng) -> None:
        xyz, points = clouds.xyz, clouds.points
        if self.normals and points.shape[2] < 6:
            raise ValueError(f"expected normals in columns 3 to 5, got {points.shape[2]} columns")
        for_rows = self._matrices(len(points), rng).swapaxes(1, 2).astype(points.dtype, order="C")
        clouds.set_xyz(xyz @ for_rows)
        if self.normals:
            clouds.points[..., 3:6] = points[..., 3:6] @ for_rows

    def _matrices(self, count: int, rng: Rng) -> Array:
        raise NotImplementedError


class Rotate(_Rotation):
    """Turn by `angle` radians about `axis`, by the right-hand rule."""

    angle: float
    axis: str = "y"

    def validate(self) -> None:
        super().validate()
        check_number("angle", self.angle)
        check_choice("axis", self.axis, _AXES)

    def _matrices(self, count: int, rng: Rng) -> Array:
        return _rotations(np.array([self.angle], np.float64), self.axis)


class RandomRotate(_Rotation):
    """Turn by U(0, 2 pi) about `axis`."""

    axis: str = "y"

    def validate(self) -> None:
        super().validate()
        check_choice("axis", self.axis, _AXES)

    def _matrices(self, count: int, rng: Rng) -> Array:
        return _rotations(rng.random(count) * math.tau, self.axis)


class RandomRotatePerturbation(_Rotation):
    """Turn about x, then y, then z, each by N(0, angle_sigma) clipped to `angle_clip`."""

    angle_sigma: float = 0.06
    angle_clip: float = 0.18

    def validate(self) -> None:
        super().validate()
        check_number("angle_sigma", self.angle_sigma, 0)
        check_number("angle_clip", self.angle_clip, 0)

    def _matrices(self, count: int, rng: Rng) -> Array:
        angles = rng.normal(0, self.angle_sigma, (count, 3)).clip(-self.angle_clip, self.angle_clip)
        x, y, z = map(_rotations, angles.T, _AXES)
        return z @ y @ x


class RandomJitter(Step):
    """Add N(0, sigma), clipped to `clip`, to each coordinate of each point."""

    sigma: float = 0.01
    clip: float = 0.05

    def validate(self) -> None:
        check_number("sigma", self.sigma, 0)
        check_number("clip", self.clip, 0)

    def _apply(self, clouds: Clouds, rng: Rng) -> None:
        noise = rng.normal(0, self.sigma, clouds.xyz.shape).clip(-self.clip, self.clip)
        clouds.set_xyz(clouds.xyz + noise)


class RandomShift(Step):
    """Move the cloud by U(-shift_range, shift_range) along each axis."""

    shift_range: float = 0.1

    def validate(self) -> None:
        check_number("shift_range", self.shift_range, 0)

    def _apply(self, clouds: Clouds, rng: Rng) -> None:
        xyz = clouds.xyz
        shifts = rng.uniform(-self.shift_range, self.shift_range, (len(xyz), 1, 3))
        shifted = clouds.points.copy()
        for axis, shift in enumerate(shifts.astype(xyz.dtype).T):
            shifted[..., axis] += shift.T  # By columns: NumPy is slow along a length of three.
        clouds.points = shifted


class RandomScale(Step):
    """Multiply the cloud by U(scale_low, scale_high)."""

    scale_low: float = 0.8
    scale_high: float = 1.25

    def validate(self) -> None:
        check_number("scale_low", self.scale_low, 0)
        check_number("scale_high", self.scale_high, self.scale_low)

    def _apply(self, clouds: Clouds, rng: Rng) -> None:
        xyz = clouds.xyz
        scales = rng.uniform(self.scale_low, self.scale_high, (len(xyz), 1, 1))
        clouds.set_xyz(xyz * scales.astype(xyz.dtype))


def check_finite(xyz: Array) -> None:
    if not np.isfinite(xyz).all():
        raise ValueError("expected finite coordinates, got NaN or inf")


def _rotations(angles: Array, axis: str) -> Array:
    fixed = _AXES.index(axis)
    first, second = (fixed + 1) % 3, (fixed + 2) % 3
    matrices = np.zeros((len(angles), 3, 3))
    matrices[:, fixed, fixed] = 1
    matrices[:, first, first] = matrices[:, second, second] = np.cos(angles)
    matrices[:, second, first] = np.sin(angles)
    matrices[:, first, second] = -matrices[:, second, first]
    return matrices
