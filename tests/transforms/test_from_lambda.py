import collections
import copy
import dataclasses
import functools
import inspect
import math
import pickle
import random
import threading

import numpy as np
import pytest
from numpy.random import uniform

import picklable_transforms as pt

from ..helpers import assert_same, noise, run_python


def round_trip(obj):
    return pickle.loads(pickle.dumps(obj))


class Owner:
    def __init__(self):
        self.seed = None
        self.reseed = pt.from_lambda(lambda seed: setattr(self, "seed", seed))

    doubled = pt.from_lambda(lambda self: self.seed * 2)


def test_what_pickles_comes_back_as_it_is():
    for fn in (round_trip, math.sqrt, int, pt.Resize(), functools.partial(round_trip)):
        assert pt.from_lambda(fn) is fn
    wrapped = pt.from_lambda(lambda: 0)
    assert pt.from_lambda(wrapped) is wrapped is copy.deepcopy(wrapped)
    with pytest.raises(TypeError, match="expected a callable, got int"):
        pt.from_lambda(3)


def test_behaves_as_the_function():
    def scale(self, k=2, *, shift=1):
        return math.floor(self * k) + shift

    received = round_trip(pt.from_lambda(scale))
    assert (received(2), received(self=2, k=3, shift=0)) == (5, 6)
    assert (received.__name__, inspect.signature(received)) == ("scale", inspect.signature(scale))


def test_captured_values_keep_their_identity():
    owner = round_trip(Owner())
    owner.reseed(4)
    assert (owner.seed, owner.doubled()) == (4, 8)
    reseed = round_trip(Owner().reseed)
    reseed(5)
    assert reseed.__wrapped__.__closure__[0].cell_contents.reseed is reseed

    items, table = [], {}
    fn = pt.from_lambda(lambda x, table=table: (items, table))
    new_items, received, new_table = round_trip((items, fn, table))
    assert received(0)[0] is new_items and received(0)[1] is new_table


def test_recursion_and_captured_code():
    class Offset:
        value = 10

    def is_even(n):
        return n == 0 or is_odd(n - 1)

    def is_odd(n):
        return n != 0 and is_even(n - 1)

    steps, offset = {"all": [lambda x: x + 1, functools.partial(lambda k, x: k * x, 3)]}, Offset()
    fn = round_trip(
        pt.from_lambda(lambda x: ([f(x) for f in steps["all"]], is_even(x), offset.value))
    )
    assert fn(4) == ([5, 12], True, 10)


def test_local_classes_with_the_usual_decorators():
    @functools.cache
    def triangle(n):
        return n and n + triangle(n - 1)

    @dataclasses.dataclass
    class Config:
        n: int = 1

        @functools.cached_property
        def total(self):
            return triangle(self.n)

    config = Config(3)
    config.fn = pt.from_lambda(lambda: (config.total, dataclasses.asdict(config)))
    assert round_trip(config.fn)() == (6, {"n": 3})


def test_a_value_that_cannot_travel_is_still_an_error():
    lock = threading.Lock()
    fn = pt.from_lambda(lambda: lock.locked())
    assert fn() is False
    with pytest.raises(TypeError, match="lock"):
        pickle.dumps(fn)


def test_compose_and_lambda_wrap_by_themselves():
    std = 128.0
    step = lambda img, boxes=None, labels=None: (img / std, boxes, labels)
    assert_same(round_trip(pt.Compose([step, pt.Lambda(step)]))(noise())[0], noise() / std / std)
    assert_same(round_trip(pt.points.Compose([lambda xyz: xyz * std]))(np.eye(3)), np.eye(3) * std)


def test_what_is_typed_at_a_prompt_loads_elsewhere(tmp_path):
    typed = """
import math, pickle, picklable_transforms as pt
k = 3
def helper(x): return math.sqrt(x) * k
with open("fns", "wb") as file:
    pickle.dump([pt.from_lambda(lambda x: helper(x)), pt.from_lambda(helper)], file)
"""
    run_python("-c", typed, cwd=tmp_path)
    assert [fn(4) for fn in pickle.loads((tmp_path / "fns").read_bytes())] == [6, 6]


def test_what_belongs_to_a_library_stays_the_librarys():
    from os import environ
    from sys import modules, stderr

    default_generator = np.random.random.__self__
    owned = [environ, modules, stderr, default_generator]
    fn = pt.from_lambda(lambda out=stderr: [environ, modules, out, default_generator])
    assert all(ours is theirs for ours, theirs in zip(round_trip(fn)(), owned, strict=True))


class Jitter:
    def __init__(self, draw):
        self.draw = draw

    def __call__(self):
        return self.draw()


DRAWS = collections.OrderedDict(uniform=uniform)
JITTER = Jitter(random.random)


@pytest.mark.parametrize(
    "fn",
    [
        lambda: uniform(),
        lambda: DRAWS["uniform"](),
        lambda: JITTER(),
        lambda *, draw=random.random: draw(),
        random.random,
        functools.partial(np.random.normal, 0, 1),
        JITTER,
    ],
)
def test_draws_follow_the_seed_of_the_process_that_loads(fn):
    def draw(fn):
        random.seed(5), np.random.seed(5)
        return fn()

    random.seed(0), np.random.seed(0)
    received = round_trip(pt.from_lambda(fn))
    assert draw(received) == draw(fn)


def test_a_step_that_is_a_method_of_the_global_generator():
    received = round_trip(pt.points.Compose([np.random.permutation]))
    np.random.seed(3)
    expected = np.random.permutation(np.eye(30, 3))
    np.random.seed(3)
    assert_same(received(np.eye(30, 3)), expected)


def test_tracebacks_keep_their_file():
    assert round_trip(pt.from_lambda(lambda: 0)).__wrapped__.__code__.co_filename == __file__


def test_a_submodule_is_imported_where_the_code_loads(tmp_path):
    import xml.dom

    (tmp_path / "fn").write_bytes(pickle.dumps(pt.from_lambda(lambda: xml.dom.Node.TEXT_NODE)))
    code = "import pickle; print(pickle.load(open('fn', 'rb'))())"
    assert run_python("-c", code, cwd=tmp_path).stdout.strip() == "3"


def test_constant_slices_at_any_depth():
    fn = lambda rows: [(lambda: row[1:])() for row in rows[:2]]
    assert pickle.loads(pickle.dumps(pt.from_lambda(fn)))(["ab", "cd", "ef"]) == ["b", "d"]


def test_wrapped_functions_go_on_sharing_a_variable():
    count = 0

    def bump():
        nonlocal count
        count += 1

    bump, read = pickle.loads(pickle.dumps([pt.from_lambda(bump), pt.from_lambda(lambda: count)]))
    bump()
    assert (read(), count) == (1, 0)


def test_attributes_are_those_of_the_function():
    function = lambda: function.factor
    wrapped = pt.from_lambda(function)
    wrapped.factor, wrapped.__name__ = 3, "triple"
    for each in (wrapped, copy.copy(wrapped), pickle.loads(pickle.dumps(wrapped))):
        assert (each(), each.factor, each.__name__) == (3, 3, "triple")
    assert functools.wraps(pt.from_lambda(lambda: 0))(wrapped)() == 3
    del wrapped.factor
    assert not hasattr(function, "factor")
