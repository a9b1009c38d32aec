"""Steps that run other steps."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from functools import cached_property, partial, reduce
from typing import Any

from .._compat import is_instance
from .._compat.pytorch import has_hooks
from .._transforms.calling import Caller, check_step, keeps_call_of
from .._transforms.checks import blame, check_choice, check_flag, check_number
from .._transforms.pipeline import check_steps, step_name
from .._transforms.randomness import GlobalSource, Rng
from .._transforms.values import Array
from .._workers.lambdas.from_lambda import wrap_function
from .arguments import as_sequence
from .borrowed import albumentations_steps, torchvision_steps
from .builtin import Builtin
from .draws import Source, as_generator, permutation, source_for, torch_following, weighted_index
from .parts.boxes import BOX_FORMATS, BoxFormat
from .parts.settings import DEFAULT_FILL, DEFAULT_FORMAT, DEFAULTS, KINDS, Kind, Settings
from .planner import Planner, has_steps, plan_steps
from .plans import Form, Plan, Planned, form_of, run_all
from .sample import Sample
from .step import GeometricStep, Step

_MOST_CALLERS = 256


class _Container(Builtin):
    """`transforms` is a list that the user may edit, so each call checks what depends on it."""

    transforms: Sequence[Callable[..., Any]]

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.transforms, tuple):
            vars(self)["transforms"] = list(self.transforms)

    def validate(self) -> None:
        super().validate()
        steps = self.transforms
        check_steps(tuple(steps) if _is_list_of_modules(steps) else steps)
        _ = self._settings  # Nested containers that disagree fail now, and not at the first call.

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if isinstance(self.transforms, list):
            state["transforms"] = tuple(map(wrap_function, self.transforms))
        return state

    @property
    def _settings(self) -> Settings:
        nested = map(self._as_ours, filter(has_steps, self.transforms))
        inner = [step._settings for step in nested if step]
        return reduce(Settings.around, inner, self._own_settings(inner))

    def _own_settings(self, inner: list[Settings]) -> Settings:
        """The first `inner` settings with a format or fill of their own, or else the defaults.

        Only Compose has such arguments, so the other containers adopt a nested Compose's.
        """
        non_default = (
            settings
            for settings in inner
            if settings._replace(per_object=(), declared={}) != DEFAULTS
        )
        return next(non_default, DEFAULTS)

    def _as_ours(self, step: Any) -> Step | None:
        """`step`, if it joins fusion. A container of torch's is run as ours of the same name."""
        if keeps_call_of(step, Step):
            return None if has_hooks(step) else step
        if name := torchvision_steps.container_name(step):
            container = object.__new__(_BY_NAME[name])
            steps = getattr(step, "transforms", step)
            vars(container).update(transforms=[*steps], p=getattr(step, "p", None))
            vars(container)["_callers"] = self._callers
            return container
        return None

    def _whole_plan(self, form: Form) -> Plan | None:
        if type(self.transforms) is not list:
            return None
        plan = plan_steps(self.transforms, 0, form)
        return plan if plan.count == len(self.transforms) else None

    def _plan(self, form: Form) -> Planned | None:
        """The steps may run in any order, or not at all, so none may change the form."""
        if not (plan := self._whole_plan(form)):
            return None
        for index in range(plan.count):
            alone = plan_steps(self.transforms[index : index + 1], 0, form)
            keeps_form = alone.form._replace(has_resampled=form.has_resampled) == form
            if not (alone.operations and keeps_form):
                return None

        def run(pixels: Array, source: Source) -> Array:
            chosen = [plan.operations[index] for index in self._choose(source)]
            return run_all(chosen, pixels, source)

        return run, plan.form

    def _choose(self, source: Source) -> Sequence[int]:
        """The indices of the steps to run this time."""
        raise NotImplementedError

    def _run(self, indices: Iterable[int], sample: Sample, source: Source) -> None:
        for index in indices:
            step = self.transforms[index]
            try:
                if ours := self._as_ours(step):
                    ours._edit(sample, source)
                else:
                    self._run_foreign(step, sample, source)
                    sample.history.draws.append((step_name(index, step), None))
                if not sample.fuses:
                    sample.flush()
            except Exception as error:
                blame(error, step_name(index, step))
                raise

    def _run_foreign(self, step: Callable[..., Any], sample: Sample, source: Source) -> None:
        if albumentations_steps.is_step(step):
            albumentations_steps.run(step, sample, source)
        elif torchvision_steps.is_step(step):
            torchvision_steps.run(step, sample, source)
        else:
            is_given = isinstance(source, Rng) and type(source) is not GlobalSource
            may_draw = is_instance(step, "torch.nn", "Module") and type(step).__name__ != "Identity"
            if self._caller_of(step).takes_rng(is_given):
                step = partial(step, rng=as_generator(source))
            with torch_following(source) if may_draw else nullcontext():
                sample.pass_to(step)

    @cached_property
    def _callers(self) -> dict[int, Caller]:
        return {}

    def _caller_of(self, step: Callable[..., Any]) -> Caller:
        """Reading a signature is slow. A Caller keeps its step alive, and so its id in use."""
        if (caller := self._callers.get(id(step))) is None:
            check_step("it", step)
            if len(self._callers) > _MOST_CALLERS:
                self._callers.clear()
            caller = self._callers[id(step)] = Caller(step)
        return caller


def _is_list_of_modules(value: object) -> bool:
    return any(is_instance(value, "torch.nn", name) for name in ("ModuleList", "Sequential"))


