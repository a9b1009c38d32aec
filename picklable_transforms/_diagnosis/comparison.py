"""Trials of one plan side by side: with its own workers, and with those of the oracle.

The oracle is the real fork on Linux, and a copy of the program elsewhere.
"""

import dataclasses
import functools
import gc
import time
from collections.abc import Iterator
from typing import NamedTuple

from .._workers import hash_seed
from .differences import DATA, Difference, Field, Noise, differences
from .trial.fields import Step, Value
from .trial.observer import Observer
from .trial.plan import TrialPlan
from .trial.reading import is_queue_class
from .trial.running import Outcome, run_trial

# An unseeded coin may fall the same way twice. So before a difference counts, the oracle is run up
# to this many times more, as long as that is quick.
_REPEATS, _SECONDS_FOR_REPEATS = 6, 5
_COUNT = Step("the number of batches", "the number of batches")


class Mismatch(NamedTuple):
    number: int  # Of the batch, from 0.
    difference: Difference


class Comparison:
    """Making one runs the oracle, and then the plan itself. Further trials are run on demand."""

    def __init__(self, plan: TrialPlan, observer: Observer, timeout: float) -> None:
        self.plan, self.observer, self.timeout = plan, observer, timeout
        self.oracle = plan.for_oracle() if plan.requests or observer.places else None
        self.expected: Outcome | None = None
        self.obstacle: str | None = None  # Why there is nothing to compare with.
        self.ignored: dict[str, None] = {}  # The names of the fields that are not compared.
        self._noise, self._count = Noise(), 0
        queues = (link for link in observer.reading.links if is_queue_class(type(link)))
        if self.oracle and plan.requests and (queue := next(queues, None)) is not None:
            self.obstacle = f"each trial might take from its {type(queue).__name__}"
            self.oracle, self._count = None, plan.workers
        # The oracle goes first, so that any cache that compiled code writes is the right one.
        self._ask_oracle()
        if self.obstacle and plan.is_for_processes:  # Its calls fail anywhere, or would train.
            self.plan = plan = plan._replace(requests=(), has_all_requests=False)
            obstacle = self.obstacle
            self.oracle = plan.for_oracle()
            self._ask_oracle()
            self.obstacle = obstacle
        is_quiet = plan.is_for_processes  # The real ones are about to print the same.
        self.actual = run_trial(plan, observer, timeout, self._count, is_quiet)
        has_fork_failed = not self.expected and self.oracle_forks  # As with CUDA.
        if has_fork_failed and plan.is_plain and not (self.actual.failure or self.actual.halted):
            self.oracle, self._count = plan.as_under_run(), self.actual.asked
            self._ask_oracle()
        self.obstacle = self.obstacle or self.actual.halted

    def _ask_oracle(self) -> None:
        if self.oracle:
            observer = dataclasses.replace(self.observer, has_stored_generators=False)
            outcome = self._run(self.oracle, observer)
            failure = outcome.failure and outcome.failure.findings[0].message
            name = "fork" if self.oracle_forks else "a copy of the program"
            self.obstacle = outcome.halted or (failure and f"{name} fails: {failure}")
            if not self.obstacle:
                self.expected, self._count = outcome, outcome.asked

    @property
    def oracle_forks(self) -> bool:
        return bool(self.oracle and self.oracle.forks)

    def _run(self, plan: TrialPlan, observer: Observer | None = None) -> Outcome:
        if observer is None:
            observer = Observer(self.observer.reading, self.observer.switches)
            observer.unseeded_states = self.observer.unseeded_states
        observer = dataclasses.replace(observer, by_value=plan.by_value)
        if not plan.is_plain:  # Its generators are the parent's already.
            observer.unseeded_states = {}
        return run_trial(plan, observer, self.timeout, self._count)

    @functools.cached_property
    def close_look(self) -> tuple[Outcome, Outcome]:
        """The oracle and the plan once more, with all that may show a cause."""
        assert self.oracle
        observer = dataclasses.replace(self.observer, records_state=True, looks_closely=True)
        observer.has_stored_generators = False
        # The oracle comes last, so that a clock has moved between two of its trials.
        actual = self._run(self.plan, observer)
        return self._run(self.oracle, observer), actual

    @functools.cached_property
    def mismatches(self) -> list[Mismatch]:
        """The first difference in each field that is steady in the oracle."""
        if not self.oracle or not self._with(self.actual):
            return []
        self._take_noise(self._run(self.oracle))
        self._ignore_addresses()
        if not self._with(self.actual):
            return []
        oracle, again = self.close_look
        self._take_noise(oracle)
        confirmed = self._with(again if not again.failure else self.actual)
        for mismatch in self._with(self.actual).values():
            if mismatch.difference.field not in confirmed:
                self._ignore(mismatch.difference)
        deadline = time.monotonic() + _SECONDS_FOR_REPEATS
        for _ in range(_REPEATS):
            if self._with(self.actual) and time.monotonic() < deadline:
                self._take_noise(self._run(self.oracle))
        return list(self._with(self.actual).values())

    @functools.cached_property
    def is_cured_by_run(self) -> bool:
        """Whether the workers that `run` gives on Windows get the oracle's batches."""
        if self.expected is None or self.plan.by_value:
            return False
        if self.oracle and self.oracle.by_value:
            return True
        outcome = self._run(self.plan.as_under_run())
        if self._with(outcome) and self.oracle and self.actual.failure:  # No noise is known yet.
            self._take_noise(self._run(self.oracle))
        return not outcome.failure and not outcome.halted and not self._with(outcome)

    def fails_when_repeated(self) -> bool:
        """Whether the oracle has passed only because it came first, and has left something."""
        return self.expected is not None and self.close_look[0].failure is not None

    def depends_on_hash_seed(self) -> bool:
        """Whether the plan's workers are steady with their hash seeds, and change with another."""
        _, again = self.close_look
        if not self.plan.is_plain or self._between(self.actual, again):
            return False
        other = self._run(self.plan._replace(hash_seed=hash_seed.SEED))
        return bool(self._between(self.actual, other))

    def _take_noise(self, outcome: Outcome) -> None:
        assert self.expected
        for mismatch in _mismatches(self.expected, outcome):
            self._ignore(mismatch.difference)

    def _ignore_addresses(self) -> None:
        """An `id`, such as MONAI notes for each transform, is steady only within one run."""
        assert self.expected
        found = (mismatch.difference for mismatch in _mismatches(self.expected, self.actual))
        numbers = [
            (difference, int(text))
            for difference in found
            if (text := difference.shown()[1]).isdecimal()
        ]
        addresses = set(map(id, gc.get_objects())) if numbers else ()
        for difference, number in numbers:
            if number in addresses:
                self._ignore(difference)

    def _ignore(self, difference: Difference) -> None:
        if not self._noise.covers(difference):
            self.ignored[difference.field_name()] = None
            self._noise.add(difference)

    def _with(self, outcome: Outcome) -> dict[Field, Mismatch]:
        return self._between(self.expected, outcome) if self.expected else {}

    def _between(self, expected: Outcome, actual: Outcome) -> dict[Field, Mismatch]:
        found: dict[Field, Mismatch] = {}
        for mismatch in _mismatches(expected, actual):
            if not self._noise.covers(mismatch.difference):
                found.setdefault(mismatch.difference.field, mismatch)
        return found


def _mismatches(expected: Outcome, actual: Outcome) -> Iterator[Mismatch]:
    for number, pair in enumerate(zip(expected.batches, actual.batches, strict=False)):
        yield from (Mismatch(number, difference) for difference in differences(*pair))
    shorter = min(expected, actual, key=lambda outcome: len(outcome.batches))
    if shorter.is_whole and len(expected.batches) != len(actual.batches):
        counts = _count_of(expected), _count_of(actual)
        yield Mismatch(len(shorter.batches), Difference((_COUNT,), DATA, *counts))


def _count_of(outcome: Outcome) -> Value:
    return Value("int", None, f"{'' if outcome.is_whole else 'at least '}{len(outcome.batches)}")
