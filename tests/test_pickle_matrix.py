"""What every transform promises, for every transform."""

import copy
import dataclasses
import importlib.util
import inspect
import io
import json
import pickle
import pickletools
import typing

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader
from torchvision import tv_tensors

import picklable_transforms as pt
from picklable_transforms._helpers.storage import catalogue

from .helpers import START_METHODS, assert_same, seeded
from .samples import ARGUMENTS, BORROWED, build, inputs_for

HOMES = (pt, pt.augment, pt.points, pt.vision)
TRANSFORMS = [
    build(cls, arguments)
    for cls, choices in ARGUMENTS.items()
    for arguments in choices
    if "bucket" not in repr(arguments) or importlib.util.find_spec("fpsample")
]
every_transform = pytest.mark.parametrize("transform", TRANSFORMS, ids=lambda t: type(t).__name__)
BORROWED_CLASSES = [
    cls
    for cls in (getattr(pt.augment, name) for name in pt.augment.__all__)
    if inspect.isclass(cls)
    and issubclass(cls, pt.augment.Transform)
    and cls is not pt.augment.Transform
]


def outputs(transform, make_inputs=inputs_for):
    results = []
    for seed in range(4):
        np.random.seed(seed)
        torch.manual_seed(seed)
        result = transform(*make_inputs(transform))
        results.append(np.random.random() if result is None else result)  # SeedWorker only seeds.
    return results


def through_checkpoint(transform):
    file = io.BytesIO()
    torch.save({"transform": transform}, file)
    file.seek(0)
    with torch.serialization.safe_globals(pt.safe_globals()):
        return torch.load(file, weights_only=True)["transform"]


def test_every_public_transform_has_samples():
    public = [getattr(home, name) for home in HOMES for name in home.__all__]
    classes = {cls for cls in public if inspect.isclass(cls) and issubclass(cls, pt.Transform)}
    bases = {pt.Transform, pt.augment.ColorStep, pt.augment.GeometricStep}
    assert classes - bases == set(ARGUMENTS) == set(catalogue())


@pytest.mark.parametrize("cls", ARGUMENTS, ids=lambda cls: cls.__name__)
def test_samples_vary_every_default(cls):
    for field in dataclasses.fields(cls):
        values = [repr(getattr(build(cls, given), field.name)) for given in ARGUMENTS[cls]]
        has_one_choice = typing.get_args(field.type) == (field.default,)
        assert set(values) != {repr(field.default)} or has_one_choice, field.name


@every_transform
def test_copies_are_equal_and_give_the_same(transform):
    protocols = range(2, pickle.HIGHEST_PROTOCOL + 1)
    copies = [pickle.loads(pickle.dumps(transform, protocol)) for protocol in protocols]
    copies.append(copy.deepcopy(transform))
    copies.append(pt.from_config(json.loads(json.dumps(pt.to_config(transform), allow_nan=False))))
    if type(transform) is not pt.Lambda:
        copies.append(through_checkpoint(transform))
    expected = outputs(transform)
    for other in copies:
        assert other == transform
        assert_same(outputs(other), expected)


def test_a_set_keeps_different_transforms_and_drops_equal_ones():
    assert len({*TRANSFORMS, *copy.deepcopy(TRANSFORMS)}) == len(TRANSFORMS)
    means = [(1, 2, 3), [1.0, 2.0, 3.0], np.array([1, 2, 3]), np.float32([1, 2, 3])]
    assert len({*map(pt.SubtractMeans, means)}) == 1


def test_a_checkpoint_with_code_is_refused():
    for transform in (pt.Lambda(pt.RandomMirror()), pt.Compose([lambda *sample: sample])):
        with pytest.raises(pickle.UnpicklingError):
            through_checkpoint(transform)


@every_transform
def test_repr_evaluates_back(transform):
    own_last = sorted(catalogue(), key=lambda cls: cls.__module__ == type(transform).__module__)
    names = {"torch": torch} | {cls.__name__: cls for cls in own_last}
    assert eval(repr(transform), names) == transform


