"""What the Compose of each catalogue has in common."""

import inspect
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ..transport.from_lambda import wrap_function
from .randomness import Rng
from .transform import Transform
from .values import describe


class Pipeline(Transform):
    transforms: Sequence[Callable[..., Any]]

    def validate(self) -> None:
        if not isinstance(self.transforms, tuple):
            raise TypeError(f"expected a list of transforms, got {describe(self.transforms)}")
        steps = (as_step(f"step {index}", step) for index, step in enumerate(self.transforms))
        vars(self)["transforms"] = tuple(steps)

    @cached_property
    def _taking_rng(self) -> tuple[bool, ...]:
        return tuple(map(takes_rng, self.transforms))

    def _call_step(self, index: int, inputs: tuple[Any, ...], rng: Rng | None) -> Any:
        if self._taking_rng[index] and isinstance(rng, np.random.Generator):
            return self.transforms[index](*inputs, rng=rng)
        return self.transforms[index](*inputs)

    def _step_name(self, index: int) -> str:
        step = self.transforms[index]
        return f"step {index} ({getattr(step, '__name__', type(step).__name__)})"


def as_step(name: str, step: Any) -> Callable[..., Any]:
    """`step`, checked, and wrapped if it is a lambda or a local function."""
    if isinstance(step, type) and issubclass(step, Transform):
        raise TypeError(f"expected {name} to be an instance: write {step.__name__}(...)")
    if not callable(step):
        raise TypeError(f"expected {name} to be callable, got {describe(step)}")
    return wrap_function(step)


def takes_rng(step: Callable[..., Any]) -> bool:
    return isinstance(step, Transform) and "rng" in inspect.signature(step).parameters
