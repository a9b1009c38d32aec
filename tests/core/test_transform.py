import copy
import json
import pickle
import sys

import numpy as np
import pytest

import picklable_transforms as pt

from ..helpers import noise, run_python, seeded


class Cutout(pt.Transform):
    size: int = 8
    options: dict | None = None

    def validate(self):
        if self.size < 1:
            raise ValueError(f"expected a positive size, got {self.size}")

    def __call__(self, image, boxes=None, labels=None, *, rng=None):
        return image, boxes, rng


def test_a_subclass_gets_every_promise():
    cutout = Cutout(3, {"fill": [1, 2]})
    config = json.loads(json.dumps(pt.to_config(pt.Compose([cutout]))))
    assert pt.from_config(config, classes=[Cutout]).transforms == (cutout,)
    assert cutout == eval(repr(cutout)) == pickle.loads(pickle.dumps(cutout)) == copy.copy(cutout)
    assert cutout != Cutout(4, {"fill": (1, 2)})
    with pytest.raises(ValueError, match="Cutout: expected a positive size, got 0"):
        Cutout(0)


def test_compose_passes_its_generator_on():
    rng = seeded(0)
    assert pt.Compose([pt.Lambda(Cutout())])(noise(), rng=rng)[2] is rng
    assert pt.Compose([Cutout()])(noise(), rng=rng)[2] is rng
    assert pt.Compose([Cutout()])(noise())[2] is None
    with pytest.raises(TypeError, match="Generator, got 7"):
        pt.RandomMirror()(noise(), rng=7)


def test_a_constructor_of_its_own_is_refused():
    with pytest.raises(TypeError, match="annotated class attributes"):
        type("Own", (pt.Transform,), {"__init__": lambda self: None})


def test_later_changes_to_an_argument_do_not_reach_the_transform():
    mean, steps = np.ones(3), [pt.RandomMirror()]
    subtract, compose = pt.SubtractMeans(mean), pt.Compose(steps)
    mean[0], steps[0] = 5, None
    assert (subtract, compose) == (pt.SubtractMeans([1, 1, 1]), pt.Compose([pt.RandomMirror()]))


def test_config_refuses_code_and_names_where_it_is():
    with pytest.raises(TypeError, match=r"Compose.transforms\[1\]"):
        pt.to_config(pt.Compose([pt.RandomMirror(), print]))


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"version": 1, "transform": "this.s", "arguments": {}}, "unknown transform 'this.s'"),
        ({"version": 2, "transform": "Resize", "arguments": {}}, "version 1, got 2"),
        ({"version": 1, "transform": "Resize"}, "cannot read"),
        ({"version": 1}, "the key 'transform'"),
        (
            {"version": 1, "transform": "picklable_transforms.Resize", "arguments": {"size": 0}},
            "size",
        ),
    ],
)
def test_bad_configs_are_refused(config, message):
    with pytest.raises(ValueError, match=message):
        pt.from_config(config)
    assert "this" not in sys.modules


@pytest.mark.parametrize(
    ("use", "absent"),
    [
        ("pt", "numpy cv2 torch"),
        ("pt.points.RandomScale(), pt.vision.Add(1), pt.SeedWorker(), pt.diagnose", "cv2 torch"),
        ("pt.TrainAugmentation(300), pt.augment.Resize(8), pt.preview", "torch"),
    ],
)
def test_heavy_packages_load_only_when_used(use, absent):
    code = f"import sys, picklable_transforms as pt; {use}; print(*sys.modules)"
    assert not set(absent.split()) & set(run_python("-c", code).stdout.split())
