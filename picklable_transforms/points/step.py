"""The base of the point-cloud transforms, their Compose, and the way out to tensors."""

from dataclasses import field
from typing import Any

from .._transforms.calling import Caller, keeps_call_of
from .._transforms.checks import blame, check_flag
from .._transforms.pipeline import Pipeline
from .._transforms.randomness import Rng, random_source
from .._transforms.transform import Transform
from .._transforms.values import describe
from .clouds import Clouds
from .sample import Sample


class Step(Transform):
    def __call__(self, points: Any, labels: Any = None, *, rng: Rng | None = None) -> Any:
        sample = Sample(points, labels)
        try:
            self._run(sample, rng)
        except Exception as error:
            blame(error, type(self).__name__)
            raise
        return sample.points if labels is None else (sample.points, sample.labels)

    def _run(self, sample: Sample, rng: Rng | None) -> None:
        clouds = sample.read()
        self._apply(clouds, random_source(rng))
        sample.write(clouds)

    def _apply(self, clouds: Clouds, rng: Rng) -> None:
        raise NotImplementedError


class Compose(Pipeline, Step):
    """Run steps in order.

    Args:
        transforms: The steps. Any other callable, lambdas included, is called as the pipeline
            was, with `(points)` or `(points, labels)`, and may change them in place.
    """

    def _run(self, sample: Sample, rng: Rng | None) -> None:
        for index, step in enumerate(self.transforms):
            try:
                if keeps_call_of(step, Step):
                    step._run(sample, rng)
                else:
                    _call(self._callers[index], sample, random_source(rng))
            except Exception as error:
                blame(error, self._step_name(index))
                raise


def _call(step: Caller, sample: Sample, rng: Rng) -> None:
    inputs = sample.hand_over()
    result = step(*inputs, rng=rng)
    if len(inputs) == 1:
        sample.load(result)
    elif isinstance(result, tuple) and len(result) == 2:
        sample.load(*result)
    else:
        raise TypeError(f"expected it to return (points, labels), got {describe(result)}")


class ToTensor(Step):
    """Copy points and labels into tensors of the same dtype. Names of classes stay strings.

    Args:
        channels_first: Whether to give C x N or B x C x N points, as PointNet and Conv1d take
            them. If True, only plain callables can follow this step.
    """

    channels_first: bool = field(default=False, kw_only=True)

    def validate(self) -> None:
        check_flag("channels_first", self.channels_first)

    def _run(self, sample: Sample, rng: Rng | None) -> None:
        import torch

        points, labels = sample.arrays()
        points = points.swapaxes(-1, -2) if self.channels_first else points
        if labels is not None and labels.dtype.kind not in "US":
            sample.labels = torch.from_numpy(labels.copy())
        sample.load(torch.from_numpy(points.copy()), sample.labels, self.channels_first)
