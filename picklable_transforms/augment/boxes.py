"""Box formats, and boxes as N x 4 corners in pixels: x1, y1, x2, y2."""

from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from .._transforms.imaging.geometry.move import Move, move_points
from .._transforms.imaging.pixels import Size
from .._transforms.values import Array
from .kinds import as_array, as_numbers, is_tv_tensor, like

BoxFormat: TypeAlias = Literal["xyxy", "xywh", "cxcywh", "yolo"]
BOX_FORMATS = get_args(BoxFormat)

_CORNERS = np.array([[0, 1], [2, 1], [0, 3], [2, 3]])
_LARGEST_FRACTION = 2  # A box may stick out of the image, but not by a whole image.


def read_boxes(given: object, box_format: str, size: Size) -> Array:
    if is_tv_tensor(given, "BoundingBoxes"):
        box_format = _tv_tensor_format(given, size)
    boxes = as_numbers("boxes", given).astype(np.float64)
    if boxes.shape[:1] == (0,):
        boxes = boxes.reshape(0, 4)
    if boxes.ndim != 2 or boxes.shape[1] != 4:
        raise ValueError(f"expected boxes of shape (N, 4), got {boxes.shape}")
    _refuse_rows(boxes, ~np.isfinite(boxes), "finite boxes")
    starts, sizes = boxes[:, :2], boxes[:, 2:]
    if box_format == "xyxy":
        hint = '; if they are x, y, width, height, as in COCO, use Compose(box_format="xywh")'
        _refuse_rows(boxes, boxes[:, 2:] < starts, "boxes with x1 <= x2 and y1 <= y2", hint)
        return boxes
    _refuse_rows(boxes, sizes < 0, f"no negative width or height with box_format={box_format!r}")
    if box_format == "yolo":
        hint = '; for pixels, use box_format="cxcywh", "xywh" or "xyxy"'
        _refuse_rows(
            boxes, boxes > _LARGEST_FRACTION, '"yolo" boxes in fractions of the image', hint
        )
        boxes *= _size_per_coordinate(size)
    if box_format != "xywh":
        starts -= sizes / 2
    sizes += starts
    return boxes


def write_boxes(
    original: Any, boxes: Array, box_format: str, size: Size, as_tensor: bool
) -> object:
    boxes = boxes.copy()
    if box_format != "xyxy":
        boxes[:, 2:] -= boxes[:, :2]
    if box_format in ("cxcywh", "yolo"):
        boxes[:, :2] += boxes[:, 2:] / 2
    if box_format == "yolo":
        boxes /= _size_per_coordinate(size)
        # BoundingBoxes has no format for fractions, so the result is a plain tensor.
        if is_tv_tensor(original, "BoundingBoxes"):
            original = original.data
    boxes = boxes.astype(float_dtype(original, as_tensor))
    return like(original, boxes, as_tensor, format=box_format.upper(), canvas_size=size)


def float_dtype(original: object, as_tensor: bool) -> type[np.float32 | np.float64]:
    """The dtype of returned coordinates: float32, or float64 if they came so and skip ToTensor."""
    if as_tensor or not hasattr(original, "dtype"):
        return np.float32
    return np.float64 if as_array(original).dtype == np.float64 else np.float32


def move_boxes(move: Move, boxes: Array) -> Array:
    """The boxes around the moved corners."""
    if move.keeps_axes:
        (a, _, x), (_, d, y), _ = move.rows
        left, top = 2 * (a < 0), 1 + 2 * (d < 0)
        return boxes.take((left, top, 2 - left, 4 - top), axis=1) * (a, d, a, d) + (x, y, x, y)
    # Collapse a box without area to a point. A line would gain area again when it is rotated.
    boxes = np.where(areas(boxes)[:, None], boxes, boxes[:, [0, 1, 0, 1]])
    corners = move_points(move.matrix, boxes[:, _CORNERS])
    return np.concatenate([corners.min(axis=1), corners.max(axis=1)], axis=1)


def clip_boxes(boxes: Array, size: Size) -> Array:
    return np.minimum(np.maximum(boxes, 0), _size_per_coordinate(size))


def areas(boxes: Array) -> Array:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def centres(boxes: Array) -> Array:
    return (boxes[:, :2] + boxes[:, 2:]) / 2


def _size_per_coordinate(size: Size) -> tuple[int, ...]:
    return size[::-1] * 2


def _tv_tensor_format(boxes: Any, size: Size) -> str:
    box_format = boxes.format.value.lower()
    if box_format not in BOX_FORMATS:
        raise ValueError(f"rotated boxes are not supported, got the format {boxes.format.value}")
    if tuple(boxes.canvas_size) != size:
        raise ValueError(
            f"expected boxes for an image of {size}, got the canvas_size {tuple(boxes.canvas_size)}"
        )
    return box_format


def _refuse_rows(boxes: Array, is_wrong: Array, expected: str, hint: str = "") -> None:
    if np.count_nonzero(is_wrong):
        row = is_wrong.any(axis=1).argmax()
        raise ValueError(f"expected {expected}, got {boxes[row].tolist()} as box {row}{hint}")
