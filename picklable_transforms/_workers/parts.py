"""What every pickler here takes an object apart into."""

from collections.abc import Callable
from typing import Any

Parts = tuple[Any, ...]  # In the form that `__reduce__` returns.


class Call:
    """Pickles as a call, so that it loads as the result."""

    def __init__(self, function: Callable[..., object], *args: object) -> None:
        self._function, self.args = function, args

    def __reduce__(self) -> Parts:
        return self._function, self.args
