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
        if not isinstance(self.transforms, tuple):
            raise TypeError(f"expected a list of transforms, got {describe(self.transforms)}")
        for index, step in enumerate(self.transforms):
            check_step(f"step {index}", step)

    @cached_property
    def _callers(self) -> list[Caller]:
        return [*map(Caller, self.transforms)]

    def _step_name(self, index: int) -> str:
        step = self.transforms[index]
        return f"step {index} ({getattr(step, '__name__', type(step).__name__)})"
