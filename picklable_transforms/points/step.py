"""The base of the point-cloud transforms, and their Compose."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.checks import blame
from ..core.pipeline import Pipeline
from ..core.randomness import Rng, random_source
from ..core.transform import Transform
from ..core.values import NUMERIC_KINDS, Array, describe, is_tensor


@dataclass
class Clouds:
    """A batch: one cloud is a batch of one. Steps replace these arrays, and never write to them."""

    points: Array  # B x N x C
    labels: Array | None  # B x N x ...

    @property
    def xyz(self) -> Array:
        if self.points.dtype.kind != "f":
            raise TypeError(f"expected floating-point coordinates, got {self.points.dtype}")
        return self.points[..., :3]

    def set_xyz(self, xyz: Array) -> None:
        if self.points.shape[2] == 3:
            self.points = xyz.astype(self.points.dtype, copy=False)
        else:
            self.points = self.points.copy()
            self.points[..., :3] = xyz

    def select(self, indices: Array) -> None:
        """Keep the points at the B x M `indices`, with their labels."""
        batch, count = self.points.shape[:2]
        rows = indices + np.arange(batch)[:, None] * count

        def pick(array: Array) -> Array:
            return array.reshape(batch * count, *array.shape[2:]).take(rows, axis=0)

        self.points = pick(self.points)
        self.labels = None if self.labels is None else pick(self.labels)


class Step(Transform):
    def __call__(self, points: Any, labels: Any = None, *, rng: Rng | None = None) -> Any:
        try:
            array, label_array = as_arrays(points, labels)
            clouds = Clouds(array, label_array)
            if array.ndim == 2:
                clouds = Clouds(array[None], None if label_array is None else label_array[None])
            self._apply(clouds, random_source(rng))
        except (TypeError, ValueError) as error:
            blame(error, type(self).__name__)
            raise
        which = 0 if array.ndim == 2 else slice(None)
        result = _like(points, clouds.points[which])
        return result if clouds.labels is None else (result, _like(labels, clouds.labels[which]))

    def _apply(self, clouds: Clouds, rng: Rng) -> None:
        raise NotImplementedError


class Compose(Pipeline):
    """Run steps in order. Any callable is a step, lambdas included, and gets any labels too."""

    def __call__(self, points: Any, labels: Any = None, *, rng: Rng | None = None) -> Any:
        inputs = (points,) if labels is None else (points, labels)
        for index in range(len(self.transforms)):
            try:
                result = self._callers[index](*inputs, rng=random_source(rng))
                if labels is not None and not (isinstance(result, tuple) and len(result) == 2):
                    raise TypeError(
                        f"expected it to return (points, labels), got {describe(result)}"
                    )
            except Exception as error:
                blame(error, f"Compose: {self._step_name(index)}")
                raise
            inputs = (result,) if labels is None else result
        return inputs[0] if labels is None else inputs


class ToTensor(Transform):
    """Copy points and labels into tensors of the same shape and dtype."""

    def __call__(self, points: Any, labels: Any = None, *, rng: Rng | None = None) -> Any:
        import torch

        try:
            arrays = [array for array in as_arrays(points, labels) if array is not None]
            tensors = [torch.from_numpy(array.copy()) for array in arrays]
        except (TypeError, ValueError) as error:
            blame(error, type(self).__name__)
            raise
        return tensors[0] if labels is None else tuple(tensors)


def as_arrays(points: Any, labels: Any) -> tuple[Array, Array | None]:
    array = _as_array(points) if is_tensor(points) else points
    if not isinstance(array, np.ndarray) or array.dtype.kind not in NUMERIC_KINDS:
        raise TypeError(f"expected an array or tensor of numbers, got {describe(points)}")
    if array.ndim not in (2, 3) or array.shape[-1] < 3:
        raise ValueError(f"expected N x C or B x N x C points with C >= 3, got {array.shape}")
    if array.shape[-2] in (3, 4, 6, 9) and array.shape[-1] > 16:
        raise ValueError(
            f"expected one point per row, got the channels-first shape {array.shape}; "
            "use points.swapaxes(-1, -2)"
        )
    array = np.ascontiguousarray(array)  # Or a matrix product would round by the layout.
    if labels is None:
        return array, None
    labels = _as_array(labels)
    if labels.shape[: array.ndim - 1] != array.shape[:-1]:
        raise ValueError(f"expected labels for {array.shape[:-1]} points, got {labels.shape}")
    return array, labels


def _as_array(value: Any) -> Array:
    if not is_tensor(value):
        return np.asarray(value)
    if value.requires_grad:
        raise ValueError("expected a tensor that needs no gradient; use points.detach()")
    return value.cpu().numpy()


def _like(original: Any, array: Array) -> Any:
    if not is_tensor(original):
        return array
    import torch

    return torch.from_numpy(array).to(original.device)
