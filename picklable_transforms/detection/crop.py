"""SSD's random crop."""

from collections.abc import Iterator, Sequence

import numpy as np

from .._transforms.checks import check_flag
from .._transforms.randomness import Rng, below
from .sample import Sample
from .step import Step

Box = Sequence[float]
Window = tuple[int, int, int, int]

# The minimum IoU of each mode, where None keeps the whole image. pytorch-ssd's IoU test never
# rejects a window, so its five cropping modes all act as a minimum of 0.
_PYTORCH_SSD_MODES = (None, 0, 0, 0, 0, 0)
_PAPER_MODES = (None, 0.1, 0.3, 0.5, 0.7, 0.9, 0)
_TRIES = 50


class RandomSampleCrop(Step):
    """Crop to a random window around some box centre, and drop boxes whose centres are outside.

    By default, the whole image is kept one time in six. Without boxes, any window will do. Boxes
    are in pixels.

    Args:
        enforce_iou: Whether to follow the SSD paper: a minimum IoU of 0, 0.1, 0.3, 0.5, 0.7 or 0.9
            is drawn, and some box must reach it. pytorch-ssd enforces no minimum.
    """

    enforce_iou: bool = False

    def validate(self) -> None:
        check_flag("enforce_iou", self.enforce_iou)

    def _apply(self, sample: Sample, rng: Rng) -> None:
        canvas = sample.pixels().canvas
        sample.check_corners_in_pixels()
        boxes = [] if sample.boxes is None else sample.boxes.tolist()
        window = self._draw_window(canvas.width, canvas.height, boxes, rng)
        if window is None:
            return
        canvas.crop(*window)
        if boxes:
            kept = [index for index, box in enumerate(boxes) if _has_centre_in(window, box)]
            clipped = [_clip_to(window, boxes[index]) for index in kept]
            sample.boxes = np.array(clipped, sample.boxes.dtype)
            if sample.labels is not None:
                sample.labels = sample.labels.take(kept, axis=0)

    def _draw_window(self, width: int, height: int, boxes: list[Box], rng: Rng) -> Window | None:
        modes = _PAPER_MODES if self.enforce_iou else _PYTORCH_SSD_MODES
        while (min_iou := modes[below(rng, len(modes))]) is not None:
            for window in _windows(width, height, rng):
                if not boxes or (
                    any(_has_centre_in(window, box) for box in boxes)
                    and (not min_iou or any(_iou(window, box) >= min_iou for box in boxes))
                ):
                    return window
        return None


def _windows(width: int, height: int, rng: Rng) -> Iterator[Window]:
    for _ in range(_TRIES):
        across, down, x, y = rng.random(4).tolist()
        across, down = width * (0.3 + 0.7 * across), height * (0.3 + 0.7 * down)
        x, y = x * (width - across), y * (height - down)
        left, top, right, bottom = int(x), int(y), int(x + across), int(y + down)
        if 0.5 <= down / across <= 2 and left < right and top < bottom:
            yield left, top, right, bottom


def _has_centre_in(window: Window, box: Box) -> bool:
    left, top, right, bottom = window
    return left < (box[0] + box[2]) / 2 < right and top < (box[1] + box[3]) / 2 < bottom


def _clip_to(window: Window, box: Box) -> Box:
    left, top, right, bottom = window
    x1, y1, x2, y2 = box
    return max(x1 - left, 0), max(y1 - top, 0), min(x2, right) - left, min(y2, bottom) - top


def _iou(window: Window, box: Box) -> float:
    x1, y1, x2, y2 = _clip_to(window, box)
    if x2 <= x1 or y2 <= y1:
        return 0
    overlap = (x2 - x1) * (y2 - y1)
    return overlap / (_area(window) + _area(box) - overlap)


def _area(box: Box) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])
