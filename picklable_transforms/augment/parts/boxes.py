"""Boxes: their formats, and how they move as N x 4 corners in pixels, x1, y1, x2, y2."""

from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from ..._transforms.imaging.geometry.move import TINY, Move, move_points
from ..._transforms.imaging.pixels import Size
from ..._transforms.values import Array, Unset
from .kinds import as_array, as_numbers, is_tv_tensor, like
from .part import Part
from .settings import Settings

BoxFormat: TypeAlias = Literal["xyxy", "xywh", "cxcywh", "yolo"]
BOX_FORMATS = get_args(BoxFormat)

_CORNERS = np.array([[0, 1], [2, 1], [0, 3], [2, 3]])
_LARGEST_FRACTION = 2  # A box may stick out of the image, but not by a whole image.


class Boxes(Part):
    kind = "boxes"

    def __init__(self, given: Any, size: Size, settings: Settings) -> None:
        self.given, self.size, self.output_format = given, size, settings.output_format
        self.corners = _read(given, _own_format(given) or settings.box_format, size)
        self.has_turned = False  # If so, a box is larger than its object.
        # The boxes before they first turned, and the matrix since then.
        self._upright: tuple[Array, Array] | None = None
        self._clipped: Array | None = None  # `corners`, while they are known to lie inside.
        self._cuts: list[tuple[Array, Array]] = []  # The boxes before and after each.

    def move(self, move: Move, fill: Any = None) -> None:
        if move.is_identity:
            return
        self.size, boxes = move.after, self.corners
        self.corners = _around_moved(move, boxes)
        if not move.is_affine:
            self._upright = None
        elif self._upright:
            first, matrix = self._upright = self._upright[0], move.matrix @ self._upright[1]
            if not move.keeps_axes:  # A box around a turned box would grow with every turn.
                self.corners = overlaps(self.corners, _around_corners(matrix, first))
        elif not move.keeps_axes:
            self._upright = boxes, move.matrix
        self.has_turned |= not (move.keeps_axes or move.swaps_axes)
        is_clamped = getattr(self.given, "clamping_mode", "soft") is not None
        if move.keeps_everything and move.is_exact and boxes is self._clipped:
            self._clipped = self.corners
        elif is_clamped and not move.keeps_everything:
            self.clip()

    def clip(self) -> None:
        if self.corners is not self._clipped:
            self.cut_to(np.minimum(np.maximum(self.corners, 0), _size_per_coordinate(self.size)))
            self._clipped = self.corners

    def cut_to(self, corners: Array) -> None:
        self._cuts.append((self.corners, corners))
        self.corners = corners

    def shares_left(self) -> Array:
        """The share of each box that no step has cut off."""
        shares = np.ones(len(self.corners))
        for before, after in self._cuts:
            shares *= ratio(areas(after), areas(before), 1)
        return shares

    def are_inside(self) -> Array:
        limits = np.add(_size_per_coordinate(self.size), TINY)
        return np.all((self.corners > -TINY) & (self.corners < limits), axis=1)

    def count(self) -> int:
        return len(self.corners)

    def keep(self, is_kept: Array) -> None:
        self.corners = self.corners[is_kept]
        self._cuts = [(before[is_kept], after[is_kept]) for before, after in self._cuts]
        if self._upright:
            self._upright = self._upright[0][is_kept], self._upright[1]

    def write(self, as_tensor: bool, box_format: str | None = None) -> object:
        original, boxes, own_format = self.given, self.corners.copy(), _own_format(self.given)
        keeps_format = own_format and isinstance(self.output_format, Unset)
        box_format = own_format if keeps_format else box_format or self.output_format
        if box_format != "xyxy":
            boxes[:, 2:] -= boxes[:, :2]
        if box_format in ("cxcywh", "yolo"):
            boxes[:, :2] += boxes[:, 2:] / 2
        if box_format == "yolo":
            boxes /= _size_per_coordinate(self.size)
            if own_format:  # BoundingBoxes has no format for fractions.
                original = original.data
        boxes = as_coordinates(boxes, original, as_tensor)
        return like(
            original, boxes, as_tensor, format=str(box_format).upper(), canvas_size=self.size
        )

    def export(self) -> Array:
        return self.corners

    def adopt(self, exported: Array, size: Size) -> None:
        self.corners, self.size, self._upright = exported.astype(np.float64), size, None

    def to_v2(self) -> Any:
        from torchvision import tv_tensors

        if is_tv_tensor(self.given):
            return self.write(as_tensor=False, box_format=_own_format(self.given))
        return tv_tensors.BoundingBoxes(self.corners.copy(), format="XYXY", canvas_size=self.size)

    def from_v2(self, value: Any) -> None:
        box_format, size = value.format.value.lower(), value.canvas_size
        self.adopt(_as_corners(as_array(value).astype(np.float64), box_format, size), tuple(size))
        if is_tv_tensor(self.given):
            self.given = value
        elif box_format != "xyxy":  # ConvertBoundingBoxFormat has asked for it.
            self.output_format = box_format


