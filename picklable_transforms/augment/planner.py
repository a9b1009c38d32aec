"""Finding which steps of a pipeline a Plan can run, and noticing when that may have changed."""

import sys
from collections.abc import Iterator, Sequence
from typing import Any

from .._compat.pytorch import has_hooks
from .._transforms.pipeline import step_name
from .builtin import EDITS, Builtin, is_ours
from .plans import Form, Operation, Plan
from .step import GeometricStep, Step


def plan_steps(steps: Sequence[Any], start: int, form: Form) -> Plan:
    """The plan for as many of `steps` as have one, from `start` on."""
    operations: list[tuple[str, Operation]] = []
    count, moves_first = 0, False
    for index, step in enumerate(steps[start:], start):
        is_plain = isinstance(step, Builtin) and is_ours(type(step)) and not has_hooks(step)
        planned = is_plain and step._plan(form)
        if not planned:
            break
        (operation, form), count = planned, count + 1
        if operation:
            moves_first |= not operations and isinstance(step, GeometricStep)
            operations.append((step_name(index, step), operation))
    return Plan(operations, form, count, moves_first)


class Planner(dict[tuple[int, Form], Plan | None]):
    """The plan for each place in `steps` and each form, made when it is first asked for."""

    def __init__(self, steps: list[Any]) -> None:
        self._steps, self._stamp = steps, _stamp()
        self._lists = [*_lists_in(steps)]
        self._kept = [[*steps] for steps in self._lists]  # Which keeps the ids in use.
        self._ids = [[*map(id, steps)] for steps in self._lists]

    def is_current(self) -> bool:
        ids = [[*map(id, steps)] for steps in self._lists]
        return self._ids == ids and self._stamp == _stamp()

    def __missing__(self, key: tuple[int, Form]) -> Plan | None:
        plan = plan_steps(self._steps, *key)
        later = self._steps[key[0] + plan.count :]
        # A plan that ends before a step of the engine would only convert the image there and back.
        ends_well = not later or plan.form.functions or not isinstance(later[0], Step)
        splits_a_run = plan.form.has_resampled and any(map(_may_join, later))
        self[key] = result = plan if plan.count and ends_well and not splits_a_run else None
        return result


def _stamp() -> object:
    """All else that plans depend on."""
    torch = sys.modules.get("torch")
    return EDITS.count, torch and torch.get_default_dtype()


def _may_join(step: object) -> bool:
    return isinstance(step, GeometricStep) or has_steps(step)


def has_steps(step: object) -> bool:
    return "transforms" in getattr(step, "__dict__", ()) or type(step).__name__ == "Sequential"


def _lists_in(steps: list[Any]) -> Iterator[list[Any]]:
    yield steps
    for step in steps:
        if isinstance(step, Builtin) and type(inner := vars(step).get("transforms")) is list:
            yield from _lists_in(inner)
