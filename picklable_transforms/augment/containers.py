"""Steps that run other steps."""

from bisect import bisect
from collections.abc import Iterable, Sequence
from functools import cached_property, reduce
from itertools import accumulate

from .._transforms.calling import keeps_call_of
from .._transforms.checks import blame, check_choice, check_flag, check_number
from .._transforms.pipeline import Pipeline
from .._transforms.randomness import Rng
from .._transforms.values import describe
from .arguments import as_sequence
from .boxes import BOX_FORMATS, BoxFormat
from .sample import Sample
from .settings import Settings
from .step import Step
from .torchvision_steps import call_v2_step, is_v2_step


class _Container(Pipeline, Step):
    def validate(self) -> None:
        super().validate()
        _ = self._settings  # Nested containers that disagree fail now, and not at the first call.

    @cached_property
    def _settings(self) -> Settings:
        inner = [step._settings for step in self._fusable if step]
        return reduce(Settings.around, inner, self._own_settings(inner))

    def _own_settings(self, inner: list[Settings]) -> Settings:
        """The first `inner` settings with a format or fill of their own, or else the defaults.

        RandomApply and RandomChoice have no such arguments, so they adopt a nested Compose's.
        """
        non_default = (each for each in inner if each._replace(per_object=()) != Settings())
        return next(non_default, Settings())

    @cached_property
    def _fusable(self) -> list[Step | None]:
        """Each step, or None in place of one that must be called as a plain callable."""
        return [step if keeps_call_of(step, Step) else None for step in self.transforms]

    def _run(self, indices: Iterable[int], sample: Sample, rng: Rng) -> None:
        for index in indices:
            try:
                if step := self._fusable[index]:
                    step._apply(sample, rng)
                else:
                    self._call(index, sample, rng)
                if not sample.fuses:
                    sample.flush()
            except Exception as error:
                blame(error, self._step_name(index))
                raise

    def _call(self, index: int, sample: Sample, rng: Rng) -> None:
        values = sample.hand_over()
        if is_v2_step(step := self.transforms[index]):
            result = call_v2_step(step, *values)
        else:
            result = self._callers[index](*values, rng=rng)
        if len(values) == 2 and not (isinstance(result, tuple | list) and len(result) == 2):
            raise TypeError(f"expected it to return (image, target), got {describe(result)}")
        sample.take_back((result,) if len(values) == 1 else tuple(result))
        sample.history.draws.append((self._step_name(index), None))


class Compose(_Container):
    """Run steps in order. Neighbouring catalogue steps resample the image once.

    Args:
        transforms: The steps. Any other callable, lambdas included, is called as the pipeline
            was, with `(image, target)` or `(image)`, and gets boxes as corners in pixels.
        box_format: The format of the input's boxes: "xyxy" (VOC), "xywh" (COCO), "cxcywh", or
            "yolo", which is cxcywh in fractions of the image. torchvision's `BoundingBoxes` carry
            their own format, which is used instead.
        output_format: The format of the result's boxes, with the same choices.
        per_object: Further keys of the target that have one entry for each object. When an object
            is removed, so is its entry.
        fuse: If False, the image is computed after every step.
        mask_fill: What a semantic mask gets outside the image, such as the class to ignore.
    """

    box_format: BoxFormat = "xyxy"
    output_format: BoxFormat = "xyxy"
    per_object: Sequence[str] = ()
    fuse: bool = True
    mask_fill: float = 0

    def validate(self) -> None:
        check_choice("box_format", self.box_format, BOX_FORMATS)
        check_choice("output_format", self.output_format, BOX_FORMATS)
        keys = self.per_object
        if not isinstance(keys, tuple) or not all(isinstance(key, str) for key in keys):
            raise TypeError(f"expected per_object to be a list of keys, got {keys!r}")
        check_flag("fuse", self.fuse)
        check_number("mask_fill", self.mask_fill)
        super().validate()

    def _own_settings(self, inner: list[Settings]) -> Settings:
        return Settings(self.box_format, self.output_format, self.per_object, self.mask_fill)

    def _apply(self, sample: Sample, rng: Rng) -> None:
        outer_fuses = sample.fuses
        sample.fuses = outer_fuses and self.fuse
        self._run(range(len(self.transforms)), sample, rng)
        sample.fuses = outer_fuses


class RandomApply(_Container):
    """Run all of the steps, or none.

    Args:
        transforms: The steps, as in `Compose`.
        p: The probability that they run, from 0 to 1.
    """

    p: float = 0.5

    def validate(self) -> None:
        super().validate()
        check_number("p", self.p, 0, 1)

    def _apply(self, sample: Sample, rng: Rng) -> None:
        if all(self._fusable):
            sample.open()  # So that a bad input fails even when the steps are skipped.
        if self._record(sample, {"applied": rng.random() < self.p})["applied"]:
            self._run(range(len(self.transforms)), sample, rng)


class RandomChoice(_Container):
    """Run one of the steps.

    Args:
        transforms: The steps, as in `Compose`.
        p: A weight of at least 0 for each step. By default, all steps are equally likely.
    """

    p: Sequence[float] | None = None

    def validate(self) -> None:
        super().validate()
        for weight in self._weights():
            check_number("each of p", weight, 0)
        if not any(self._weights()):
            raise ValueError("expected at least one transform whose weight is above 0")

    def _weights(self) -> list[float]:
        count = len(self.transforms)
        return [1] * count if self.p is None else as_sequence("p", self.p, (count,))

    def _apply(self, sample: Sample, rng: Rng) -> None:
        ends = list(accumulate(map(float, self._weights())))
        index = bisect(ends, rng.random() * ends[-1])
        self._record(sample, {"index": index})
        self._run([index], sample, rng)
