"""Steps that change values. `x / 255` and `x * (1 / 255)` round apart, so each form has a class."""

from functools import cached_property
from operator import methodcaller
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np

from .._transforms.checks import check_choice, check_number
from .._transforms.values import Array
from .step import Step

if TYPE_CHECKING:
    from torch import Tensor
    from torch import dtype as _TorchDtype
else:
    _TorchDtype = object  # Importing torch would cost every worker a second.

_DtypeName: TypeAlias = Literal[
    "bool", "uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64"
]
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
    _expected_input = "a tensor or an array"

    def validate(self) -> None:
        for name, value in vars(self).items():
            check_number(name, value)


class Multiply(_Arithmetic):
    """`x * factor`.

    Args:
        factor: A finite number.
    """

    factor: float

    def _apply(self, x: "Tensor | Array") -> "Tensor | Array":
        return x * self.factor


class Divide(_Arithmetic):
    """`x / divisor`.

    Args:
        divisor: A finite number other than 0, such as 255.
    """

    divisor: float

    def validate(self) -> None:
        super().validate()
        if not self.divisor:
            raise ValueError("expected divisor to be non-zero, got 0")

    def _apply(self, x: "Tensor | Array") -> "Tensor | Array":
        return x / self.divisor


class Add(_Arithmetic):
    """`x + offset`, or a subtraction if `offset` is negative.

    Args:
        offset: A finite number, in the units of `x`.
    """

    offset: float

    def _apply(self, x: "Tensor | Array") -> "Tensor | Array":
        return x - -self.offset if self.offset < 0 else x + self.offset


class MultiplyAdd(_Arithmetic):
    """`x * factor + offset`, or a subtraction if `offset` is negative.

    Args:
        factor: A finite number.
        offset: A finite number, in the units of the result.
    """

    factor: float
    offset: float

    def _apply(self, x: "Tensor | Array") -> "Tensor | Array":
        x = x * self.factor
        # NumPy subtracts 1 from unsigned integers, but refuses to add -1.
        return x - -self.offset if self.offset < 0 else x + self.offset


class Binarize(_Arithmetic):
    """`(x > threshold).float()`.

    Args:
        threshold: In the units of `x`. A value equal to it gives 0.
    """

    _expected_input = "a tensor"
    threshold: float

    def _apply(self, x: "Tensor") -> "Tensor":
        return (x > self.threshold).float()


class Cast(Step):
    """Cast a tensor or an array, without scaling it.

    Args:
        dtype: "bool", "uint8", "int8" to "int64" or "float16" to "float64", or the same as a dtype
            of torch or NumPy.
    """

    _expected_input = "a tensor or an array"
    dtype: _DtypeName | _TorchDtype | np.dtype[Any] | type[np.generic]

    def validate(self) -> None:
        vars(self)["dtype"] = str(getattr(self.dtype, "__name__", self.dtype)).removeprefix(
            "torch."
        )
        check_choice("dtype", self.dtype, _TENSOR_METHODS)

    def _apply(self, x: "Tensor | Array") -> "Tensor | Array":
        return x.astype(str(self.dtype)) if isinstance(x, np.ndarray) else self._cast_tensor(x)

    @cached_property
    def _cast_tensor(self) -> methodcaller:
        return methodcaller(_TENSOR_METHODS[str(self.dtype)])
