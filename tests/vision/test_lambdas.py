"""Each row of the table in docs/lambdas.md, bit for bit against its lambda."""

import functools
import operator
import pickle
import re

import numpy as np
import pytest
import torch
import torch.nn.functional as F
import torchvision.transforms.functional as TF
from PIL import Image
from torchvision import transforms
from torchvision.transforms import v2

from picklable_transforms import vision

from ..helpers import ROOT, assert_same, noise

ROWS = re.findall(
    r"^\| `(lambda .*)` \| `(.*)` \|$", (ROOT / "docs/lambdas.md").read_text("utf-8"), re.M
)


def helper(img, size):
    return img.resize((size, size))


NAMES = {
    "F": F,
    "TF": TF,
    "Image": Image,
    "torch": torch,
    "transforms": transforms,
    "v2": v2,
    "vision": vision,
    "partial": functools.partial,
    "operator": operator,
    "helper": helper,
    "f": transforms.ToTensor(),
}


def inputs_for(parameter, path):
    images = [Image.fromarray(noise()).convert(mode) for mode in ("RGB", "L", "RGBA", "P")]
    images[2].save(path)
    tensors = [
        torch.from_numpy(noise(channels=count)).permute(2, 0, 1).contiguous() for count in (1, 3)
    ]
    floats = [tensor / 255 for tensor in tensors]
    arrays = [noise(), noise() / 7, noise(dtype=np.float32)]
    by_name = {
        "img": images,
        "path": [path],
        "crops": [transforms.FiveCrop(9)(images[0])],
        "array": arrays,
    }
    return {**by_name, "t": floats, "gray": floats[:1], "x": tensors + floats + arrays}[parameter]


def test_the_table_shows_every_class():
    shown = set(re.findall(r"vision\.(\w+)", " ".join(replacement for _, replacement in ROWS)))
    assert shown == set(vision.__all__)


@pytest.mark.parametrize("compose", [transforms.Compose, v2.Compose])
@pytest.mark.parametrize(("original", "replacement"), ROWS)
def test_replacement_is_exact(original, replacement, compose, tmp_path):
    theirs = compose([eval(original, dict(NAMES))])
    steps = eval(f"[{replacement}]", NAMES)
    ours = pickle.loads(pickle.dumps(compose(steps)))
    for x in inputs_for(re.match(r"lambda (\w+)", original)[1], tmp_path / "photo.png"):
        torch.manual_seed(0)
        expected = theirs(x)
        torch.manual_seed(0)
        actual = ours(x)
        assert_same(actual, expected)
        assert (actual is x) == (expected is x)


@pytest.mark.parametrize(
    ("step", "x", "error", "message"),
    [
        (
            vision.Divide(255),
            Image.new("L", (2, 2)),
            TypeError,
            "tensor or an array, got a PIL image",
        ),
        (vision.ConvertMode(), torch.zeros(2), TypeError, "expected a PIL image, got .*tensor"),
        (vision.View((7,)), torch.zeros(2), ValueError, r"shape \(2,\)"),
        (vision.StackCrops(torch.neg), None, TypeError, "on None"),
    ],
)
def test_bad_input_is_named(step, x, error, message):
    with pytest.raises(error, match=f"{type(step).__name__}.*{message}"):
        step(x)
