"""Keypoints as N x K x 2, or as N x K x 3 with a visibility."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._transforms.imaging.geometry.move import TINY, Move, move_points
from ..._transforms.imaging.pixels import Size
from ..._transforms.values import Array
from .boxes import as_coordinates
from .kinds import as_array, as_numbers, is_tv_tensor, like
from .part import Part


class Keypoints(Part):
    kind = "keypoints"

    def __init__(self, given: Any, size: Size) -> None:
        self.given, self.size, self.points = given, size, _read(given)

    def move(self, move: Move, fill: Any = None) -> None:
        self.adopt(move_points(move.matrix, self.export()), move.after)

    def count(self) -> int:
        return len(self.points)

    def keep(self, is_kept: Array) -> None:
        self.points = self.points[is_kept]

    def write(self, as_tensor: bool) -> object:
        points = as_coordinates(self.points, self.given, as_tensor)
        _, count, numbers = points.shape
        was_flat = as_numbers("keypoints", self.given).ndim == 2
        if was_flat and (count == 1 or not as_tensor):  # Keypoint R-CNN does not take COCO's rows.
            points = points.reshape(len(points), count * numbers)
        return like(self.given, points, as_tensor, canvas_size=self.size)

    def export(self) -> Array:
        return self.points[..., :2]

    def adopt(self, exported: Array, size: Size) -> None:
        self.points[..., :2], self.size = exported, size
        is_inside = (exported > -TINY) & (exported < np.add(size[::-1], TINY))
        self.points[~is_inside.all(axis=2), 2:] = 0

    def to_v2(self) -> Any:
        if is_tv_tensor(self.given):
            return self.write(as_tensor=False)
        return as_tv_keypoints(self.export().copy(), self.size)

    def from_v2(self, value: Any) -> None:
        self.adopt(as_array(value).reshape(self.export().shape), tuple(value.canvas_size))
        if is_tv_tensor(self.given):
            self.given = value


def as_tv_keypoints(points: Any, size: Size) -> Any:
    from torchvision import tv_tensors

    if not hasattr(tv_tensors, "KeyPoints"):
        raise TypeError("torchvision can move keypoints only from version 0.23 on; upgrade it")
    return tv_tensors.KeyPoints(points, canvas_size=size)


def _read(given: object) -> Array:
    points = as_numbers("keypoints", given).astype(np.float64)
    if points.shape in ((0,), (0, 0)):
        return points.reshape(0, 0, 3)
    if points.ndim == 2 and points.shape[1] in (2, 3):
        return points[:, None]
    if points.ndim == 2 and not points.shape[1] % 3 and np.isin(points[:, 2::3], (0, 1, 2)).all():
        return points.reshape(len(points), points.shape[1] // 3, 3)  # COCO's flat rows.
    if points.ndim != 3 or points.shape[2] not in (2, 3):
        raise ValueError(
            f"expected keypoints of shape (N, K, 2), or (N, K, 3) with a visibility, "
            f"got {points.shape}"
        )
    return points


def swapped_order(pairs: Sequence[Sequence[int]], count: int) -> list[int]:
    order = list(range(count))
    for first, second in pairs:
        if max(first, second) >= count:
            raise ValueError(
                f"expected keypoint_pairs below {count}, the number of keypoints of an object, "
                f"got {(first, second)}"
            )
        order[first], order[second] = second, first
    return order


def points_per_object(part: Part) -> int:
    """0 unless `part` has keypoints."""
    if part.kind != "keypoints" or not part.count():
        return 0
    points = part.points if isinstance(part, Keypoints) else part.to_v2()
    return int(points.shape[1]) if points.ndim == 3 else 1


def reorder(part: Part, order: list[int]) -> None:
    if isinstance(part, Keypoints):
        part.points = part.points[:, order]
    else:
        from torchvision import tv_tensors

        part.from_v2(tv_tensors.wrap(part.to_v2()[:, order], like=part.to_v2()))
