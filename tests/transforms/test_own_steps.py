"""What someone who writes a step can count on."""

import copy
import dataclasses
import functools
import inspect
import pickle
import random

import cloudpickle
import numpy as np
import pytest

import picklable_transforms as pt
from picklable_transforms import augment, points

from ..helpers import noise, seeded

# Each container, as a function that runs a step in it.
CONTAINERS = {
    "Compose": lambda step, **rng: pt.Compose([step])(noise(), **rng),
    "Lambda": lambda step, **rng: pt.Lambda(step)(noise(), **rng),
    "nested": lambda step, **rng: pt.Compose([pt.Compose([pt.Lambda(step)])])(noise(), **rng),
    "augment": lambda step, **rng: augment.Compose([step])(noise(), **rng),
    "RandomApply": lambda step, **rng: augment.RandomApply([step], 1)(noise(), **rng),
    "RandomChoice": lambda step, **rng: augment.RandomChoice([step])(noise(), **rng),
    "points": lambda step, **rng: points.Compose([step])(np.ones((5, 3)), **rng),
}
in_each_container = pytest.mark.parametrize("run", CONTAINERS.values(), ids=CONTAINERS)
received = []


def record(*inputs, rng=None):
    received.append(rng)
    return inputs if len(inputs) > 1 else inputs[0]


class Records:
    def __call__(self, *inputs, rng):
        return record(*inputs, rng=rng)


def decorated(function):
    return functools.wraps(function)(lambda *inputs, **options: function(*inputs, **options))


@in_each_container
@pytest.mark.parametrize(
    "step",
    [
        record,
        lambda *inputs, rng=np.random: record(*inputs, rng=rng),
        Records(),
        Records().__call__,
        functools.partial(record),
        functools.partial(lambda *inputs, unused, rng: record(*inputs, rng=rng), unused=1),
        pt.from_lambda(Records()),
        decorated(record),
    ],
)
def test_any_callable_with_an_rng_parameter_gets_the_source(run, step):
    rng = seeded(0)
    run(step, rng=rng)
    run(step)
    assert received[-2] is rng
    default = inspect.signature(step).parameters["rng"].default
    if default is inspect.Parameter.empty:
        assert isinstance(received[-1], np.random.Generator)
    else:
        assert received[-1] is default


@in_each_container
def test_other_callables_are_called_as_they_are(run):
    takes_no_keywords = functools.wraps(record)(lambda *inputs: record(*inputs))
    for step in (lambda *inputs, **options: record(*inputs, **options), takes_no_keywords):
        run(step, rng=seeded(0))
        assert received[-1] is None
    run(functools.partial(record, rng=(0, 255)), rng=seeded(0))  # Here it is short for "range".
    assert received[-1] == (0, 255)


@in_each_container
def test_a_default_generator_yields_only_to_a_given_one(run):
    own, given = seeded(0), seeded(1)
    run(functools.partial(record, rng=own))
    run(functools.partial(record, rng=own), rng=given)
    assert received[-2:] == [own, given]


def falls_back_with_or(*inputs, rng=None):
    np.random.normal()
    return record(*inputs, rng=rng or random)


def falls_back_by_assignment(*inputs, rng=None):
    if rng is None:
        rng = random
    return (lambda: record(*inputs, rng=rng))()


class FallsBackOnAttribute(pt.Transform):
    def __call__(self, *inputs, rng=None):
        first, rng = inputs[0], rng or self.source
        return record(first, *inputs[1:], rng=rng)

    source = random


@in_each_container
@pytest.mark.parametrize(
    "step",
    [
        falls_back_with_or,
        falls_back_by_assignment,
        lambda *inputs, other=1, rng=None: record(*inputs, rng=(other, rng or random)[1]),
        FallsBackOnAttribute(),
        FallsBackOnAttribute().__call__,
        functools.partial(decorated(falls_back_with_or)),
    ],
)
def test_a_step_keeps_its_own_fallback_unless_a_generator_is_given(run, step):
    given = seeded(0)
    run(step)
    run(step, rng=given)
    assert received[-2:] == [random, given]


