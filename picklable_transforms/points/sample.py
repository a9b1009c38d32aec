"""Points and labels as the user has them, and their way to `Clouds` and back."""

from typing import TYPE_CHECKING, Any

import numpy as np

from .._transforms.calling import private_copy
from .._transforms.values import NUMERIC_KINDS, Array, describe, is_tensor
from .clouds import Clouds

if TYPE_CHECKING:
    from torch import Tensor


class Sample:
    """The points and labels of one call.

    Their shapes tell whether the cloud is channels-first, and whether the labels are per point.
    Shapes that a catalogue step made are not judged again, as they can mislead: a crop of 3 x 32
    looks channels-first, and the class of a one-point crop looks like that point's label.
    """

    def __init__(self, points: object, labels: object) -> None:
        self.load(points, labels)
        self._known_shapes: object = None
        self._has_point_labels = False
        self._takes_labels, self._may_hold_callers_arrays = labels is not None, True

    def load(self, points: Any, labels: Any = None, is_channels_first: bool = False) -> None:
        self.points, self.labels = points, labels
        self._is_channels_first = is_channels_first

    def hand_over(self) -> tuple[object, ...]:
        """The inputs for a plain callable, which may change them in place.

        The first callable gets copies, as the steps before it may have kept the caller's arrays.
        """
        values = (self.points, self.labels) if self._takes_labels else (self.points,)
        values = private_copy(values) if self._may_hold_callers_arrays else values
        self._may_hold_callers_arrays = False
        return values

    def arrays(self) -> tuple[Array, Array | None]:
        if self._is_channels_first:
            raise ValueError("expected one point per row; put ToTensor(channels_first=True) last")
        points = _as_points(self.points)
        labels = None if self.labels is None else _as_array(self.labels)
        if (shapes := _shapes_of(points, labels)) != self._known_shapes:
            _check_rows_are_points(points)
            self._has_point_labels = labels is not None and _are_per_point(points, labels)
            self._known_shapes = shapes
        return points, labels

    def read(self) -> Clouds:
        points, labels = self.arrays()
        batch = None if points.ndim == 2 else slice(None)
        if labels is None or not self._has_point_labels:
            return Clouds(points[batch], None)
        return Clouds(points[batch], labels[batch])

    def write(self, clouds: Clouds) -> None:
        which = 0 if self.points.ndim == 2 else slice(None)
        self.points = _like(self.points, clouds.points[which])
        if clouds.labels is not None:
            self.labels = _like(self.labels, clouds.labels[which])
        self._known_shapes = _shapes_of(self.points, self.labels)


def _as_points(points: object) -> Array:
    array = _as_array(points) if is_tensor(points) else points
    if not isinstance(array, np.ndarray) or array.dtype.kind not in NUMERIC_KINDS:
        raise TypeError(f"expected an array or tensor of numbers, got {describe(points)}")
    if array.ndim not in (2, 3) or array.shape[-1] < 3:
        raise ValueError(f"expected N x C or B x N x C points with C >= 3, got {array.shape}")
    return np.asarray(array)


def _check_rows_are_points(points: Array) -> None:
    if points.shape[-2] in (3, 4, 6, 9) and points.shape[-1] > 16:
        raise ValueError(
            f"expected one point per row, got the channels-first shape {points.shape}; "
            "use points.swapaxes(-1, -2)"
        )


def _are_per_point(points: Array, labels: Array) -> bool:
    """True for a label per point, and False for a class per cloud. Any other shape raises."""
    if labels.shape[: points.ndim - 1] == points.shape[:-1]:
        return True
    clouds = points.shape[:-2]
    if labels.shape in (clouds, (*clouds, 1)) and labels.dtype != object:
        return False
    raise ValueError(
        f"expected labels for {points.shape[:-1]} points, got {labels.shape}; give one for each "
        "point, or one class for each cloud"
    )


def _shapes_of(points: Array, labels: Array | None) -> tuple[object, object]:
    return points.shape, None if labels is None else np.shape(labels)


def _as_array(value: Any) -> Array:
    if not is_tensor(value):
        return np.asarray(value)
    if value.requires_grad:
        raise ValueError("expected a tensor that needs no gradient; use points.detach()")
    return value.cpu().numpy()


def _like(original: Any, array: Array) -> "Array | Tensor":
    if not is_tensor(original):
        return array
    import torch

    return torch.from_numpy(array).to(original.device)
