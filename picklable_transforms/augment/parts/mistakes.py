"""Errors and warnings for inputs that can be read, but would most likely give wrong results."""

import re
import warnings
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from ..._transforms.imaging.pixels import Size
from ..._transforms.values import Array, describe, is_pil_image, is_tensor
from .kinds import has_axes, is_image, is_tv_tensor
from .places import Path, Places, is_one_row, name_of, value_at

# The last word of a key that holds something spatial, and the kind to suggest for it.
_WORDS = {
    "boxes": "box boxes bbox bboxes bndbox rois proposals xyxy xywh cxcywh",
    "keypoints": "keypoint keypoints kps kpts landmark landmarks joints polygon polygons",
    "semantic_mask": """
        mask segmentation seg segmap depth depthmap disparity flow heatmap heatmaps map trimap
    """,
    "masks": "masks",
}
_KIND_BY_WORD = {word: kind for kind, words in _WORDS.items() for word in words.split()}
_COORDINATES = ("boxes", "keypoints")
_NOT_SPATIAL = {"attention", "attn", "count", "has", "is", "num", "padding", "token"}
# torchvision's wrappers of COCO and VOC keep the raw annotations beside what they make of them.
_RAW_BESIDE = {"bbox": "boxes", "segmentation": "masks", "annotation": "boxes"}
_FOREIGN_LABEL_KEYS = (
    "category_id",
    "category_ids",
    "class_labels",
    "classes",
    "gt_labels",
    "label",
)
_EXIF_ORIENTATION, _QUARTER_TURNS = 274, (5, 6, 7, 8)
UPRIGHT_HINT = (
    ", but fit the upright photo that its EXIF orientation describes; "
    "call PIL.ImageOps.exif_transpose(image) first"
)


def check_left_behind(places: Places, values: tuple[Any, ...], size: Size) -> None:
    """Raise if a value that passes through is plainly spatial."""
    found = [value for _, value in places.found.values()]
    # v2 tells its users that plain tensors pass through beside tv_tensors.
    trusts_types = not places.is_pair and any(map(is_tv_tensor, found))
    is_batch = is_tensor(found[0]) and found[0].ndim > 3
    for path, value in places.others.items():
        keys = [key for key in path if isinstance(key, str)]
        kind = _kind_by_name(keys, value)
        if not kind and not trusts_types and getattr(value, "ndim", 2) > 1:
            if _has_size(value, size):
                kind = "semantic_mask"
            elif not keys and not is_batch and _is_table(value) and not is_one_row(value):
                kind = "boxes"
        if kind and not _is_raw(path, values):
            raise _left_behind(path, value, kind)


def check_second_images(places: Places) -> None:
    """v2 would transform a PIL image under any key, but it may as well be a mask."""
    for path, value in places.others.items():
        if is_pil_image(value):
            raise _left_behind(path, value, "image")


def _left_behind(path: Path, value: object, kind: str) -> TypeError:
    keys = [key for key in path if isinstance(key, str)]
    if not keys:
        cure = "Give the target as one mapping, such as {'boxes': ...}, or use tv_tensors"
    elif len(path) > 2 and isinstance(path[1], int) and keys[0] in _RAW_BESIDE:
        cure = "wrap_dataset_for_transforms_v2 makes one mapping of COCO's objects"
    else:
        key = keys[0] if len(keys) > 1 and path[0] else keys[-1]
        cure = (
            f"Say what it is, as in Compose(..., additional_targets={{{key!r}: {kind!r}}}). The "
            "kinds are 'image', 'semantic_mask', 'masks', 'boxes', 'keypoints', and None to pass "
            "it through"
        )
    return TypeError(f"{name_of(path)} ({describe(value)}) would not follow the image. {cure}")


def _is_raw(path: Path, values: tuple[Any, ...]) -> bool:
    for depth, key in enumerate(path):
        if key in _RAW_BESIDE and _RAW_BESIDE[key] in value_at(values, path[:depth]):
            return True
    return False


@lru_cache(maxsize=256)
def _kind_of_key(key: str) -> str | None:
    found = re.findall(r"[A-Z]?[a-z]{2,}|[A-Z]{2,}", re.sub("^n_", "num_", key))
    words = [word.lower() for word in found]
    return _KIND_BY_WORD.get(words[-1]) if words and _NOT_SPATIAL.isdisjoint(words) else None


def _kind_by_name(keys: list[str], value: Any) -> str | None:
    """A shape may be spelt out as a mapping, as VOC's "bndbox" and COCO's run lengths are."""
    for outer in keys[:-1]:
        if outer == "segmentation" or _kind_of_key(outer) in _COORDINATES:
            return _kind_of_key(outer)
    kind = _kind_of_key(keys[-1]) if keys else None
    if not kind or not has_axes(value):
        return None
    if kind in _COORDINATES:
        return kind if _holds_numbers(value) else None
    is_grid = _is_table(value) and (not is_image(value) or sum(n > 1 for n in value.shape) > 1)
    return kind if is_grid else None


def _holds_numbers(value: Any) -> bool:
    while isinstance(value, list | tuple) and value:
        value = value[0]
    return not isinstance(value, str) and getattr(value, "dtype", None) != np.dtype(bool)


def _is_table(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return bool(value) and has_axes(value[0]) and _holds_numbers(value)
    return getattr(value, "ndim", 0) > 1


def _has_size(value: Any, size: Size) -> bool:
    shape = getattr(value, "shape", ())
    return is_image(value) and size in (shape[:2], shape[-2:])


def check_upright(image: Any, size: Size, points: Array) -> None:
    """Raise if the (x, y) `points` fit the photo only once it is turned as its EXIF data says."""
    if not points.size:
        return
    reach = np.nanmax(points.reshape(-1, 2), axis=0, initial=0) - 1  # Labels overshoot by a pixel.
    if (reach > size[::-1]).any() and (reach <= size).all() and is_stored_turned(image):
        raise ValueError(f"the annotations do not fit an image of {size}{UPRIGHT_HINT}")


def is_stored_turned(image: Any) -> bool:
    return is_pil_image(image) and image.getexif().get(_EXIF_ORIENTATION) in _QUARTER_TURNS


def check_labels(target: Mapping[Any, Any], removed_along: Sequence[str]) -> None:
    for key in _FOREIGN_LABEL_KEYS:
        if key in target and key not in removed_along and has_axes(target[key]):
            _warn(f"{key!r} keeps the entry of an object that is removed; name it in per_object")


def check_pixels(kind: str, coordinates: Array, size: Size) -> None:
    if min(size) > 2 and coordinates.size and coordinates.max() <= 1 and (coordinates % 1).any():
        is_boxes = kind == "boxes"
        fix = 'use Compose(box_format="yolo")' if is_boxes else "multiply them by the image's size"
        _warn(f"{kind!r} are read as pixels, but look like fractions; if they are, {fix}")


def _warn(message: str) -> None:
    warnings.warn(f"the target's {message}", stacklevel=1)
