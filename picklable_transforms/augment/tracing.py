"""What a pipeline did to one image, and the way back."""

from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np

from .._transforms.calling import keeps_call_of
from .._transforms.checks import blame
from .._transforms.imaging.geometry.move import Move
from .._transforms.randomness import Rng
from .._transforms.values import Array, describe, is_pil_image
from .draws import source_for
from .history import History
from .parts.boxes import Boxes
from .parts.keypoints import reorder, swapped_order
from .parts.kinds import as_array, is_image, like, size_of
from .parts.scene import Scene
from .parts.settings import Settings
from .sample import Sample
from .step import Step


class Trace:
    """The record of one call, which `trace` returns. It prints each step's draws, and it pickles.

    A plain callable among the steps is assumed not to move the image. If it changes the image's
    size, or a borrowed step may have moved it, `matrix` and `restore` raise ValueError.

    Attributes:
        steps: The name of each step that ran, and a dict of its draws, or None for a callable.
        matrix: The 3 x 3 matrix that takes (x, y, 1) from the original image to the result.
    """

    def __init__(self, history: History, settings: Settings) -> None:
        self.steps, self._history = history.draws, history
        self._settings = settings._replace(box_format=settings.output_format, per_object=())

    def __repr__(self) -> str:
        lines = [
            f"  {name}: {'not traced' if drawn is None else _show(drawn)}".rstrip(": ")
            for name, drawn in self.steps
        ]
        return "\n".join(["Trace(", *lines, ")"])

    @property
    def matrix(self) -> Array:
        if self._history.has_unknown_move or not self._history.sizes:
            untraced = ", ".join(name for name, drawn in self.steps if drawn is None)
            raise ValueError(
                f"expected only steps with a matrix to move the image or change its size, got "
                f"{untraced}; subclass GeometricStep"
            )
        return reduce(np.matmul, reversed(self._history.matrices), np.eye(3))

    def restore(self, prediction: object) -> Any:
        """`prediction`, a target for the result, moved back onto the original image.

        Boxes are read and returned in the pipeline's `output_format`. No object is removed, and
        other keys, such as `scores`, pass through. Masks take the nearest pixel, and a semantic
        mask gets `mask_fill` where the image was cut off.
        """
        try:
            if isinstance(prediction, Mapping):
                return self._restored(prediction)
            if not (is_pil_image(prediction) or getattr(prediction, "ndim", 0) > 1):
                raise TypeError(f"expected a mapping or a mask, got {describe(prediction)}")
            return self._restored({"semantic_mask": prediction})["semantic_mask"]
        except (TypeError, ValueError) as error:
            blame(error, "Trace.restore")
            raise

    def _restored(self, prediction: Mapping[Any, Any]) -> Any:
        inverse, sizes = np.linalg.inv(self.matrix), self._history.sizes
        back = Move(inverse, sizes[-1], sizes[0])
        canvas = np.broadcast_to(np.uint8(0), back.before)
        scene = Scene((canvas, prediction))
        scene.read(self._settings, detach=True)
        scene.check_before_moving()
        scene.instances.before_move(back)
        for part in [*scene.parts.values()][1:]:
            part.move(back, None)
            if isinstance(part, Boxes):
                part.clip()
                part.has_turned = False  # A predicted box is not tightened to its mask.
        swaps = self._history.keypoint_swaps[::-1]
        for pairs in swaps:
            for part, order in scene.keypoint_orders(pairs):
                reorder(part, order)
        restored = scene.write()[1]
        if swaps and len(restored.get("keypoints_scores", ())):
            given = restored["keypoints_scores"]  # Keypoint R-CNN predicts these, as N x K.
            scores = as_array(given)
            for pairs in swaps:
                scores = scores[:, swapped_order(pairs, scores.shape[1])]
            restored["keypoints_scores"] = like(given, scores)
        return restored


def trace(
    transform: Step, image: object, target: object = None, *, rng: Rng | None = None
) -> tuple[Any, Any, Trace]:
    """Run `transform`, and return the image, the target and a `Trace` of what happened.

    Args:
        transform: A step or a pipeline of `augment`.
        image, target: What to call it with.
        rng: A `numpy.random.Generator` to draw from, in place of the global state.
    """
    if not keeps_call_of(transform, Step):
        raise TypeError(
            f"trace: expected a transform from augment, with no __call__ of its own, got "
            f"{describe(transform)}"
        )
    try:
        sample = Sample((image,) if target is None else (image, target), transform, History())
        _note_size(sample.history, image)
        transform._edit(sample, source_for(rng))
        values = sample.result()
    except Exception as error:
        blame(error, type(transform).__name__)
        raise
    _note_size(sample.history, values[0])  # A last plain callable may have changed it.
    result = Trace(sample.history, transform._settings)
    return values[0], None if target is None else values[1], result


def _note_size(history: History, image: object) -> None:
    if is_image(image) and (size := size_of(image)):
        history.add_size(size)


def _show(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name}={_show(item)}" for name, item in value.items())
    if isinstance(value, tuple):
        return f"({', '.join(map(_show, value))})"
    return f"{value:.4g}" if isinstance(value, float) else str(value)
