"""Keypoints as N x K x 2, or as N x K x 3 with a visibility."""

from collections.abc import Sequence

import numpy as np

from .._transforms.imaging.geometry.move import TINY, Move, move_points
from .._transforms.imaging.pixels import Size
from .._transforms.values import Array
from .boxes import float_dtype
from .kinds import as_numbers, like


def read_keypoints(given: object) -> Array:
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


def write_keypoints(original: object, points: Array, size: Size, as_tensor: bool) -> object:
    points = points.astype(float_dtype(original, as_tensor))
    _, count, numbers = points.shape
    was_flat = as_numbers("keypoints", original).ndim == 2
    if was_flat and (count == 1 or not as_tensor):  # Keypoint R-CNN does not take COCO's rows.
        points = points.reshape(len(points), count * numbers)
    return like(original, points, as_tensor, canvas_size=size)


def move_keypoints(move: Move, points: Array) -> None:
    moved = points[..., :2] = move_points(move.matrix, points[..., :2])
    is_inside = (moved > -TINY) & (moved < np.add(move.after[::-1], TINY))
    points[~is_inside.all(axis=2), 2:] = 0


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
