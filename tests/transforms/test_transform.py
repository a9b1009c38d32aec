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


def nested(depth):
    data = []
    for _ in range(depth):
        data = [data]
    return data


@pytest.mark.parametrize(
    ("mean", "message"),
    [
        (nested(100_000), "nested too deeply"),
        ({"array": [[1], [1, 2]], "dtype": "float32"}, "from_config: "),
        ({"array": ["1"], "dtype": "float32"}, "array of numbers"),
        ({"array": [1], "dtype": "object"}, "dtype of numbers"),
        ({"array": [1], "dtype": "no such"}, "no such"),
        ({"array": [1.5], "dtype": "int8"}, "fit in int8"),
        ({"dict": [1]}, "list of pairs"),
        ({"transform": 3, "arguments": {}}, "'transform' to be a name"),
        (10**400, "a number"),
    ],
    ids=range(9),
)
@pytest.mark.filterwarnings("ignore:Creating an ndarray from ragged")
def test_bad_values_in_a_config_are_refused(mean, message):
    config = {**pt.to_config(pt.SubtractMeans(1)), "arguments": {"mean": mean}}
    with pytest.raises((TypeError, ValueError), match=message):
        pt.from_config(config)


def test_a_damaged_config_gives_a_transform_or_a_clear_error():
    steps = [
        pt.Resize((3, 4)),
        pt.Expand(np.ones(3)),
        pt.ScaleStd(np.float32(2)),
        Cutout(1, {1: 2}),
    ]
    text, rng = json.dumps(pt.to_config(pt.Compose(steps))), seeded(0)
    junk = [None, -1, 1e400, "", "x", [], [[]], {}, {"dict": 1}, {"scalar": [], "dtype": "i1"}]
    refused = 0
    for _ in range(500):
        holder = config = json.loads(text)
        while True:
            keys = list(holder) if isinstance(holder, dict) else range(len(holder))
            key = keys[rng.integers(len(keys))]
            if not (holder[key] and isinstance(holder[key], dict | list)) or rng.random() < 0.2:
                break
            holder = holder[key]
        holder[key] = junk[rng.integers(len(junk))]
        try:
            assert isinstance(pt.from_config(config, [Cutout]), pt.Transform)
        except (TypeError, ValueError) as error:
            assert str(error).startswith("from_config: ")
            refused += 1
    assert refused > 400
