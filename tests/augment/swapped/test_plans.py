"""A small image of bytes takes a shortcut. `trace` never does, so it is the oracle."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from torchvision import tv_tensors
from torchvision.transforms import v2

from picklable_transforms import augment as T

from ...helpers import seeded
from ..scenes import Invert, Tilt, pick

STEPS = [
    lambda rng: T.RandomCrop(20, 4, True, pick(rng, [0, 9])),
    lambda rng: T.RandomCrop(20, 7, True, 0, pick(rng, ["edge", "reflect", "symmetric"])),
    lambda rng: T.CenterCrop(pick(rng, [15, (90, 20)])),
    lambda rng: T.Pad((2, -1, 3, 30), pick(rng, [0, 200])),
    lambda rng: T.RandomZoomOut(5, (1, 2)),
    lambda rng: T.RandomHorizontalFlip(),
    lambda rng: T.RandomVerticalFlip(),
    lambda rng: T.RandomResizedCrop(
        30, interpolation=pick(rng, ["bilinear", "bicubic", "nearest"])
    ),
    lambda rng: T.Resize(pick(rng, [25, 90]), antialias=pick(rng, [True, False])),
    lambda rng: T.RandomRotation(40, pick(rng, ["nearest", "bilinear"]), fill=7),
    lambda rng: T.RandomAffine(0, (0.2, 0.2), (1, 1)),
    lambda rng: T.ColorJitter(0.4, 0.4, 0.4, 0.1),
    lambda rng: T.Grayscale(pick(rng, [1, 3])),
    lambda rng: T.RandomGrayscale(0.5),
    lambda rng: T.GaussianBlur(7),
    lambda rng: T.RandomAdjustSharpness(2),
    lambda rng: pick(rng, [T.RandomInvert, T.RandomEqualize, T.RandomAutocontrast])(),
    lambda rng: pick(rng, [T.RandomSolarize(99), T.RandomPosterize(3), T.RandomErasing()]),
    lambda rng: pick(rng, [T.RandAugment(), T.TrivialAugmentWide(9, "bilinear", 50)]),
    lambda rng: pick(rng, [T.ToImage(), T.PILToTensor(), Invert(), Tilt(), lambda image: image]),
    lambda rng: pick(rng, [T.Compose, T.RandomApply, T.RandomChoice, T.RandomOrder])(some(rng, 2)),
]
ENDS = [
    [],
    [T.ToTensor()],
    [T.ToTensor(), T.Normalize(0.4, 0.3), T.RandomErasing(value="random")],
    [T.Compose([T.ToImage(), T.ToDtype(torch.float32, True)]), T.RandomRotation(9, "bilinear")],
]
KINDS = {
    "RGB": Image.fromarray,
    "L": lambda pixels: Image.fromarray(pixels[..., 0]),
    "array": np.copy,
    "flat": lambda pixels: pixels[..., 0],
    "tensor": lambda pixels: torch.from_numpy(pixels).permute(2, 0, 1),
    "Image": lambda pixels: tv_tensors.Image(pixels.transpose(2, 0, 1).copy()),
}


def some(rng, most):
    return [pick(rng, STEPS)(rng) for _ in range(rng.integers(1, most + 1))]


def photo(height=32, width=32):
    return seeded(0).integers(256, size=(height, width, 3), dtype=np.uint8)


def assert_as_traced(pipeline, image, seed=0):
    result = pipeline(image, rng=seeded(seed))
    expected = T.trace(pipeline, image, rng=seeded(seed))[0]
    assert type(result) is type(expected), pipeline
    ours, theirs = np.asarray(result), np.asarray(expected)
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype), pipeline
    assert_allclose(ours, theirs, atol=2e-6, rtol=0, err_msg=repr(pipeline))
    return result


@pytest.mark.parametrize("size", [(32, 32), (80, 110)], ids=str)
@pytest.mark.parametrize("kind", KINDS)
def test_random_pipelines(kind, size):
    image, rng = KINDS[kind](photo(*size)), seeded(len(kind) + size[0])
    before = np.asarray(image).copy()
    for seed in range(150):
        assert_as_traced(T.Compose([*some(rng, 4), *pick(rng, ENDS)]), image, seed)
    assert_array_equal(np.asarray(image), before)


@pytest.mark.parametrize("kind", ["array", "flat", "tensor", "Image"])
@pytest.mark.parametrize("step", [T.CenterCrop(9), T.RandomHorizontalFlip(1), T.RandomInvert(0)])
def test_the_result_is_the_callers_own(step, kind):
    image = KINDS[kind](photo())
    result = np.asarray(T.Compose([step])(image))
    assert result.flags.c_contiguous and result.flags.writeable
    assert not np.shares_memory(result, np.asarray(image))


def test_every_edit_counts_at_the_next_call():
    crop, inner = T.CenterCrop(20), T.RandomApply([T.Pad(1)], 1)
    pipeline, image = T.Compose([crop, inner, T.ToTensor(), T.Normalize(0, 1)]), photo()
    steps = pipeline.transforms
    edits = [
        lambda: setattr(crop, "size", 10),
        lambda: setattr(steps[-1], "mean", 3),
        lambda: inner.transforms.append(T.Pad(2)),
        lambda: setattr(inner.transforms[0], "fill", 255),
        lambda: setattr(inner, "p", 0),
        lambda: steps.insert(0, T.RandomVerticalFlip(1)),
        lambda: steps.__setitem__(0, T.RandomHorizontalFlip(1)),
        lambda: steps.__setitem__(2, T.RandomApply(inner.transforms, 1)),
        lambda: steps[2].transforms.pop(),
        steps.pop,
        lambda: torch.set_default_dtype(torch.float64),
        lambda: setattr(pipeline, "transforms", [T.Grayscale(), T.ToTensor()]),
    ]
    try:
        results = [pipeline(image)]
        for edit in edits:
            edit()
            results.append(assert_as_traced(pipeline, image))
            assert results[-1].numpy().tobytes() != results[-2].numpy().tobytes()
    finally:
        torch.set_default_dtype(torch.float32)


def test_a_label_passes_and_an_error_names_its_step():
    pipeline = T.Compose([T.Pad(1), T.RandomApply([T.RandomCrop(30)], 1), T.ToTensor()])
    image, label = pipeline(photo(), 7)
    assert (image.shape, label) == ((3, 30, 30), 7)
    messages = []
    for call in (pipeline, lambda image: T.trace(pipeline, image)):
        with pytest.raises(ValueError, match=r"RandomCrop.*at least \(30, 30\)") as caught:
            call(photo(9, 9))
        messages.append(str(caught.value))
    assert messages[0] == messages[1]


@pytest.mark.parametrize("interpolation", ["bilinear", "bicubic"])
@pytest.mark.parametrize("kind", ["RGB", "L", "Image"])
def test_a_large_photo_is_read_in_bands_and_gives_the_same(kind, interpolation):
    pixels, step = photo(2500, 3000), T.RandomResizedCrop(64, (0.9, 1), interpolation=interpolation)
    image = KINDS[kind](pixels)
    tracemalloc.start()
    result = step(image, rng=seeded(0))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < pixels.size / 4
    expected = step(pixels[..., :1] if kind == "L" else pixels, rng=seeded(0))
    assert_array_equal(v2.functional.to_image(result), expected.transpose(2, 0, 1))


def test_a_hook_runs_although_it_comes_after_the_first_call():
    step, image, seen = T.RandomInvert(1), photo(), []
    pipeline = T.Compose([step, T.RandomHorizontalFlip(0)])
    pipeline(image)
    with step.register_forward_hook(lambda *_: seen.append("after")):
        assert_array_equal(pipeline(image), 255 - image)
    pipeline(image)
    with step.register_forward_pre_hook(lambda *_: seen.append("before")):
        pipeline(image)
    assert seen == ["after", "before"]
    step.forward = np.zeros_like
    assert not pipeline(image).any() and not step(image).any()


def test_threads_share_a_pipeline():
    pipeline = T.Compose([T.RandomCrop(32, 4), T.RandAugment(), T.ToTensor()])
    with ThreadPoolExecutor(4) as pool:
        results = [*pool.map(lambda seed: pipeline(photo(), rng=seeded(seed)), range(200))]
    assert all(torch.equal(it, pipeline(photo(), rng=seeded(n))) for n, it in enumerate(results))