def are_regular(boxes: Any) -> bool:
    """Whether BoundingBoxes are upright, and none is inverted. v2 takes the others too."""
    box_format, numbers = _own_format(boxes), as_array(boxes)
    if box_format not in BOX_FORMATS or numbers.ndim != 2:
        return False
    least = numbers[:, :2] if box_format == "xyxy" else 0
    return bool((numbers[:, 2:] >= least).all() and np.isfinite(numbers).all())


def _own_format(boxes: Any) -> str | None:
    return boxes.format.value.lower() if is_tv_tensor(boxes, "BoundingBoxes") else None


def _read(given: object, box_format: str, size: Size) -> Array:
    boxes = as_numbers("boxes", given).astype(np.float64)
    if boxes.shape[:1] == (0,):
        boxes = boxes.reshape(0, 4)
    if boxes.ndim != 2 or boxes.shape[1] != 4:
        raise ValueError(f"expected boxes of shape (N, 4), got {boxes.shape}")
    _refuse_rows(boxes, ~np.isfinite(boxes), "finite boxes")
    if box_format == "xyxy":
        hint = '; if they are x, y, width, height, as in COCO, use Compose(box_format="xywh")'
        _refuse_rows(boxes, boxes[:, 2:] < boxes[:, :2], "boxes with x1 <= x2 and y1 <= y2", hint)
        return boxes
    expected = f"no negative width or height with box_format={box_format!r}"
    _refuse_rows(boxes, boxes[:, 2:] < 0, expected)
    if box_format == "yolo":
        hint = '; for pixels, use box_format="cxcywh", "xywh" or "xyxy"'
        _refuse_rows(
            boxes, boxes > _LARGEST_FRACTION, '"yolo" boxes in fractions of the image', hint
        )
    return _as_corners(boxes, box_format, size)


def _as_corners(boxes: Array, box_format: str, size: Size) -> Array:
    """Converts in place."""
    if box_format == "yolo":
        boxes *= _size_per_coordinate(size)
    if box_format in ("cxcywh", "yolo"):
        boxes[:, :2] -= boxes[:, 2:] / 2
    if box_format != "xyxy":
        boxes[:, 2:] += boxes[:, :2]
    return boxes


def as_coordinates(values: Array, original: object, as_tensor: bool) -> Array:
    """float32, unless they skip ToTensor and came as float64, or as a tv_tensor of any dtype."""
    if as_tensor or not hasattr(original, "dtype"):
        return values.astype(np.float32)
    dtype = as_array(original).dtype
    if is_tv_tensor(original) and dtype.kind != "f":
        return (values + np.copysign(TINY, values)).astype(dtype)  # v2 cuts the fraction off.
    return values.astype(np.float64 if dtype == np.float64 else np.float32)


def _around_moved(move: Move, boxes: Array) -> Array:
    if move.keeps_axes:
        (a, _, x), (_, d, y), _ = move.rows
        left, right = (2, 0) if a < 0 else (0, 2)
        top, bottom = (3, 1) if d < 0 else (1, 3)
        return boxes.take((left, top, right, bottom), axis=1) * (a, d, a, d) + (x, y, x, y)
    # Collapse a box without area to a point. A line would gain area again when it is rotated.
    boxes = np.where(areas(boxes)[:, None], boxes, boxes[:, [0, 1, 0, 1]])
    return _around_corners(move.matrix, boxes)


def _around_corners(matrix: Array, boxes: Array) -> Array:
    corners = move_points(matrix, boxes[:, _CORNERS])
    return np.concatenate([corners.min(axis=1), corners.max(axis=1)], axis=1)


def overlaps(boxes: Array, others: Array) -> Array:
    """The part of each box that lies in its other. It is empty where they do not meet."""
    return np.minimum(np.maximum(others, boxes[:, [0, 1, 0, 1]]), boxes[:, [2, 3, 2, 3]])


def ratio(after: Array, before: Array, otherwise: Array | float) -> Array:
    return np.divide(after, before, out=np.full(len(after), otherwise, float), where=before > 0)


def areas(boxes: Array) -> Array:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def centres(boxes: Array) -> Array:
    return (boxes[:, :2] + boxes[:, 2:]) / 2


def _size_per_coordinate(size: Size) -> tuple[int, ...]:
    return tuple(size[::-1]) * 2


def _refuse_rows(boxes: Array, is_wrong: Array, expected: str, hint: str = "") -> None:
    if np.count_nonzero(is_wrong):
        row = is_wrong.any(axis=1).argmax()
        raise ValueError(f"expected {expected}, got {boxes[row].tolist()} as box {row}{hint}")
