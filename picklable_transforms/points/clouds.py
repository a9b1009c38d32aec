"""Points and labels, as the steps see them."""

from dataclasses import dataclass

import numpy as np

from .._transforms.values import Array


@dataclass
class Clouds:
    """A batch of clouds, where a single cloud is a batch of one.

    The arrays may be the caller's, so a step replaces them before it writes.
    """

    points: Array  # B x N x C
    labels: Array | None  # B x N x ...

    @property
    def xyz(self) -> Array:
        """The B x N x 3 coordinates. They must be floats, so that a step can compute new ones."""
        if self.points.dtype.kind != "f":
            raise TypeError(
                f"expected floating-point coordinates, got {self.points.dtype}; convert the cloud "
                "to float32 first"
            )
        # The rounding of a matrix product depends on the memory layout, so fix the layout.
        self.points = np.ascontiguousarray(self.points)
        return self.points[..., :3]

    def set_xyz(self, xyz: Array) -> None:
        if self.points.shape[2] == 3:
            self.points = xyz.astype(self.points.dtype, copy=False)
        else:
            self.points = self.points.copy()
            self.points[..., :3] = xyz

    def only_cloud(self) -> Array:
        """The single N x C cloud, for a step whose results vary in size and cannot be stacked."""
        if len(self.points) != 1:
            raise ValueError(
                f"expected one N x C cloud, got a batch of {len(self.points)}, whose results would "
                "differ in size; use this step in the dataset"
            )
        return self.points[0]

    def select(self, indices: Array) -> None:
        """Keep the points at the B x M `indices`, with their labels."""
        batch, count = self.points.shape[:2]
        rows = indices + np.arange(batch)[:, None] * count

        def pick(array: Array) -> Array:
            flat = array.reshape(batch * count, *array.shape[2:])
            # `take` is faster, but would first copy all of a view such as room[:, :6].
            is_plain = flat.flags.c_contiguous
            return flat.take(rows, axis=0) if is_plain else np.ascontiguousarray(flat[rows])

        self.points = pick(self.points)
        self.labels = None if self.labels is None else pick(self.labels)


def check_finite(xyz: Array) -> None:
    if not np.isfinite(xyz).all():
        raise ValueError("expected finite coordinates, got NaN or inf")
