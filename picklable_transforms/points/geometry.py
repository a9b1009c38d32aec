"""Steps that move points and leave normals as they are. float64 keeps its precision."""

from typing import Literal, TypeAlias, get_args

import numpy as np

from .._transforms.checks import check_choice, check_number
from .._transforms.randomness import Rng
from .._transforms.values import Array
from .arguments import AXES, Triple, as_triple, check_triple
from .clouds import Clouds, check_finite
from .step import Step

_Middle: TypeAlias = Literal["mean", "bounds", "min"]
_Axes: TypeAlias = Literal["xyz", "xy", "xz", "yz", "x", "y", "z"]


class NormalizeUnitSphere(Step):
    """Move the centroid to the origin, and scale the farthest point to distance 1."""

    def _apply(self, clouds: Clouds, rng: Rng) -> None:
        xyz = clouds.xyz.astype(np.float64)
        if not xyz.size:
            return
        check_finite(xyz)
        # Subtract the first point first, so that identical points give 0 and not rounding noise.
        xyz -= xyz[:, :1].copy()
        xyz -= xyz.mean(axis=1, keepdims=True)
        radius = np.sqrt(np.einsum("bni,bni->bn", xyz, xyz).max(axis=1))
        clouds.set_xyz(xyz / np.where(radius > 0, radius, 1)[:, None, None])


class Center(Step):
    """Move the cloud to the origin, without scaling it.

    Args:
        method: What comes to lie at 0: the "mean" of the points, the middle of their "bounds", or
            their "min", which puts a floor at height 0.
        axes: The axes to move along, such as "xy" to keep the heights.
    """

    method: _Middle = "mean"
    axes: _Axes = "xyz"

    def validate(self) -> None:
        check_choice("method", self.method, get_args(_Middle))
        check_choice("axes", self.axes, get_args(_Axes))

    def _apply(self, clouds: Clouds, rng: Rng) -> None:
        xyz = clouds.xyz
        if not xyz.size:
            return
        moved = clouds.points.copy()
        for axis in map(AXES.index, self.axes):
            values = xyz[..., axis].astype(np.float64)
            check_finite(values)
            moved[..., axis] = values - self._middle_of(values)[:, None]
        clouds.points = moved

    def _middle_of(self, values: Array) -> Array:
        if self.method == "mean":
            return values.mean(axis=1)
        low = values.min(axis=1)
        return low if self.method == "min" else (low + values.max(axis=1)) / 2


class RandomJitter(Step):
    """Add its own Gaussian noise to each coordinate of each point.

    Args:
        sigma: The standard deviation, in the cloud's units; at least 0.
        clip: The most that a coordinate moves, in the cloud's units; at least 0.
    """

    sigma: float = 0.01
    clip: float = 0.05

    def validate(self) -> None:
        check_number("sigma", self.sigma, 0)
        check_number("clip", self.clip, 0)

    def _apply(self, clouds: Clouds, rng: Rng) -> None:
        noise = rng.normal(0, self.sigma, clouds.xyz.shape).clip(-self.clip, self.clip)
        clouds.set_xyz(clouds.xyz + noise)


class RandomShift(Step):
    """Move the whole cloud, with a uniform draw for each axis.

    Args:
        shift_range: How far either way, in the cloud's units; at least 0. One number, or one each
            for x, y and z: (0.5, 0.5, 0) keeps the heights.
    """

    shift_range: Triple = 0.1

    def validate(self) -> None:
        check_triple("shift_range", self.shift_range, 0)

    def _apply(self, clouds: Clouds, rng: Rng) -> None:
        xyz, reach = clouds.xyz, as_triple(self.shift_range)
        shifts = -reach + 2 * reach * rng.random((len(xyz), 1, 3))
        shifted = clouds.points.copy()
        for axis, shift in enumerate(shifts.astype(xyz.dtype).T):
            shifted[..., axis] += shift.T  # By column, as NumPy is slow along a short axis.
        clouds.points = shifted
