"""Running a step of albumentations, which takes arrays by keyword and has its own generator."""

import random
import sys
from typing import Any

import numpy as np

from ..._compat import is_instance
from ..._transforms.imaging.pixels import Size
from ..._transforms.values import Array, is_tensor
from ..draws import Source, new_seed
from ..parts.boxes import areas
from ..parts.kinds import as_array, size_of
from ..parts.part import Part
from ..sample import Sample

_LIBRARY = "albumentations"
_MOST_CHANNELS = 100
_BOX_LIMITS = ("min_area", "min_visibility", "min_width", "min_height")


def is_step(step: object) -> bool:
    return any(is_instance(step, _LIBRARY, name) for name in ("BasicTransform", "BaseCompose"))


def _moving_steps(step: Any) -> list[str]:
    if is_instance(step, _LIBRARY, "BaseCompose"):
        return [name for inner in step.transforms for name in _moving_steps(inner)]
    return [type(step).__name__] if is_instance(step, _LIBRARY, "DualTransform") else []


def run(step: Any, sample: Sample, source: Source) -> None:
    scene, annotations = sample.scene, []
    if names := _moving_steps(step):
        scene.check_before_moving()
        sample.history.has_unknown_move = True
        # Some steps look at the first mask, to choose a crop.
        annotations = sorted(scene.annotations, key=lambda part: part.kind != "semantic_mask")
    for picture in scene.pictures:
        if picture.mode == "P":  # Its indices must not be blended.
            picture.convert_to_colors()
    call = _Call()
    with scene.instances.moved_elsewhere(names):
        images = [call.add("image", picture.export()) for picture in scene.pictures]
        receivers = [_LENDERS[part.kind](call, part) for part in annotations]
        results = call.make(step, new_seed(source))
        size = size_of(results["image"])
        assert size
        for picture, key in zip(scene.pictures, images, strict=True):
            if is_tensor(results[key]):  # ToTensorV2 has made it.
                picture.start_from(results[key])
                scene.as_tensors = True
            else:
                picture.adopt(results[key], size)
        for part, receive in zip(annotations, receivers, strict=True):
            part.adopt(receive(results, size), size)


class _Call:
    """The keywords of one call. Boxes and keypoints have their numbers as labels."""

    def __init__(self) -> None:
        self._data: dict[str, Any] = {}
        self._kinds: dict[str, str] = {}

    def add(self, kind: str, array: Array) -> str:
        key = f"{kind}{len(self._data)}" if kind in self._data else kind
        self._data[key] = array
        if key != kind:
            self._kinds[key] = kind
        return key

    def add_rows(self, key: str, rows: Array) -> range:
        earlier = self._data.get(key, rows[:0])
        self._data[key] = np.concatenate([earlier, rows]).astype(np.float32)
        self._data[f"{key}_numbers"] = list(range(len(self._data[key])))
        return range(len(earlier), len(self._data[key]))

    def make(self, step: Any, seed: int) -> dict[str, Any]:
        library = sys.modules[_LIBRARY]
        options: dict[str, Any] = {"additional_targets": self._kinds}
        is_pipeline = isinstance(step, library.Compose)  # Its formats give way to ours.
        if "bboxes" in self._data:
            own = is_pipeline and step.processors.get("bboxes")
            limits = {name: getattr(own.params, name) for name in _BOX_LIMITS} if own else {}
            options["bbox_params"] = library.BboxParams(
                "pascal_voc", ["bboxes_numbers"], clip=True, **limits
            )
        if "keypoints" in self._data:
            options["keypoint_params"] = library.KeypointParams(
                "xy", ["keypoints_numbers"], remove_invisible=False
            )
        cls = library.ReplayCompose if isinstance(step, library.ReplayCompose) else library.Compose
        steps, p = (step.transforms, step.p) if is_pipeline else ([step], 1)
        pipeline = cls(steps, p=p, **options)
        pipeline.set_random_state(np.random.default_rng(seed), random.Random(seed))
        return pipeline(**self._data)


def _rows_of(results: dict[str, Any], key: str, numbers: range, missing: Array) -> Array:
    """The rows that had these numbers, in their order. One that was dropped is `missing`."""
    found = np.array(results[f"{key}_numbers"], int)
    if len({*found.tolist()}) < len(found):
        raise ValueError(
            f"it has repeated some {key}, as a mirrored border does; use a constant one"
        )
    rows = np.tile(missing, (len(numbers), 1))
    is_ours = (found >= numbers.start) & (found < numbers.stop)
    rows[found[is_ours] - numbers.start] = np.reshape(results[key], (-1, len(missing)))[is_ours]
    return rows


def _lend_boxes(call: _Call, part: Part) -> Any:
    """albumentations refuses an empty box, and drops one that leaves. With us they stay, empty."""
    boxes = part.export().clip(0, part.size[::-1] * 2)
    is_lent = areas(boxes.astype(np.float32)) > 0
    numbers = call.add_rows("bboxes", boxes[is_lent])

    def receive(results: dict[str, Any], size: Size) -> Array:
        moved = np.zeros_like(boxes)
        moved[is_lent] = _rows_of(results, "bboxes", numbers, np.zeros(4))
        return moved

    return receive


def _lend_keypoints(call: _Call, part: Part) -> Any:
    points = part.export()
    numbers = call.add_rows("keypoints", points.reshape(-1, 2))
    outside = np.full(2, -1.0)
    return lambda results, _: _rows_of(results, "keypoints", numbers, outside).reshape(points.shape)


def _lend_mask(call: _Call, part: Part) -> Any:
    """OpenCV takes only so many channels at once, and few dtypes."""
    mask = part.export()
    dtype = {"b": np.uint8, "f": np.float32}.get(mask.dtype.kind, np.int32)
    lent = mask.astype(np.uint8 if mask.dtype == np.uint8 else dtype, copy=False)
    starts = range(0, mask.shape[2], _MOST_CHANNELS)
    keys = [call.add("mask", lent[..., start : start + _MOST_CHANNELS].copy()) for start in starts]

    def receive(results: dict[str, Any], size: Size) -> Array:
        groups = (np.atleast_3d(as_array(results[key])) for key in keys)
        # ToTensorV2 may have put the channels first.
        ordered = [
            group if group.shape[:2] == size else group.transpose(1, 2, 0) for group in groups
        ]
        return np.dstack([np.empty((*size, 0), lent.dtype), *ordered]).astype(mask.dtype)

    return receive


_LENDERS = {
    "boxes": _lend_boxes,
    "keypoints": _lend_keypoints,
    "masks": _lend_mask,
    "semantic_mask": _lend_mask,
}