def test_the_global_source_has_every_method_of_a_generator_and_follows_the_seed():
    def draws(rng):
        cube = np.arange(24).reshape(2, 3, 4)
        return [
            rng.integers(1000, size=3, endpoint=True).tolist(),
            rng.random(2, dtype=np.float32).tolist(),
            rng.standard_normal(2, dtype=np.float32).tolist(),
            rng.choice(cube, 2, axis=2).tolist(),
            rng.permutation(cube, axis=1).tolist(),
            rng.permuted(cube).tolist(),
        ]

    source = pt.random_source()
    assert isinstance(source, np.random.Generator)
    assert [*map(np.shape, draws(source))] == [*map(np.shape, draws(seeded(0)))]
    results = []
    for seed in (1, 1, 2):
        np.random.seed(seed)
        results.append([*draws(source), source.spawn(1)[0].random()])
    assert results[0] == results[1] != results[2]


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.random(3),
        lambda rng: rng.normal(0, 2, 3),
        lambda rng: rng.uniform(0, 2, 3),
        lambda rng: rng.choice(99, 3),
        lambda rng: rng.permutation(9),
        lambda rng: rng.randint(99, size=3),
    ],
)
def test_the_global_source_draws_what_np_random_draws(draw):
    np.random.seed(3)
    expected = draw(np.random)
    for source in (pt.random_source(), pickle.loads(pickle.dumps(pt.random_source()))):
        np.random.seed(3)
        assert draw(source).tolist() == expected.tolist()


class Applies(pt.Transform):
    function: object
    others: object = ()

    @functools.cached_property
    def table(self):
        return [self.function(value) for value in range(3)]


def test_lambdas_in_fields_pickle():
    step = 2
    transform = Applies(lambda x: x * step, [{"last": lambda x: -x}])
    loaded = pickle.loads(pickle.dumps(transform))
    assert (loaded.function(4), loaded.others[0]["last"](4)) == (8, -4)


def test_a_derived_attribute_is_made_again_and_not_stored():
    transform = Applies(abs)
    size = len(pickle.dumps(transform))
    assert transform.table == pickle.loads(pickle.dumps(transform)).table == [0, 1, 2]
    assert len(pickle.dumps(transform)) == size
    assert dataclasses.replace(transform, function=str).table == ["0", "1", "2"]
    with pytest.raises(AttributeError, match=r"immutable.*cached_property"):
        transform.other = 1


class Positive(pt.Transform):
    values: tuple

    def validate(self):
        received.append(self.values)
        if min(self.values) <= 0:
            raise ValueError("expected positive values")


class SkipsOurs(Positive):
    def __post_init__(self):
        object.__setattr__(self, "total", sum(self.values))


class CallsOurs(Positive):
    def __post_init__(self):
        super().__post_init__()
        object.__setattr__(self, "total", sum(self.values))


class Mixin:
    def __post_init__(self):
        object.__setattr__(self, "total", sum(self.values))


class Mixed(Mixin, Positive):
    pass


class Inherits(SkipsOurs):
    pass


@pytest.mark.parametrize("cls", [SkipsOurs, CallsOurs, Mixed, Inherits])
def test_post_init_cannot_skip_validate(cls):
    received.clear()
    transform = cls([1, 2])
    assert received == [(1, 2)]
    assert transform.total == copy.deepcopy(transform).total == 3
    with pytest.raises(ValueError, match=f"{cls.__name__}: expected positive values"):
        cls([0])


def test_validate_follows_the_last_of_several_post_inits():
    class Negates(SkipsOurs):
        def __post_init__(self):
            super().__post_init__()
            object.__setattr__(self, "values", [-value for value in self.values])

    assert Negates([-1]).values == (1,)
    with pytest.raises(ValueError, match="expected positive values"):
        Negates([1])


def test_a_local_subclass_travels_by_value():
    class Local(Positive):
        def __post_init__(self):
            object.__setattr__(self, "total", sum(self.values))

    loaded = pickle.loads(cloudpickle.dumps(Local([1, 2])))
    assert (loaded.values, loaded.total) == ((1, 2), 3)
    with pytest.raises(ValueError, match="expected positive values"):
        type(loaded)([0])


def test_a_transform_is_no_record_but_has_fields():
    transform = pt.Resize(4)
    assert not dataclasses.is_dataclass(transform)
    assert not dataclasses.is_dataclass(pt.Resize)
    assert [field.name for field in dataclasses.fields(transform)] == ["size"]
    assert dataclasses.asdict(transform) == {"size": 4}
    assert dataclasses.replace(transform, size=5) == pt.Resize(5)
