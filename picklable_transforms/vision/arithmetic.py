"""Steps that change values. Near-equivalents round differently, so each has its own class."""

from functools import cached_property
from operator import methodcaller
from typing import Any

from numpy import ndarray

from ..core.checks import check_choice, check_number
from .step import Step

_TENSOR_METHODS = {
    "bool": "bool",
    "uint8": "byte",
    "int8": "char",
    "int16": "short",
    "int32": "int",
    "int64": "long",
    "float16": "half",
    "float32": "float",
    "float64": "double",
}


class _Arithmetic(Step):
    _takes = "a tensor or an array"

    def validate(self) -> None:
        for name, value in vars(self).items():
            check_number(name, value)


class Multiply(_Arithmetic):
    """`x * factor`."""

    factor: float

    def _apply(self, x: Any) -> Any:
        return x * self.factor


class Divide(_Arithmetic):
    """`x / divisor`."""

    divisor: float

    def validate(self) -> None:
        super().validate()
        if not self.divisor:
            raise ValueError("expected divisor to be non-zero, got 0")

    def _apply(self, x: Any) -> Any:
        return x / self.divisor


class Add(_Arithmetic):
    """`x + offset`, or a subtraction if `offset` is negative."""

    offset: float

    def _apply(self, x: Any) -> Any:
        return x - -self.offset if self.offset < 0 else x + self.offset


class MultiplyAdd(_Arithmetic):
    """`x * factor + offset`, or a subtraction if `offset` is negative."""

    factor: float
    offset: float

    def _apply(self, x: Any) -> Any:
        x = x * self.factor
        # NumPy subtracts 1 from unsigned integers, but refuses to add -1.
        return x - -self.offset if self.offset < 0 else x + self.offset


class Binarize(_Arithmetic):
    """`(x > threshold).float()`."""

    _takes = "a tensor"
    threshold: float

    def _apply(self, x: Any) -> Any:
        return (x > self.threshold).float()


class Cast(Step):
    """Cast a tensor or an array to the `dtype` named, such as "float32", without scaling it."""

    _takes = "a tensor or an array"
    dtype: str

    def validate(self) -> None:
        vars(self)["dtype"] = str(getattr(self.dtype, "__name__", self.dtype)).removeprefix(
            "torch."
        )
        check_choice("dtype", self.dtype, _TENSOR_METHODS)

    def _apply(self, x: Any) -> Any:
        return x.astype(self.dtype) if isinstance(x, ndarray) else self._cast_tensor(x)

    @cached_property
    def _cast_tensor(self) -> methodcaller:
        return methodcaller(_TENSOR_METHODS[self.dtype])
