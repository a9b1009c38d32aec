"""The base of the detection transforms, and the Compose that fuses them."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from .._transforms.calling import Caller, check_step, keeps_call_of
from .._transforms.checks import blame, check_flag
from .._transforms.pipeline import Pipeline
from .._transforms.randomness import Rng, random_source
from .._transforms.transform import Transform
from .._transforms.values import describe
from .sample import Sample

_TRY_AUGMENT = (
    ". For steps of (image) or (image, target), such as torchvision's, use "
    "picklable_transforms.augment.Compose"
)


class Step(Transform):
    """The base of every step. A step moves the boxes at once, but queues its work on pixels."""

    def __call__(
        self,
        image: Any = None,
        boxes: Any = None,
        labels: Any = None,
        *,
        rng: Rng | None = None,
        img: Any = None,  # pytorch-ssd's name for `image`.
    ) -> tuple[Any, Any, Any]:
        if img is not None and image is not None:
            raise TypeError(f"{type(self).__name__}: got both image and img, which are the same")
        sample = Sample(image if img is None else img, boxes, labels)
        try:
            self._run(sample, random_source(rng))
        except Exception as error:
            blame(error, type(self).__name__)
            raise
        return sample.unload()

    def _run(self, sample: Sample, rng: Rng) -> None:
        sample.check_annotations()
        self._apply(sample, rng)

    def _apply(self, sample: Sample, rng: Rng) -> None:
        raise NotImplementedError


class Compose(Pipeline, Step):
    """Run steps in order.

    Args:
        transforms: The steps. Any `(image, boxes, labels)` callable is one, lambdas included, and
            may change them in place.
        fuse: Whether neighbouring catalogue steps share their passes over the pixels. The result is
            the same to within float32 rounding, which HSV can magnify: keep hue and saturation
            steps before normalising.
    """

    fuse: bool = True

    def validate(self) -> None:
        super().validate()
        check_flag("fuse", self.fuse)

    @cached_property
    def _runs(self) -> list[Callable[[Sample, Rng], None] | None]:
        """Each step's `_run`, or None for a plain callable or a subclass with its own call."""
        return [step._run if keeps_call_of(step, Step) else None for step in self.transforms]

    def _run(self, sample: Sample, rng: Rng) -> None:
        for index, run in enumerate(self._runs):
            try:
                if run:
                    run(sample, rng)
                else:
                    _call(self._callers[index], sample, rng)
            except Exception as error:
                blame(error, self._step_name(index))
                raise
            if not self.fuse:
                sample.flush()


class Lambda(Step):
    """Make a function a step. It pickles even if the function is a lambda.

    Args:
        lambd: A function that takes and returns `(image, boxes, labels)`.
    """

    lambd: Callable[..., Any]

    def validate(self) -> None:
        check_step("lambd", self.lambd)

    @cached_property
    def _caller(self) -> Caller:
        return Caller(self.lambd)

    def _run(self, sample: Sample, rng: Rng) -> None:
        _call(self._caller, sample, rng)


def _call(step: Caller, sample: Sample, rng: Rng) -> None:
    try:
        result = step(*sample.hand_over(), rng=rng)
    except TypeError as error:
        if step.has_room_for(3):
            raise
        raise TypeError(
            f"expected it to take (image, boxes, labels): {error}{_TRY_AUGMENT}"
        ) from None
    if not isinstance(result, tuple | list) or len(result) != 3:
        raise TypeError(
            f"expected it to return (image, boxes, labels), got {describe(result)}{_TRY_AUGMENT}"
        )
    sample.load(*result)
