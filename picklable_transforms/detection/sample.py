"""One image with its annotations, on its way through the steps."""

from typing import Any

import numpy as np

from ..core.values import NUMERIC_KINDS, Array, describe, is_pil_image, is_tensor
from ..imaging.lazy_image import LazyImage
from ..imaging.pixels import checked_image


class Sample:
    """Parts are checked when a step of ours needs them: other steps may pass anything along."""

    def __init__(self, image: Any, boxes: Any, labels: Any) -> None:
        self.load(image, boxes, labels)

    def load(self, image: Any, boxes: Any, labels: Any) -> None:
        self.image, self.boxes, self.labels = image, boxes, labels
        self._is_checked = False

    def check_annotations(self) -> None:
        if not self._is_checked and self.boxes is not None:
            self.boxes, self.labels = as_annotations(self.boxes, self.labels)
        self._is_checked = True

    def pixels(self, channels: int | None = None) -> LazyImage:
        """The image, for editing. Give `channels` if the step needs just so many."""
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


def as_annotations(boxes: Any, labels: Any) -> tuple[Array, Array | None]:
    """Checked copies: boxes as N x 4 floats, and one label for each."""
    keeps_dtype = getattr(boxes, "dtype", None) == np.float64
    try:
        array = np.asarray(boxes).astype(np.float64 if keeps_dtype else np.float32)
    except (TypeError, ValueError):
        raise TypeError(f"expected boxes to be N x 4 numbers, got {describe(boxes)}") from None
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


def _as_image(image: Any) -> Array:
    if not isinstance(image, np.ndarray) or image.dtype.kind not in NUMERIC_KINDS:
        raise TypeError(f"expected an H x W x C array, got {describe(image)}{_hint(image)}")
    return checked_image(image)


def _hint(image: Any) -> str:
    if image is None:
        return "; cv2.imread returns None when it cannot read the file"
    if is_tensor(image):
        return "; put ToCV2Image() first for a channels-first tensor, and ToTensor() last"
    return "; use np.asarray(image)" if is_pil_image(image) else ""