class Compose(_Container):
    """Run steps in order. Neighbouring catalogue steps resample the image once.

    Args:
        transforms: The steps, which may be torchvision's or albumentations'. Any other callable is
            called as the pipeline was, and gets plain boxes as corners in pixels.
        box_format: The format of the input's boxes: "xyxy" (VOC), "xywh" (COCO), "cxcywh", or
            "yolo", which is cxcywh in fractions of the image. torchvision's `BoundingBoxes` carry
            their own format, which is used instead.
        output_format: The format of the result's boxes, with the same choices. By default,
            `BoundingBoxes` keep theirs.
        per_object: Further keys of the target that have one entry for each object. When an object
            is removed, so is its entry.
        fuse: If False, the image is computed after every step.
        mask_fill: What a semantic mask gets outside the image, such as the class to ignore. By
            default 0, or for a tv_tensor or a PIL image the `fill` of each step, as in v2.
        additional_targets: The kind of each further key that follows the image: "image",
            "semantic_mask", "masks", "boxes" or "keypoints". None lets a key pass through.
    """

    box_format: BoxFormat = "xyxy"
    output_format: BoxFormat = DEFAULT_FORMAT
    per_object: Sequence[str] = ()
    fuse: bool = True
    mask_fill: float = DEFAULT_FILL
    additional_targets: Mapping[Any, Kind | None] | None = None

    def validate(self) -> None:
        check_choice("box_format", self.box_format, BOX_FORMATS)
        check_choice("output_format", self.output_format, BOX_FORMATS)
        keys = self.per_object
        if not isinstance(keys, tuple) or not all(isinstance(key, str) for key in keys):
            raise TypeError(f"expected per_object to be a list of keys, got {keys!r}")
        check_flag("fuse", self.fuse)
        check_number("mask_fill", self.mask_fill)
        if not isinstance(self.additional_targets, Mapping | None):
            raise TypeError(
                f"expected additional_targets to be a dict, got {self.additional_targets!r}"
            )
        for key, kind in (self.additional_targets or {}).items():
            check_choice(f"the kind of {key!r}", kind, (*KINDS, None))
        super().validate()

    def _own_settings(self, inner: list[Settings]) -> Settings:
        return self._given_settings

    @cached_property
    def _given_settings(self) -> Settings:
        formats, declared = (self.box_format, self.output_format), self.additional_targets or {}
        return Settings(*formats, self.per_object, self.mask_fill, declared)

    def _edit(self, sample: Sample, source: Source) -> None:
        outer_fuses, steps = sample.fuses, self.transforms
        sample.fuses = outer_fuses and self.fuse
        if sample.step is self and sample.is_lone and type(steps) is list:
            self._run_with_plans(steps, sample, source)
        else:
            self._run(range(len(steps)), sample, source)
        sample.fuses = outer_fuses

    def _call(self, inputs: tuple[Any, ...], rng: Rng | None) -> Any:
        """Where one plan does it all, a Sample would add a tenth to the time."""
        steps, form = self.transforms, len(inputs) == 1 and form_of(inputs[0])
        plan = form and type(steps) is list and self._current_planner(steps)[0, form]
        if not plan or plan.count < len(steps) or has_hooks(self):
            return super()._call(inputs, rng)
        try:
            return plan.run(inputs[0], source_for(rng))
        except Exception as error:
            blame(error, type(self).__name__)
            raise

    def _current_planner(self, steps: list[Any]) -> Planner:
        planner = vars(self).get("_planner")
        if planner is None or not planner.is_current():
            planner = vars(self)["_planner"] = Planner(steps)
        return planner

    def _run_with_plans(self, steps: list[Any], sample: Sample, source: Source) -> None:
        planner, index = self._current_planner(steps), 0
        while index < len(steps):
            form = sample.is_lone and form_of(sample.values[0])
            if form and (plan := planner[index, form]):
                sample.take_own_image(plan.run(sample.values[0], source))
                index += plan.count
            else:
                self._run([index], sample, source)
                index += 1

    def _plan(self, form: Form) -> Planned | None:
        plan = self._whole_plan(form)
        if plan is None:
            return None
        return partial(run_all, plan.operations) if plan.operations else None, plan.form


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

    def _edit(self, sample: Sample, source: Source) -> None:
        if self.transforms and isinstance(self.transforms[0], GeometricStep):
            sample.scene.read_pictures()  # So that a bad input fails even when it is skipped.
        chosen = self._choose(source)
        self._record(sample, {"applied": bool(chosen)})
        self._run(chosen, sample, source)

    def _choose(self, source: Source) -> Sequence[int]:
        return range(len(self.transforms)) if source.random() < self.p else ()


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

    def _edit(self, sample: Sample, source: Source) -> None:
        chosen = self._choose(source)
        self._record(sample, {"index": chosen[0]})
        self._run(chosen, sample, source)

    def _choose(self, source: Source) -> Sequence[int]:
        return [weighted_index(source, [*map(float, self._weights())])]


class RandomOrder(_Container):
    """Run all of the steps, in a random order.

    Args:
        transforms: The steps, as in `Compose`.
    """

    def _edit(self, sample: Sample, source: Source) -> None:
        order = self._choose(source)
        self._record(sample, {"order": tuple(order)})
        self._run(order, sample, source)

    def _choose(self, source: Source) -> Sequence[int]:
        return permutation(source, len(self.transforms))


_BY_NAME: dict[str, type[_Container]] = {
    cls.__name__: cls for cls in (Compose, RandomApply, RandomChoice, RandomOrder)
}