@every_transform
def test_pickle_names_nothing_private(transform):
    names = [
        name
        for op, name, _ in pickletools.genops(pickle.dumps(transform, 2))
        if op.name == "GLOBAL"
    ]
    modules = {name.split()[0] for name in names if name.startswith(("picklable", "numpy"))}
    assert type(transform).__module__ in modules
    assert modules <= {home.__name__ for home in HOMES}


@every_transform
def test_is_immutable_or_keeps_what_is_added(transform):
    if isinstance(transform, torch.nn.Module):  # Then it is editable, as torchvision's classes are.
        edited = copy.copy(transform)
        edited.new = 1
        assert pickle.loads(pickle.dumps(edited)).new == 1
        return
    for name in [*vars(transform), "new"]:
        with pytest.raises(AttributeError):
            setattr(transform, name, 1)


@every_transform
def test_takes_read_only_strided_inputs_and_changes_none(transform):
    def awkward(value):
        if isinstance(value, dict):
            return {key: awkward(item) for key, item in value.items()}
        if isinstance(value, np.ndarray):
            value = np.repeat(value, 2, axis=-1)[..., ::2]
            value.flags.writeable = False
        return value

    inputs = [awkward(value) for value in inputs_for(transform)]
    assert_same(outputs(transform, lambda _: inputs), outputs(transform))
    if not isinstance(inputs[0], io.BytesIO):
        assert_same(inputs, list(inputs_for(transform)))


@pytest.mark.parametrize(
    "transform", [t for t in TRANSFORMS if "rng" in inspect.signature(t).parameters], ids=repr
)
def test_a_given_generator_is_the_only_source(transform):
    state = pickle.dumps(np.random.get_state())
    for seed in range(4):
        first, second = (transform(*inputs_for(transform), rng=seeded(seed)) for _ in range(2))
        assert_same(first, second)
    assert pickle.dumps(np.random.get_state()) == state


def borrowed_inputs(transform):
    name, image = type(transform).__name__, torch.arange(576).view(3, 12, 16).byte()
    if name in ("CutMix", "MixUp"):
        return torch.stack([image / 255, image / 512]), torch.tensor([0, 2])
    if name == "SanitizeKeyPoints":
        return image, tv_tensors.KeyPoints([[1, 1], [99, 1]], canvas_size=(12, 16))
    if name == "UniformTemporalSubsample":
        return (torch.stack([image] * 4),)
    return (image.float() if name in ("GaussianNoise", "LinearTransformation") else image,)


def borrowed_pipelines():
    steps = (build(cls, BORROWED.get(cls.__name__, ())) for cls in BORROWED_CLASSES)
    return [(step, pt.augment.Compose([step])) for step in steps]


@pytest.mark.parametrize("pair", borrowed_pipelines(), ids=lambda pair: type(pair[0]).__name__)
def test_a_class_of_torchvision_pickles_and_gives_the_same_in_our_compose(pair):
    step, pipeline = pair
    expected = outputs(step, borrowed_inputs)
    for other in (pickle.loads(pickle.dumps(step)), pickle.loads(pickle.dumps(pipeline))):
        assert_same(outputs(other, lambda _: borrowed_inputs(step)), expected)


class WholeCatalogue:
    def __init__(self):
        self.transforms, self.borrowed = TRANSFORMS, borrowed_pipelines()

    def __len__(self):
        return 1

    def __getitem__(self, index):
        own = [(transform, outputs(transform)) for transform in self.transforms]
        return pickle.dumps((own, self.borrowed_outputs()))

    def borrowed_outputs(self):
        return [outputs(step, borrowed_inputs) for step, _ in self.borrowed]


@pytest.mark.slow
@pytest.mark.parametrize("method", START_METHODS)
def test_workers_get_equal_transforms_that_give_the_same(method):
    (data,) = DataLoader(WholeCatalogue(), None, num_workers=1, multiprocessing_context=method)
    own, borrowed = pickle.loads(data)
    assert_same(borrowed, WholeCatalogue().borrowed_outputs())
    for transform, (received, results) in zip(TRANSFORMS, own, strict=True):
        assert received == transform
        assert_same(results, outputs(transform))
