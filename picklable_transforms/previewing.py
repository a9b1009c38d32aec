"""Seeing what a pipeline does."""

import colorsys
import copy
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import torch
from PIL.Image import Image
from torch import Tensor
from torchvision import utils
from torchvision.transforms.functional import to_pil_image

from . import augment, detection
from .augment.step import Step
from .core.checks import check_integer
from .core.pipeline import takes_rng
from .core.randomness import Rng
from .core.values import is_tensor
from .detection.geometry import as_corners
from .detection.sample import as_annotations

_TILE_SIZE = 300


def preview(
    transform: Callable[..., Any],
    image: Any,
    boxes: Any = None,
    labels: Any = None,
    *,
    draws: int = 8,
    rng: Rng | None = None,
) -> Image:
    """A PIL picture of `draws` results of `transform`, four to a row.

    Values are stretched to the visible range, so normalised images show too.

    `preview(transform, image, target)` draws the boxes, masks and visible keypoints of an `augment`
    pipeline. `preview(transform, image, boxes, labels)` draws the boxes of an SSD pipeline: those
    that end up within [-1, 2] are taken as fractions of the image, and others as pixels.
    """
    check_integer("draws", draws, 1)
    options = {"rng": rng} if takes_rng(transform) else {}

    def results(*inputs: Any) -> list[Any]:
        # Other people's steps may work in place.
        return [transform(*copy.deepcopy(inputs), **options) for _ in range(draws)]

    if isinstance(transform, Step) or isinstance(boxes, Mapping):
        target = boxes if labels is None else {"boxes": boxes, "labels": labels}
        pairs = (
            results(image, target)
            if target is not None
            else zip(results(image), [{}] * draws, strict=True)
        )
        box_format = transform._settings.output_format if isinstance(transform, Step) else "xyxy"
        tiles = _tiles(pairs, box_format)
    else:
        tiles = [_ssd_tile(*result) for result in results(image, boxes, labels)]
    return to_pil_image(utils.make_grid(torch.stack(tiles), nrow=4))


def _ssd_tile(image: Any, boxes: Any, labels: Any) -> Tensor:
    pixels = np.atleast_3d(detection.ToCV2Image()(image)[0] if is_tensor(image) else image)
    height, width, channels = pixels.shape
    rgb = detection.Resize(_TILE_SIZE)(pixels[..., _rgb(channels)].astype(np.float32))[0]
    visible = (rgb - rgb.min()) * (255 / (np.ptp(rgb) or 1))
    tile = torch.from_numpy(visible.round().astype(np.uint8)).permute(2, 0, 1)
    if boxes is None or not len(boxes):
        return tile
    boxes, labels = as_annotations(boxes, labels)
    if boxes.min() < -1 or boxes.max() > 2:
        boxes /= as_corners(width, height)
    return _with_boxes(tile, torch.from_numpy(boxes * _TILE_SIZE), labels)


def _tiles(results: Iterable[tuple[Any, Any]], box_format: Any) -> list[Tensor]:
    """All share one stretch, so that a change of brightness shows."""
    shrink = augment.Compose(
        [augment.Resize(None, max_size=_TILE_SIZE), augment.ToTensor()], box_format
    )
    small = [shrink(*result) for result in results]
    low = min(0, *(image.min() for image, _ in small))
    high = max(1, *(image.max() for image, _ in small))
    tiles = []
    for image, target in small:
        rgb = ((image[_rgb(len(image))] - low) * (255 / (high - low))).round().byte()
        if is_tensor(target) and target.ndim > 1:
            target = {"semantic_mask": target}
        tile = _annotated(rgb, target) if isinstance(target, Mapping) else rgb
        tiles.append(augment.Letterbox(_TILE_SIZE, fill=0)(tile))
    return tiles


def _annotated(tile: Tensor, target: Mapping[str, Any]) -> Tensor:
    size = tile.shape[1:]
    if (mask := target.get("semantic_mask")) is not None:
        # Several channels show as their sum.
        classes = (mask.reshape(-1, *size) if mask.shape[-2:] == size else mask.movedim(2, 0)).sum(
            0
        )
        values = classes[classes != 0].unique()
        tile = _with_masks(tile, classes == values[:, None, None], values.tolist())
    if (masks := target.get("masks")) is not None:
        tile = _with_masks(tile, masks.reshape(-1, *size) > 0.5, range(len(masks)))
    if (boxes := target.get("boxes")) is not None and len(boxes):
        tile = _with_boxes(tile, boxes, target.get("labels"))
    if (points := target.get("keypoints")) is not None and points.numel():
        points = points.reshape(1, -1, points.shape[-1])
        is_visible = (points[..., 2:] > 0).all(dim=2)
        tile = utils.draw_keypoints(tile, points[..., :2], colors="yellow", visibility=is_visible)
    return tile


def _with_boxes(tile: Tensor, boxes: Tensor, labels: Any) -> Tensor:
    labels = labels.tolist() if is_tensor(labels) else labels
    names = None if labels is None else [str(label) for label in labels]
    return utils.draw_bounding_boxes(tile, boxes, names, "lime", width=2)


def _with_masks(tile: Tensor, masks: Tensor, numbers: Iterable[float]) -> Tensor:
    # Steps of the golden ratio keep the hues of neighbouring numbers far apart.
    colors = [
        tuple(map(int, colorsys.hsv_to_rgb(0.618 * number % 1, 1, 255))) for number in numbers
    ]
    return utils.draw_segmentation_masks(tile, masks, 0.4, colors) if colors else tile


def _rgb(channels: int) -> list[int]:
    return [0, 1, 2] if channels >= 3 else [0, 0, 0]
