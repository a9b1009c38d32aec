"""The base of the one-argument transforms."""

from typing import Any, ClassVar

from .._transforms.randomness import Rng
from .._transforms.transform import Transform
from .._transforms.values import describe


class Step(Transform):
    """Runs one expression, as a lambda would. The input is inspected only to explain an error."""

    _expected_input: ClassVar[str] = "a tensor"

    def __call__(self, x: Any, *, rng: Rng | None = None) -> Any:
        try:
            return self._apply(x)
        except (AttributeError, TypeError) as error:
            raise TypeError(
                f"{self}: expected {self._expected_input}, got {describe(x)}"
            ) from error
        except (IndexError, RuntimeError, ValueError) as error:
            raise ValueError(f"{self}: cannot take {describe(x)}: {error}") from error

    def _apply(self, x: Any) -> Any:
        raise NotImplementedError
