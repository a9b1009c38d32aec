"""Steps that change the shape of a tensor."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from .._transforms.calling import Caller, check_step
from .._transforms.checks import blame, check_integer, check_integers
from .._transforms.randomness import Rng, random_source
from .._transforms.transform import Transform
from .._transforms.values import Array, describe
from .step import Step

if TYPE_CHECKING:
    from torch import Tensor


class _Sized(Step):
    sizes: Sequence[int]

    def validate(self) -> None:
        check_integers("sizes", self.sizes, -1)


class View(_Sized):
    """`x.view(*sizes)`. Unlike `torch.flatten`, it never copies.

    Args:
        sizes: The new shape. One length may be -1, for what is left.
    """

    def _apply(self, x: "Tensor") -> "Tensor":
        return x.view(*self.sizes)


class Repeat(_Sized):
    """`x.repeat(*sizes)`, which copies.

    Args:
        sizes: How many times along each axis, such as (3, 1, 1).
    """

    def _apply(self, x: "Tensor") -> "Tensor":
        return x.repeat(*self.sizes)


class Expand(_Sized):
    """`x.expand(*sizes)`, which shares memory.

    Args:
        sizes: The new shape, with -1 for an axis that stays, such as (3, -1, -1).
    """

    def _apply(self, x: "Tensor") -> "Tensor":
        return x.expand(*self.sizes)


class RepeatIfGray(Step):
    """Repeat a 1 x H x W tensor to three channels, and pass any other as it is."""

    def _apply(self, x: "Tensor") -> "Tensor":
        return x.repeat(3, 1, 1) if x.shape[0] == 1 else x


class Unsqueeze(Step):
    """`x.unsqueeze(dim)`.

    Args:
        dim: Where the new axis goes. A negative number counts from the end.
    """

    dim: int = 0

    def validate(self) -> None:
        check_integer("dim", self.dim)

    def _apply(self, x: "Tensor") -> "Tensor":
        return x.unsqueeze(self.dim)


class Slice(Step):
    """`x[start:stop]` along one axis of a tensor or an array.

    Args:
        start: The first index, or None for the beginning.
        stop: The index after the last, or None for the end.
        dim: The axis. Like the indices, it counts from the end if negative.
    """

    _expected_input = "a tensor or an array"
    start: int | None = None
    stop: int | None = None
    dim: int = 0

    def validate(self) -> None:
        check_integer("dim", self.dim)
        for name in ("start", "stop"):
            if getattr(self, name) is not None:
                check_integer(name, getattr(self, name))
        part, whole = slice(self.start, self.stop), (slice(None),)
        if self.dim < 0:
            vars(self)["_index"] = (..., part, *whole * (-self.dim - 1))
        else:
            vars(self)["_index"] = (*whole * self.dim, part) if self.dim else part

    def _apply(self, x: "Tensor | Array") -> "Tensor | Array":
        return x[vars(self)["_index"]]


class StackCrops(Transform):
    """`torch.stack([transform(crop) for crop in crops])`, to follow FiveCrop or TenCrop.

    Args:
        transform: What turns one crop into a tensor. It may be a lambda.
    """

    transform: Callable[..., Any]

    def validate(self) -> None:
        check_step("transform", self.transform)

    def __call__(self, crops: Any, *, rng: Rng | None = None) -> Any:
        try:
            call, source = self._caller, random_source(rng)
            return self._stack([call(crop, rng=source) for crop in crops])
        except Exception as error:
            blame(error, f"StackCrops on {describe(crops)}")
            raise

    @cached_property
    def _caller(self) -> Caller:
        return Caller(self.transform)

    @cached_property
    def _stack(self) -> Callable[[list["Tensor"]], "Tensor"]:
        import torch

        return torch.stack
