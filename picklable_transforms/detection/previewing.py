"""Seeing what a pipeline does."""

import copy
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.checks import check_integer
from ..core.pipeline import takes_rng
from ..core.randomness import Rng
from ..core.values import is_tensor
from .geometry import Resize, as_corners
from .numeric import ToCV2Image
from .sample import as_annotations

if TYPE_CHECKING:
    from PIL.Image import Image

_TILE_SIZE = 300


def preview(
    transform: Callable[..., Any],
    image: Any,
    boxes: Any = None,
    labels: Any = None,
    *,
    draws: int = 8,
    rng: Rng | None = None,
) -> "Image":
    """A PIL picture of `draws` results of `transform`, with their boxes, four to a row.

    Values are stretched to the visible range, so normalised images show too. Boxes that end up
    within [-1, 2] are taken as fractions of the image, and others as pixels.
    """
    import torch
    from torchvision.transforms.functional import to_pil_image
    from torchvision.utils import make_grid

    check_integer("draws", draws, 1)
    options = {"rng": rng} if takes_rng(transform) else {}
    # Other people's steps may work in place.
    results = [transform(*copy.deepcopy((image, boxes, labels)), **options) for _ in range(draws)]
    return to_pil_image(make_grid(torch.stack([_tile(*result) for result in results]), nrow=4))


def _tile(image: Any, boxes: Any, labels: Any) -> Any:
    import torch
    from torchvision.utils import draw_bounding_boxes

    pixels = np.atleast_3d(ToCV2Image()(image)[0] if is_tensor(image) else image)
    height, width, channels = pixels.shape
    rgb = pixels[..., [0, 1, 2] if channels >= 3 else [0, 0, 0]].astype(np.float32)
    rgb = Resize(_TILE_SIZE)(rgb)[0]
    visible = (rgb - rgb.min()) * (255 / (np.ptp(rgb) or 1))
    tile = torch.from_numpy(visible.round().astype(np.uint8)).permute(2, 0, 1)
    if boxes is None or not len(boxes):
        return tile
    boxes, labels = as_annotations(boxes, labels)
    if boxes.min() < -1 or boxes.max() > 2:
        boxes /= as_corners(width, height)
    names = None if labels is None else [str(label) for label in labels]
    return draw_bounding_boxes(tile, torch.from_numpy(boxes * _TILE_SIZE), names, "lime", width=2)
