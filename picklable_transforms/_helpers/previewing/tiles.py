"""Drawing each result of a pipeline as a square of RGB bytes."""

import colorsys
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import torch
from PIL.Image import Image
from torch import Tensor
from torchvision import utils
from torchvision.transforms.functional import to_pil_image

from ... import augment, detection
from ..._transforms.values import is_tensor
from ...detection.geometry import as_corners
from ...detection.sample import as_annotations

_TILE_SIZE = 300


def picture(tiles: list[Tensor]) -> Image:
    return to_pil_image(utils.make_grid(torch.stack(tiles), nrow=4))


def of_triple(image: Any, boxes: Any, labels: Any) -> Tensor:
    """The tile for one result of an SSD pipeline."""
    pixels = np.atleast_3d(detection.ToCV2Image()(image)[0] if is_tensor(image) else image)
    height, width, channels = pixels.shape
    rgb = detection.Resize(_TILE_SIZE)(pixels[..., _rgb_indices(channels)].astype(np.float32))[0]
    visible = (rgb - rgb.min()) * (255 / (np.ptp(rgb) or 1))
    tile = torch.from_numpy(visible.round().astype(np.uint8)).permute(2, 0, 1)
    if boxes is None or not len(boxes):
        return tile
    boxes, labels = as_annotations(boxes, labels)
    if boxes.min() < -1 or boxes.max() > 2:
        boxes /= as_corners(width, height)
    return _with_boxes(tile, torch.from_numpy(boxes * _TILE_SIZE), labels)


def of_pairs(results: Iterable[tuple[object, object]], box_format: Any) -> list[Tensor]:
    """A tile for each (image, target). All use one range of values, so that brightness shows."""
    shrink = augment.Compose(
        [augment.Resize(None, max_size=_TILE_SIZE), augment.ToTensor()], box_format, "xyxy"
    )
    pairs = (shrink(_in_colors(image), _drawn_part(target)) for image, target in results)
    small = [(image.detach().float(), target) for image, target in pairs]
    low = min(0, *(image.min() for image, _ in small))
    high = max(1, *(image.max() for image, _ in small))
    tiles = []
    for image, target in small:
        rgb = ((image[_rgb_indices(len(image))] - low) * (255 / (high - low))).round().byte()
        if is_tensor(target) and target.ndim > 1:
            target = {"semantic_mask": target}
        tile = _annotated(rgb, target) if isinstance(target, Mapping) else rgb
        tiles.append(augment.Letterbox(_TILE_SIZE, fill=0)(tile))
    return tiles


def _in_colors(image: object) -> object:
    if isinstance(image, Image) and image.mode in ("P", "CMYK", "HSV", "YCbCr"):
        return image.convert("RGB")
    return image


def _drawn_part(target: Any) -> object:
    if not isinstance(target, Mapping):
        return target
    drawn: dict[str, Any] = {
        key: target.get(key) for key in ("boxes", "labels", "masks", "keypoints", "semantic_mask")
    }
    return {key: value.detach() if is_tensor(value) else value for key, value in drawn.items()}


def _annotated(tile: Tensor, target: Mapping[str, Any]) -> Tensor:
    size = tile.shape[1:]
    if (mask := target.get("semantic_mask")) is not None:
        planes = mask.reshape(-1, *size) if mask.shape[-2:] == size else mask.movedim(2, 0)
        classes = planes.sum(dim=0)  # Several channels show as their sum.
        values = classes[classes != 0].unique()
        tile = _with_masks(tile, classes == values[:, None, None], values.tolist())
    if (masks := target.get("masks")) is not None:
        tile = _with_masks(tile, masks.reshape(-1, *size) > 0.5, range(len(masks)))
    if (boxes := target.get("boxes")) is not None and len(boxes):
        tile = _with_boxes(tile, boxes, target.get("labels"))
    if (points := target.get("keypoints")) is not None and points.numel():
        points = points.reshape(1, -1, points.shape[-1])
        is_visible = (points[..., 2:] > 0).all(dim=2) & points.isfinite().all(dim=2)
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


def _rgb_indices(channels: int) -> list[int]:
    return [0, 1, 2] if channels >= 3 else [0, 0, 0]
