"""One image with its annotations, on its way through the steps."""

from typing import Any

import numpy as np

from .._transforms.calling import private_copy
from .._transforms.imaging.lazy_image import LazyImage
from .._transforms.imaging.pixels import checked_image
from .._transforms.values import NUMERIC_KINDS, Array, describe, is_pil_image, is_tensor


class Sample:
    """The image, boxes and labels of one call.

    Each is checked only when a catalogue step needs it, as plain callables may pass anything along.
    """

    def __init__(self, image: object, boxes: object, labels: object) -> None:
        self._callers_parts = image, boxes, labels
        # The boxes that a plain callable last got, and whether they were fractions.
        self._handed_boxes: tuple[Array, bool] | None = None
        self.load(image, boxes, labels)

    def load(self, image: Any, boxes: Any, labels: Any) -> None:
        self.image, self.boxes, self.labels = image, boxes, labels
        self._is_checked = self._are_corners = False
        self.in_fractions: bool | None = None  # Known once a step has used or converted the boxes.

    def check_annotations(self) -> None:
        if not self._is_checked and self.boxes is not None:
            self.boxes, self.labels = as_annotations(self.boxes, self.labels)
        self._is_checked = True

    def check_corners(self) -> None:
        """Refuse inverted boxes. Only steps that move boxes call this; others take any format."""
        if self.boxes is not None and not self._are_corners:
            check_corners(self.boxes)
            self._are_corners = True

    def check_corners_in_pixels(self) -> None:
        """Refuse inverted boxes, and boxes that are known to be fractions or look like them."""
        self.check_corners()
        if self.boxes is None or not len(self.boxes):
            return
        if self.in_fractions is None and self._handed_boxes:
            boxes, were_fractions = self._handed_boxes
            self.in_fractions = were_fractions if np.array_equal(boxes, self.boxes) else None
        if self.in_fractions is None:
            canvas = self.pixels().canvas
            self.in_fractions = min(canvas.height, canvas.width) > 2 and _are_fractions(self.boxes)
        if self.in_fractions:
            raise ValueError(
                f"expected boxes in pixels, got fractions of the image such as {self.boxes[0]}; "
                "put this step after ToAbsoluteCoords() and before ToPercentCoords(). For YOLO's "
                'boxes, use picklable_transforms.augment, with Compose(..., box_format="yolo")'
            )

    def pixels(self, channels: int | None = None) -> LazyImage:
        """The image as a LazyImage. With `channels`, any other number of channels is refused."""
        if not isinstance(self.image, LazyImage):
            self.image = LazyImage(_as_image(self.image))
        if channels is not None and self.image.channels != channels:
            raise ValueError(f"expected an image of {channels} channels, got {self.image.channels}")
        return self.image

    def flush(self) -> None:
        if isinstance(self.image, LazyImage):
            self.image.flush()

    def unload(self) -> tuple[Any, Any, Any]:
        image = self.image.render() if isinstance(self.image, LazyImage) else self.image
        return image, self.boxes, self.labels

    def hand_over(self) -> list[object]:
        """The inputs for a plain callable. The caller's own are copied, as it may change them."""
        if self.in_fractions is not None and self.boxes is not None:
            self._handed_boxes = self.boxes.copy(), self.in_fractions
        pairs = zip(self.unload(), self._callers_parts, strict=True)
        return [private_copy(part) if part is callers else part for part, callers in pairs]


def as_annotations(boxes: object, labels: Any) -> tuple[Array, Array | None]:
    """Checked copies: boxes as N x 4 floats, and one label for each."""
    keeps_dtype = getattr(boxes, "dtype", None) == np.float64
    try:
        array = np.asarray(boxes).astype(np.float64 if keeps_dtype else np.float32)
    except (TypeError, ValueError):
        hint = "; picklable_transforms.augment takes a target" if hasattr(boxes, "keys") else ""
        raise TypeError(
            f"expected boxes to be N x 4 numbers, got {describe(boxes)}{hint}"
        ) from None
    if array.shape == (0,):
        array = array.reshape(0, 4)
    if array.ndim != 2 or array.shape[1] != 4:
        raise ValueError(f"expected boxes of shape (N, 4), got {array.shape}")
    if np.count_nonzero(np.isfinite(array)) < array.size:
        row = np.isfinite(array).all(axis=1).argmin()
        raise ValueError(f"expected finite boxes, got NaN or inf in box {row}: {array[row]}")
    if labels is None:
        return array, None
    is_empty_list = isinstance(labels, list | tuple) and not labels
    labels = np.asarray(labels, np.int64 if is_empty_list else None).copy()
    if labels.shape[:1] != (len(array),):
        count = len(labels) if labels.ndim else "a scalar for"
        raise ValueError(f"expected one label per box, got {len(array)} boxes and {count} labels")
    return array, labels


def check_corners(boxes: Array) -> None:
    is_inverted = boxes[:, 2:] < boxes[:, :2]
    if np.count_nonzero(is_inverted):
        row = is_inverted.any(axis=1).argmax()
        raise ValueError(
            f"expected boxes with x1 < x2 and y1 < y2, got the inverted box {row}: {boxes[row]}. "
            "For other formats use picklable_transforms.augment, with "
            'Compose(..., box_format="xywh") for COCO or "yolo" for YOLO'
        )


def _are_fractions(boxes: Array) -> bool:
    """Whether the boxes look like fractions of the image, which may stick out of it a little.

    Whole numbers alone, such as (0, 0, 1, 1), count as pixels.
    """
    return bool(boxes.max() <= 1.1 and boxes.min() >= -1 and (boxes % 1).any())


def _as_image(image: object) -> Array:
    if not isinstance(image, np.ndarray) or image.dtype.kind not in NUMERIC_KINDS:
        raise TypeError(f"expected an H x W x C array, got {describe(image)}{_hint(image)}")
    return checked_image(image)


def _hint(image: object) -> str:
    if image is None:
        return "; cv2.imread returns None when it cannot read the file"
    if is_tensor(image):
        return "; put ToCV2Image() first for a channels-first tensor, and ToTensor() last"
    return "; use np.asarray(image), or picklable_transforms.augment" if is_pil_image(image) else ""
