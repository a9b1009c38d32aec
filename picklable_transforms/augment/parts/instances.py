"""The objects of a sample: the parts and the fields that have one entry for each."""

import re
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np

from ..._transforms.imaging.geometry.move import Move
from ..._transforms.values import Array, describe, is_tensor
from .boxes import Boxes, areas, as_coordinates, centres, overlaps, ratio
from .kinds import as_numbers, has_axes, is_tv_tensor, like
from .masks import InstanceMasks
from .part import Part
from .places import Path, value_at

_Kind = TypeVar("_Kind", bound=Part)

_SHAPES = ("boxes", "masks", "keypoints")
_FIELDS = ("area", "labels", "iscrowd")


class Instances:
    """They live in `target`, the mapping that holds the first boxes, masks or keypoints."""

    def __init__(self, parts: dict[Path, Part], values: object, per_object: Sequence[str]) -> None:
        shapes = [path for kind in _SHAPES for path, part in parts.items() if part.kind == kind]
        # Beside "boxes", a declared key such as "proposals" does not describe the objects.
        shapes.sort(key=lambda path: (_SHAPES.index(parts[path].kind), path[-1] not in _SHAPES))
        if shapes and parts[shapes[0]].kind != "boxes" and shapes[0][-1] not in _SHAPES:
            shapes = []  # Declared landmarks alone say nothing about how many objects there are.
        self._home = shapes[0][:-1] if shapes else None
        holder = None if self._home is None else value_at(values, self._home)
        self.target: Mapping[Any, Any] = holder if isinstance(holder, Mapping) else {}
        self.first = parts[shapes[0]] if shapes else None
        self._count = count = (self.first and self.first.count()) or 0
        stacks = [path for path, part in parts.items() if part.kind == "semantic_mask"]
        listed = [*shapes, *(path for path in stacks if shapes and path[-1] != "semantic_mask")]
        self._parts = [parts[path] for path in listed if parts[path].count() == count]
        self.boxes = self.first if isinstance(self.first, Boxes) else None
        self.masks = self._first_of(InstanceMasks)
        moved = [path[-1] for path in parts if path[:-1] == self._home]
        keys = [key for key in (*_FIELDS, *per_object) if key not in moved]
        self.fields = {key: self.target[key] for key in keys if self.target.get(key) is not None}
        if self.first and not is_tv_tensor(self.first.given):
            self.check_lengths([*keys, *per_object, *{*_SHAPES}.intersection(moved)])
        if (
            count
            and self.target
            and (missing := [key for key in per_object if key not in self.target])
        ):
            warnings.warn(f"per_object names {missing}, which the target lacks", stacklevel=1)
        # v2 leaves "area" as it is. So do we, in the structures that only v2's users write.
        self._scales_area = "area" in self.fields and self._home == (1,)
        self._kept = np.arange(count)  # The indices of the given objects that remain.
        self._growth = np.ones(count)  # How much the moves have enlarged each, leaving cuts aside.
        # As of the last plain callable: the share of each box that was left, and who had vanished.
        self._earlier_shares, self._were_gone = self._growth.copy(), np.zeros(count, bool)

    def _first_of(self, kind: type[_Kind]) -> _Kind | None:
        return next((part for part in self._parts if isinstance(part, kind)), None)

    def __len__(self) -> int:
        return len(self._kept)

    def check_lengths(self, keys: Sequence[str]) -> None:
        listed = {key: value for key, value in self.target.items() if key in keys}
        listed = {key: value for key, value in listed.items() if value is not None}
        for key, value in listed.items():
            if not has_axes(value):
                raise TypeError(
                    f"expected {key} to have an entry per object, got {describe(value)}"
                )
        if any(len(value) != self._count for value in listed.values()):
            found = ", ".join(f"{len(value)} in {key}" for key, value in listed.items())
            raise ValueError(
                f"expected fields of the same length, one entry for each of {self._count} "
                f"objects, got {found}"
            )

    def visibility(self) -> Array:
        """The share of each box that no step has cut off."""
        assert self.boxes
        return self._earlier_shares * self.boxes.shares_left()

    def are_gone(self) -> Array:
        """Which objects have lost the whole of their mask."""
        return self._were_gone | self.masks.have_vanished() if self.masks else self._were_gone

    def inherit(self, earlier: "Instances") -> None:
        """Carry over what is known of the objects that a plain callable was given.

        The callable may have dropped, sorted or moved boxes. So they are matched by their
        coordinates, and failing that, by their index if their number is the same.
        """
        if self.boxes is None or earlier.boxes is None:
            return
        shares, are_gone = earlier.visibility(), earlier.are_gone()
        by_box = defaultdict(list)  # A crop can make boxes equal. They are matched in order.
        for index, box in enumerate(earlier.boxes.corners.astype("f4")):
            by_box[bytes(box)].append(index)
        for index, box in enumerate(self.boxes.corners.astype("f4")):
            equals = by_box[bytes(box)]
            if equals or len(self) == len(earlier):
                match = equals.pop(0) if equals else index
                self._earlier_shares[index], self._were_gone[index] = shares[match], are_gone[match]

    def before_move(self, move: Move) -> None:
        if self._scales_area:
            middle = np.array(move.before[::-1]) / 2
            self._growth *= move.growth(centres(self.boxes.corners) if self.boxes else middle)

    @contextmanager
    def moved_elsewhere(self, names: Iterable[str]) -> Iterator[None]:
        """Within the block, borrowed steps of these names move the parts."""
        self.tighten()
        before = areas(self.boxes.corners) if self.boxes else None
        yield
        if self.boxes and before is not None:
            self._growth *= ratio(areas(self.boxes.corners), before, 1)
            self.boxes.has_turned = any(map(may_turn, names))

    def tighten(self) -> None:
        """Shrink each box that has turned to its mask."""
        if self.boxes and self.masks and self.boxes.has_turned:
            boxes = self.boxes.corners
            tight = overlaps(boxes, self.masks.bounds())
            self.boxes.adopt(np.where(areas(tight)[:, None] > 0, tight, boxes), self.boxes.size)
            self.boxes.has_turned = False

    def keep(self, is_kept: Array) -> None:
        if all(is_kept.tolist()):
            return
        for part in self._parts:
            part.keep(is_kept)
        self._kept, self._growth = self._kept[is_kept], self._growth[is_kept]
        self._earlier_shares = self._earlier_shares[is_kept]
        self._were_gone = self._were_gone[is_kept]

    def write(self, as_tensor: bool) -> dict[Path, object]:
        written = {}
        for key, given in self.fields.items():
            if not has_axes(given) or len(given) != self._count:
                continue
            if key == "area" and self._scales_area:
                value = like(given, as_coordinates(self._areas(), given, as_tensor), as_tensor)
            elif len(self) == self._count and is_tensor(given) and not as_tensor:
                continue
            else:
                value = _select(given, self._kept)
                value = _as_tensor(value, is_class=key in _FIELDS) if as_tensor else value
            written[(*(self._home or ()), key)] = value
        return written

    def _areas(self) -> Array:
        """The given areas, scaled as much as each object's mask was, or without one, its box."""
        growth = self._growth * self.boxes.shares_left() if self.boxes else self._growth
        if self.masks:
            growth = ratio(*self.masks.pixel_counts(), growth)
        given = as_numbers("area", self.fields["area"])[self._kept]
        return (given.T * growth).T  # The transposes allow for areas of shape N x 1.


def may_turn(step_name: str) -> bool:
    return bool(re.search("Rotat(?!e90)|Affine|Perspective|Elastic|Distortion|Spline", step_name))


def _select(values: Any, kept: Array) -> object:
    if isinstance(values, list | tuple):
        return type(values)(values[index] for index in kept)
    return values[kept] if is_tensor(values) else np.asarray(values)[kept]


def _as_tensor(values: object, is_class: bool) -> object:
    """`values` as a tensor, or unchanged if they are not a regular array of numbers, like names."""
    try:
        array = as_numbers("a field", values)
    except TypeError:
        return values
    if is_class and array.ndim == 1 and (array.dtype.kind != "f" or not (array % 1).any()):
        array = array.astype(np.int64)  # YOLO's labels and an empty list both arrive as floats.
    return like(values, array, as_tensor=True)
