"""Fused against unfused, with whichever OpenCV is installed."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from picklable_transforms import augment

from ..helpers import assert_same, noise, seeded
from .scenes import Invert, chain, exact_step, painted, pick, scaling_step, smooth, turning_step

every_seed = pytest.mark.parametrize("seed", range(80))


def both_ways(steps, seed, *inputs):
    pipelines = (augment.Compose(steps, fuse=fuse, mask_fill=255) for fuse in (True, False))
    return [pipeline(*inputs, rng=seeded(seed)) for pipeline in pipelines]


def plain_steps(rng):
    jitter = augment.ColorJitter(0.3, 0.3, 0.3, 0.1)
    return [pick(rng, [exact_step(rng), exact_step(rng), jitter, Invert()]) for _ in range(3)]


@every_seed
def test_annotations_are_the_same(seed):
    steps = [*chain(seeded(seed)), augment.RandomIoUCrop(), augment.SanitizeBoundingBoxes()]
    fused, unfused = both_ways(steps, seed, *painted())
    assert_same(fused[1], unfused[1])


@every_seed
def test_pixels_are_the_same_with_one_step_that_interpolates(seed):
    rng = seeded(seed)
    step = pick(rng, [scaling_step, turning_step])(rng, pick(rng, ["nearest", "bilinear"]))
    fused, unfused = both_ways([*plain_steps(rng), step, *plain_steps(rng)], seed, noise(90, 120))
    assert_allclose(fused.astype(int), unfused, atol=1)


@every_seed
def test_a_pipeline_gives_what_its_steps_give_one_by_one(seed):
    rng = seeded(seed)
    steps = [exact_step(rng), Invert(), exact_step(rng), turning_step(rng), exact_step(rng)]
    image, rng = noise(90, 120), seeded(seed)
    for step in steps:
        image = step(image, rng=rng)
    assert_array_equal(both_ways(steps, seed, noise(90, 120))[0], image)


@every_seed
def test_pixels_are_near_with_several(seed):
    rng = seeded(seed)
    steps = [step for move in chain(rng) for step in (move, pick(rng, [Invert(), exact_step(rng)]))]
    fused, unfused = both_ways(steps, seed, smooth())
    differences = np.abs(fused.astype(int) - unfused)
    # Along the edge of a fill, one blends where the other does not.
    assert np.median(differences) <= 1
    assert np.mean(differences > 8) < 0.08


def test_the_fused_image_is_the_sharper_one():
    turns = [augment.RandomRotation((angle, angle), "bilinear") for angle in (10, 13, -23)]
    image = noise(90, 120)
    fused, unfused = (
        np.abs(result.astype(int) - image)[30:60, 40:80].mean()
        for result in both_ways(turns, 0, image)
    )
    assert fused < 1 and unfused > 20


def test_an_inner_compose_can_turn_fusion_off_to_lose_detail_on_purpose():
    down, up = augment.Resize((9, 12), antialias=False), augment.Resize((90, 120))
    image = noise(90, 120)
    nested = augment.Compose([augment.Compose([augment.RandomApply([down, up], 1)], fuse=False)])
    assert_array_equal(nested(image), up(down(image)))


def test_a_users_colour_step_sees_only_the_pixels_that_are_kept():
    sizes = []

    class Watch(augment.ColorStep):
        def transform(self, pixels, params):
            sizes.append(pixels.shape)
            return pixels * 1.5

    image = noise(90, 120)
    result = augment.Compose([Watch(), augment.CenterCrop(10)])(image)
    assert sizes == [(10, 10, 3)]
    assert_array_equal(result, (image[40:50, 55:65] * 1.5).round().clip(0, 255))
