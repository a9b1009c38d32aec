"""Seeing what a pipeline does. Import it from `picklable_transforms`."""

import copy
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from ..._transforms.calling import Caller
from ..._transforms.checks import check_integer
from ..._transforms.randomness import Rng, random_source

if TYPE_CHECKING:
    from PIL.Image import Image

__all__ = ["preview"]


def preview(
    transform: Callable[..., Any],
    image: object,
    boxes: object = None,
    labels: object = None,
    *,
    target: object = None,
    draws: int = 8,
    rng: Rng | None = None,
) -> "Image":
    """A PIL picture of `draws` results of `transform`, four to a row.

    Values are stretched to the visible range, so normalised images show too.

    `preview(transform, image, target)` draws the boxes, masks and visible keypoints of an `augment`
    pipeline. `preview(transform, image, boxes, labels)` draws the boxes of an SSD pipeline. If all
    their coordinates end up within [-1, 2], they are fractions of the image, and otherwise pixels.

    Args:
        transform: A step or a pipeline of `augment`, or of SSD.
        image: The image to call it with.
        boxes, labels: The boxes of that image and their labels, if any.
        target: An `augment` target. It may also come third, in the place of `boxes`.
        draws: How many results to show.
        rng: A `numpy.random.Generator` to draw from, in place of the global state.
    """
    from ...augment.step import Step
    from . import tiles  # Imported late, as it loads torchvision, which would slow a worker.

    check_integer("draws", draws, 1)
    call, source = Caller(transform), random_source(rng)
    is_augment = isinstance(transform, Step)

    def results(*inputs: object) -> list[Any]:
        # A transform that is not from `augment` may change its inputs in place.
        copies = (inputs if is_augment else copy.deepcopy(inputs) for _ in range(draws))
        return [call(*inputs, rng=source) for inputs in copies]

    if not is_augment and target is None and not isinstance(boxes, Mapping):
        return tiles.picture([tiles.of_triple(*triple) for triple in results(image, boxes, labels)])
    if target is None:
        target = boxes if labels is None else {"boxes": boxes, "labels": labels}
    pairs = (
        [(result, {}) for result in results(image)] if target is None else results(image, target)
    )
    box_format = transform._settings.output_format if isinstance(transform, Step) else "xyxy"
    return tiles.picture(tiles.of_pairs(pairs, box_format))
