"""What a pipeline did to one image, and the way back."""

from functools import reduce
from typing import Any

import numpy as np

from .._transforms.calling import keeps_call_of
from .._transforms.checks import blame
from .._transforms.imaging.geometry.move import Move
from .._transforms.randomness import Rng
from .._transforms.values import Array, describe
from .history import History
from .keypoints import swapped_order
from .kinds import as_array, like
from .settings import Settings
from .step import Step, run
from .target import Target, is_label


class Trace:
    """The record of one call, which `trace` returns. It prints each step's draws, and it pickles.

    A plain callable among the steps is assumed not to move the image. If it changes the image's
    size, `matrix` and `restore` raise ValueError.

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
                f"expected only steps with a matrix to change the image's size, got {untraced}; "
                "subclass GeometricStep"
            )
        return reduce(np.matmul, reversed(self._history.matrices), np.eye(3))

    def restore(self, prediction: object) -> Any:
        """`prediction`, a target for the result, moved back onto the original image.

        Boxes are read and returned in the pipeline's `output_format`. No object is removed, and
        other keys, such as `scores`, pass through. Masks take the nearest pixel, and a semantic
        mask gets `mask_fill` where the image was cut off.
        """
        try:
            if is_label(prediction):
                raise TypeError(f"expected a mapping or a mask, got {describe(prediction)}")
            inverse = np.linalg.inv(self.matrix)
            original, result = self._history.sizes[0], self._history.sizes[-1]
            target = Target(prediction, result, self._settings)
            target.check_before_moving()
            target.move(Move(inverse, result, original))
            target.instances.clip(original)
            return self._unswapped(target)
        except (TypeError, ValueError) as error:
            blame(error, "Trace.restore")
            raise

    def _unswapped(self, target: Target) -> object:
        """Write `target`, with the keypoints that flips swapped back in their original order."""
        swaps = self._history.keypoint_swaps[::-1]
        for pairs in swaps:
            target.instances.swap_keypoints(pairs)
        restored = target.write(self._settings.output_format, as_tensor=False)
        if swaps and isinstance(restored, dict) and len(restored.get("keypoints_scores", ())):
            given = restored["keypoints_scores"]  # Keypoint R-CNN predicts these, as N x K.
            scores = as_array(given)
            for pairs in swaps:
                scores = scores[:, swapped_order(pairs, scores.shape[1])]
            restored["keypoints_scores"] = like(given, scores)
        return restored


def trace(
    transform: Step, image: object, target: object = None, *, rng: Rng | None = None
) -> tuple[Any, Any, Trace]:
    """Run `transform`, and return the image, the target and a `Trace` of what happened."""
    if not keeps_call_of(transform, Step):
        raise TypeError(
            f"trace: expected a transform from augment, with no __call__ of its own, got "
            f"{describe(transform)}"
        )
    values, sample = run(transform, (image,) if target is None else (image, target), rng)
    sample.open_if_possible()  # A last plain callable may have changed the size.
    result = Trace(sample.history, transform._settings)
    return values[0], None if target is None else values[1], result


def _show(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name}={_show(item)}" for name, item in value.items())
    if isinstance(value, tuple):
        return f"({', '.join(map(_show, value))})"
    return f"{value:.4g}" if isinstance(value, float) else str(value)
