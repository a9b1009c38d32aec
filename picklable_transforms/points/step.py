"""The base of the point-cloud transforms, their Compose, and the way out to tensors."""

from functools import cached_property
from typing import Any

from ..core.calling import private_copy
from ..core.checks import blame, check_flag
from ..core.pipeline import Pipeline
from ..core.randomness import Rng, random_source
from ..core.transform import Transform
from ..core.values import describe
from .clouds import Clouds, as_array, as_points, labels_per_point, like


class Step(Transform):
    def __call__(self, points: Any, labels: Any = None, *, rng: Rng | None = None) -> Any:
        try:
            array = as_points(points)
            clouds = Clouds(array, labels_per_point(array, labels))
            if array.ndim == 2:
                clouds = Clouds(array[None], None if clouds.labels is None else clouds.labels[None])
            self._apply(clouds, random_source(rng))
        except (TypeError, ValueError) as error:
            blame(error, type(self).__name__)
            raise
        which = 0 if array.ndim == 2 else slice(None)
        result = like(points, clouds.points[which])
        if labels is None:
            return result
        return result, labels if clouds.labels is None else like(labels, clouds.labels[which])

    def _apply(self, clouds: Clouds, rng: Rng) -> None:
        raise NotImplementedError


class Compose(Pipeline):
    """Run steps in order.

    Args:
        transforms: The steps. Any other callable, lambdas included, is called as the pipeline
            was, with `(points)` or `(points, labels)`, and may change them in place.
    """

    def __call__(self, points: Any, labels: Any = None, *, rng: Rng | None = None) -> Any:
        inputs = (points,) if labels is None else (points, labels)
        for index, call in enumerate(self._callers):
            try:
                if index == self._first_foreign_step:
                    inputs = private_copy(inputs)
                result = call(*inputs, rng=random_source(rng))
                if labels is not None and not (isinstance(result, tuple) and len(result) == 2):
                    raise TypeError(
                        f"expected it to return (points, labels), got {describe(result)}"
                    )
            except Exception as error:
                blame(error, f"Compose: {self._step_name(index)}")
                raise
            inputs = (result,) if labels is None else result
        return inputs[0] if labels is None else inputs

    @cached_property
    def _first_foreign_step(self) -> int | None:
        """The first that may work in place. Ours never do, but may pass their input on."""
        ours = (Step.__call__, Compose.__call__, ToTensor.__call__)
        steps = enumerate(self.transforms)
        return next((index for index, step in steps if type(step).__call__ not in ours), None)


class ToTensor(Transform):
    """Copy points and labels into tensors of the same dtype. A class's name stays a string.

    Args:
        channels_first: Whether to give C x N or B x C x N points, as PointNet and Conv1d take
            them. No other step can follow then.
    """

    channels_first: bool = False

    def validate(self) -> None:
        check_flag("channels_first", self.channels_first)

    def __call__(self, points: Any, labels: Any = None, *, rng: Rng | None = None) -> Any:
        import torch

        try:
            array = as_points(points)
            labels_per_point(array, labels)
            array = array.swapaxes(-1, -2) if self.channels_first else array
            tensor = torch.from_numpy(array.copy())
            if labels is not None and not isinstance(labels, str):
                labels = torch.from_numpy(as_array(labels).copy())
        except (TypeError, ValueError) as error:
            blame(error, type(self).__name__)
            raise
        return tensor if labels is None else (tensor, labels)
