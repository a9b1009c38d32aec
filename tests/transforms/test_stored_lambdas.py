"""Lambdas that a release has pickled. 0.1.0 wrote the files of form 1, and 0.2.0 the others."""

import pickle
import sys

import numpy as np
import pytest

import picklable_transforms as pt

from ..helpers import ROOT, assert_same

pytestmark = pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="they hold its bytecode")


def unpickled(name):
    return pickle.loads((ROOT / "tests" / "fixtures" / f"{name}.pkl").read_bytes())


@pytest.mark.parametrize("form", [1, 2])
def test_a_lambda(form):
    assert_same(unpickled(f"wrapped-lambda-{form}")(np.eye(3)), np.eye(3) * 3)


@pytest.mark.parametrize("form", [1, 2])
def test_pipelines_give_what_they_gave_in_their_release(form):
    """They hold closures, partials, local classes, caches, globals and nested pipelines."""
    rows = unpickled(f"pipelines-with-lambdas-{form}")
    assert {"ssd", "points", "vision"} <= rows.keys()
    for stored, given, given_dtype, expected, dtype in rows.values():
        for data in (stored, pickle.dumps(pickle.loads(stored))):
            result = pickle.loads(data)(np.array(given, given_dtype))
            assert_same(
                result[0] if isinstance(result, tuple) else result, np.array(expected, dtype)
            )


def test_local_subclasses_and_our_own_functions():
    """It doubles the image's size, crops 8 x 8 with a padding of 8, and resizes to 9."""
    stored = unpickled("local-steps-2")
    assert_same(stored.transforms[0](np.eye(3)).shape, (6, 6))
    assert stored.transforms[2] == pt.augment.RandomCrop(8, padding=8)
    assert stored(np.ones((9, 9, 3), np.uint8)).shape == (9, 9, 3)
