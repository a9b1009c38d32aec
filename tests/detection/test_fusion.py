import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

import picklable_transforms as pt

from ..helpers import assert_same, noise, seeded


def in_place(image, boxes, labels):
    image //= 2
    return image, boxes, labels


def random_step(rng, channels):
    size = [int(side) for side in rng.integers(1, 70, 2)]
    values = rng.integers(1, 200, channels or 1).tolist()
    steps = [pt.Expand(values), pt.RandomSampleCrop(), pt.RandomMirror(), pt.Resize(size)] * 3
    steps += [
        pt.ConvertFromInts(),
        pt.RandomBrightness(),
        pt.RandomContrast(),
        pt.RandomContrast(0, 0),
    ]
    steps += [
        pt.SubtractMeans(values),
        pt.NormalizeStd(values),
        pt.ScaleStd(3),
        pt.ScaleStd(values),
    ]
    steps += [
        pt.Compose([pt.Expand(9), pt.RandomMirror()]),
        lambda image, *rest: (image[::-1], *rest),
    ]
    if channels == 3:
        steps += [pt.RandomLightingNoise(), pt.SwapChannels((1, 2, 0)), pt.RandomSaturation()]
        steps += [pt.ConvertColor("BGR", "RGB")]
    return steps[rng.integers(len(steps))]


def one_by_one(steps, sample):
    for step in steps:
        sample = step(*sample)
    return sample


@pytest.mark.parametrize("channels", [0, 1, 2, 3, 4])
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_fused_equals_unfused_for_random_chains(channels, dtype):
    for seed in range(250):
        rng = seeded([seed, channels])
        height, width = rng.integers(5, 90, 2)
        image = noise(height, width, channels, dtype, seed)
        sample = image, np.float32([[0, 1, width / 2, height], [2, 2, width, 5]]), np.array([1, 2])
        steps = [random_step(rng, channels) for _ in range(rng.integers(1, 7))]
        if channels == 3 and seed % 2:  # Hue is unstable at black, so it sees no mean subtracted.
            trip = [pt.ConvertColor("RGB", "HSV"), pt.RandomHue(), pt.ConvertColor("HSV", "RGB")]
            steps = [
                pt.Expand((9, 80, 200)),
                *(trip if seed % 3 else [pt.PhotometricDistort()]),
                *steps,
            ][seed % 5 > 0 :]
        np.random.seed(seed)
        expected = one_by_one(steps, sample)
        for fuse in (True, False):
            np.random.seed(seed)
            actual = pt.Compose(steps, fuse)(*sample)
            assert (actual[0].dtype, actual[0].shape) == (expected[0].dtype, expected[0].shape)
            assert_allclose(actual[0], expected[0], atol=0.02, err_msg=f"{seed} {steps}")
            assert_same(actual[1:], expected[1:])


@pytest.mark.parametrize("shape", [(375, 500), (40, 30), (900, 1100)])
def test_the_training_chain_is_the_same_fused(shape):
    colors = [pt.ConvertFromInts(), pt.PhotometricDistort()]
    steps = [*colors, pt.Expand((123, 117, 104)), pt.RandomSampleCrop(), pt.RandomMirror()]
    steps += [pt.Resize(300), pt.SubtractMeans((123, 117, 104)), pt.ScaleStd(128.0)]
    sample = noise(*shape), np.float32([[5, 5, 25, 25]]), np.array([1])
    for seed in range(20):
        fused, unfused = (
            pt.Compose(steps, fuse)(*sample, rng=seeded(seed)) for fuse in (True, False)
        )
        # Noise is the worst case: OpenCV holds each position in float32.
        assert_allclose(fused[0], unfused[0], atol=0.1 / 128)


def test_many_channels():
    steps = [pt.RandomBrightness(), pt.Expand(list(range(6))), pt.RandomMirror(), pt.Resize(20)]
    for seed in range(10):
        fused = pt.Compose(steps)(noise(channels=6), rng=seeded(seed))[0]
        unfused = pt.Compose(steps, fuse=False)(noise(channels=6), rng=seeded(seed))[0]
        assert fused.shape == (20, 20, 6)
        assert_allclose(fused, unfused, atol=1e-3)


def test_a_hyperspectral_image():
    image = noise(channels=200)
    out = pt.Compose([pt.SubtractMeans(range(200)), pt.RandomMirror()])(image, rng=seeded(2))[0]
    assert_same(out, image[:, ::-1] - np.arange(200, dtype=np.float32))


def test_boxes_still_enclose_their_object():
    image = np.zeros((120, 160), np.float32)
    image[30:80, 20:70] = 1
    for seed in range(200):
        rng = seeded(seed)
        steps = list(rng.choice([pt.Expand(0), pt.RandomSampleCrop(), pt.RandomMirror()], 4))
        steps += [pt.ToPercentCoords(), pt.Resize(400), pt.ToAbsoluteCoords()]
        out, (box,), _ = pt.Compose(steps)(image, [[20, 30, 70, 80]], [1], rng=rng)
        rows, columns = np.nonzero(out > 0.5)
        assert_allclose(box, [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], atol=1)


def test_the_canvas_is_never_built():
    image = noise(1200, 1600)
    compose = pt.Compose(
        [pt.ConvertFromInts(), pt.PhotometricDistort(), pt.Expand(0), pt.Resize(100)]
    )
    tracemalloc.start()
    for seed in range(20):
        compose(image, rng=seeded(seed))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < image.nbytes


def test_a_step_that_works_in_place_cannot_reach_the_input():
    image = noise(dtype=np.float32)
    pt.Compose([pt.ConvertFromInts(), in_place])(image)
    in_place(*pt.ConvertFromInts()(image))
    assert_same(image, noise(dtype=np.float32))


def test_a_subclass_with_its_own_call_is_called():
    class Loud(pt.RandomMirror):
        def __call__(self, image, boxes=None, labels=None):
            return image, boxes, "called"

    assert pt.Compose([Loud()])(noise())[2] == "called"


def test_after_normalising_only_pixels_whose_largest_channel_is_zero_may_differ():
    normalise = [pt.SubtractMeans((123, 117, 104)), pt.NormalizeStd(58)]
    image = noise(200, 200)
    at_zero = pt.Compose(normalise, fuse=False)(image)[0].max(axis=2) == 0
    assert at_zero.mean() < 0.003
    for seed in range(20):
        fused, unfused = (
            pt.Compose([*normalise, pt.PhotometricDistort()], fuse)(image, rng=seeded(seed))[0]
            for fuse in (True, False)
        )
        assert_allclose(fused[~at_zero], unfused[~at_zero], atol=0.1 / 58)
