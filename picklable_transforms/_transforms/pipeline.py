"""What the Compose of each catalogue has in common."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from .calling import Caller, check_step
from .transform import Transform
from .values import describe


class Pipeline(Transform):
    transforms: Sequence[Callable[..., Any]]

    def validate(self) -> None:
        check_steps(self.transforms)

    @cached_property
    def _callers(self) -> list[Caller]:
        return [*map(Caller, self.transforms)]

    def _step_name(self, index: int) -> str:
        return step_name(index, self.transforms[index])


def check_steps(steps: object) -> None:
    if not isinstance(steps, tuple):
        raise TypeError(f"expected a list of transforms, got {describe(steps)}")
    for index, step in enumerate(steps):
        check_step(f"step {index}", step)


def step_name(index: int, step: object) -> str:
    return f"step {index} ({getattr(step, '__name__', type(step).__name__)})"
