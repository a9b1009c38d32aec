"""A user's step may work in place, and the caller's data stays as it was."""

import copy

import numpy as np
import pytest
from PIL import Image

from picklable_transforms import augment

from ..helpers import assert_same, noise


def erase(image, target):
    if isinstance(image, np.ndarray):
        image[...] = 0
    else:
        image.paste(0, (0, 0, *image.size))
    target["boxes"][0][0] = target["masks"][...] = target["other"]["ids"][...] = 0
    target["added"] = 1
    return image, target


@pytest.mark.parametrize("as_image", [np.array, Image.fromarray])
@pytest.mark.parametrize(
    "before",
    [[], [augment.RandomHorizontalFlip(0)], [augment.CenterCrop(20)], [lambda *pair: pair]],
    ids=["nothing", "no flip", "a crop", "a lambda"],
)
def test_the_callers_inputs_are_out_of_reach(as_image, before):
    target = {"boxes": [[12, 8, 20, 20]], "masks": np.ones((1, 30, 40), bool)}
    inputs = as_image(noise()), {**target, "other": {"ids": np.ones(3)}}
    expected = copy.deepcopy(inputs)
    assert augment.Compose([*before, erase])(*inputs)[1]["added"] == 1
    assert_same(inputs, expected)
