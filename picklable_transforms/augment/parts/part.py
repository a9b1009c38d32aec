"""What every part of a sample can do, and the part that is left to torchvision's kernels."""

from typing import Any

from ..._transforms.imaging.geometry.move import Move
from ..._transforms.imaging.geometry.tensors import warp_tensor
from ..._transforms.imaging.pixels import Size
from ..._transforms.values import Array, Unset, describe
from .kinds import is_tv_tensor, size_of


class Part:
    """One image, mask, set of boxes or set of keypoints. `given` is the value that it came as."""

    kind: str
    given: Any
    size: Size

    def move(self, move: Move, fill: Any) -> None:
        raise NotImplementedError

    def write(self, as_tensor: bool) -> object:
        """The part as it is now, in the form that it came in, or as a tensor."""
        raise NotImplementedError

    def export(self) -> Array:
        """Its numbers in one fixed layout, for code that moves them by other means."""
        raise NotImplementedError

    def adopt(self, exported: Array, size: Size) -> None:
        """Go on from such numbers, which now belong to a canvas of `size`."""
        raise NotImplementedError

    def to_v2(self) -> Any:
        """The part as torchvision's kernels take it."""
        raise NotImplementedError

    def from_v2(self, value: Any) -> None:
        raise NotImplementedError

    def type_now(self) -> type:
        """The class that `write` would give, by which v2 chooses among fills."""
        return type(self.given)

    def count(self) -> int | None:
        """How many objects it has an entry for, if it has one for each."""
        return None

    def keep(self, is_kept: Array) -> None:
        raise NotImplementedError


class KernelPart(Part):
    """An annotation that only torchvision can move: rotated boxes, say, or a mask on a GPU."""

    def __init__(self, kind: str, given: Any, value: Any, mask_fill: float) -> None:
        """`value` is `given` as a tv_tensor."""
        self.kind, self.given, self._value = kind, given, value
        has_own_fill = kind == "semantic_mask" and not isinstance(mask_fill, Unset)
        self._fill = mask_fill if has_own_fill else 0
        # v2's fill for masks and its convention for keypoints are only for its own classes.
        self.keeps_our_rules = has_own_fill or (kind != "boxes" and not is_tv_tensor(given))

    @property
    def size(self) -> Any:  # type: ignore[override]
        return None if self.kind == "other" else size_of(self._value)

    def move(self, move: Move, fill: Any) -> None:
        from torchvision import tv_tensors

        value = self._value
        if self.kind in ("masks", "semantic_mask"):
            moved = warp_tensor(value, Move(move.matrix, move.before, move.after, (self._fill,)))
        elif self.kind == "keypoints" and value.is_floating_point():
            matrix = value.new_tensor(move.matrix)
            moved = value @ matrix[:, :2].T + matrix[:, 2]
            moved = moved[..., :2] / moved[..., 2:]
        else:
            raise self._not_served()
        self._value = tv_tensors.wrap(moved, like=value, canvas_size=move.after)

    def export(self) -> Array:
        raise self._not_served()

    def _not_served(self) -> TypeError:
        return TypeError(
            f"only torchvision's steps can move the {type(self.given).__name__} that is a "
            f"{describe(self.given)}: expected upright boxes with a width and a height of at "
            "least 0, and tensors on the CPU that have no gradient"
        )

    def write(self, as_tensor: bool) -> object:
        if is_tv_tensor(self.given) or not is_tv_tensor(self._value):
            return self._value
        return self._value.as_subclass(type(self.given))

    def to_v2(self) -> Any:
        return self._value

    def from_v2(self, value: Any) -> None:
        self._value = value

    def count(self) -> int | None:
        if self.kind == "semantic_mask" and (self._value.ndim < 3 or not is_tv_tensor(self.given)):
            return None
        return None if self.kind == "other" else len(self._value)

    def keep(self, is_kept: Array) -> None:
        from torchvision import tv_tensors

        self._value = tv_tensors.wrap(self._value[is_kept.tolist()], like=self._value)
