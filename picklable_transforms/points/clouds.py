"""Points and labels, as the steps see them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.values import NUMERIC_KINDS, Array, describe, is_tensor


@dataclass
class Clouds:
    """A batch: one cloud is a batch of one. Steps replace these arrays, and never write to them."""

    points: Array  # B x N x C
    labels: Array | None  # B x N x ...

    @property
    def xyz(self) -> Array:
        """For a step that computes new coordinates."""
        if self.points.dtype.kind != "f":
            raise TypeError(f"expected floating-point coordinates, got {self.points.dtype}")
        self.points = np.ascontiguousarray(self.points)  # Or products would round by the layout.
        return self.points[..., :3]

    def set_xyz(self, xyz: Array) -> None:
        if self.points.shape[2] == 3:
            self.points = xyz.astype(self.points.dtype, copy=False)
        else:
            self.points = self.points.copy()
            self.points[..., :3] = xyz

    def only_cloud(self) -> Array:
        """For a step that keeps as many points as it finds."""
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


def as_points(points: Any) -> Array:
    array = as_array(points) if is_tensor(points) else points
    if not isinstance(array, np.ndarray) or array.dtype.kind not in NUMERIC_KINDS:
        raise TypeError(f"expected an array or tensor of numbers, got {describe(points)}")
    if array.ndim not in (2, 3) or array.shape[-1] < 3:
        raise ValueError(f"expected N x C or B x N x C points with C >= 3, got {array.shape}")
    if array.shape[-2] in (3, 4, 6, 9) and array.shape[-1] > 16:
        raise ValueError(
            f"expected one point per row, got the channels-first shape {array.shape}; "
            "use points.swapaxes(-1, -2)"
        )
    return np.asarray(array)


def labels_per_point(points: Array, labels: Any) -> Array | None:
    """None if there are no labels, or if each cloud has one class."""
    if labels is None:
        return None
    array, clouds = as_array(labels), points.shape[:-2]
    if array.shape[: points.ndim - 1] == points.shape[:-1]:
        return array
    if array.shape in (clouds, (*clouds, 1)) and array.dtype != object:
        return None
    raise ValueError(
        f"expected labels for {points.shape[:-1]} points, got {array.shape}; give one for each "
        "point, or one class for each cloud"
    )


def check_finite(xyz: Array) -> None:
    if not np.isfinite(xyz).all():
        raise ValueError("expected finite coordinates, got NaN or inf")


def as_array(value: Any) -> Array:
    if not is_tensor(value):
        return np.asarray(value)
    if value.requires_grad:
        raise ValueError("expected a tensor that needs no gradient; use points.detach()")
    return value.cpu().numpy()


def like(original: Any, array: Array) -> Any:
    if not is_tensor(original):
        return array
    import torch

    return torch.from_numpy(array).to(original.device)
