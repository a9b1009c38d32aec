"""After any chain of steps, every kind of target still lies on its object."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from picklable_transforms import augment

from ..helpers import seeded
from .scenes import BACKGROUND, OUTSIDE, chain, painted, scaling_step, turning_step

every_seed = pytest.mark.parametrize("seed", range(60))


def run(steps, seed):
    pipeline = augment.Compose(steps, per_object=["names"], mask_fill=OUTSIDE)
    return pipeline(*painted(), rng=seeded(seed))


def bounds(mask):
    rows, columns = np.nonzero(mask)
    return np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])


@every_seed
def test_the_nearest_pixel_is_the_same_for_the_image_and_both_kinds_of_mask(seed):
    image, target = run(chain(seeded(seed), "nearest"), seed)
    semantic = target["semantic_mask"]
    assert set(np.unique(semantic)) <= {BACKGROUND, OUTSIDE, *target["labels"]}
    assert_array_equal(target["masks"], semantic == target["labels"][:, None, None])
    assert_allclose(target["area"], target["masks"].sum(axis=(1, 2)))
    # The fills are all below BACKGROUND. Where a centre falls on an edge, rounding chooses.
    expected = np.where(image[..., 0] < BACKGROUND, OUTSIDE, image[..., 0])
    assert np.mean(expected != semantic) < 0.001


@every_seed
def test_boxes_fit_their_objects_when_nothing_turns(seed):
    _, target = run([*chain(seeded(seed), turns=False), augment.SanitizeBoundingBoxes()], seed)
    assert len(target["boxes"])
    for box, mask in zip(target["boxes"], target["masks"], strict=True):
        assert_allclose(box, bounds(mask), atol=0.5001)


@every_seed
def test_boxes_hold_their_objects(seed):
    _, target = run(chain(seeded(seed)), seed)
    assert target["masks"].any()
    for box, mask in zip(target["boxes"], target["masks"], strict=True):
        if mask.any():
            assert ((bounds(mask) - box) * [1, 1, -1, -1] > -0.51).all()


def test_visible_keypoints_lie_on_their_objects():
    checked = 0  # Counted over all seeds, since a single chain may cut off every keypoint.
    for seed in range(60):
        image, target = run(chain(seeded(seed)), seed)
        objects = zip(target["masks"], target["keypoints"], target["labels"], strict=True)
        for mask, points, number in objects:
            for x, y in points[points[:, 2] > 0, :2].astype(int):
                near = np.s_[max(y - 2, 0) : y + 3, max(x - 2, 0) : x + 3]
                assert mask[near].any(), seed
                assert np.abs(image[near].astype(int) - number).min() <= 2, seed
                checked += 1
    assert checked > 500  # Of 1,080.


@every_seed
def test_nothing_drifts(seed):
    """The centre of a round spot's weight tells its place to a small fraction of a pixel."""
    rng = seeded(seed)
    centre = rng.uniform(45, 55, 2)
    ys, xs = np.mgrid[:100, :100] + 0.5
    distances = np.hypot(xs - centre[0], ys - centre[1])
    steps = [
        augment.RandomHorizontalFlip(),
        augment.Resize(rng.integers(70, 200, 2).tolist(), antialias=False),
        augment.RandomAffine(180, (0.1, 0.1), (0.9, 1.2), 5, "bilinear"),
        augment.Letterbox(rng.integers(100, 200, 2).tolist(), 0.0),
        augment.RandomVerticalFlip(),
    ]
    target = {"keypoints": [[centre]], "masks": [distances < 15]}
    pipeline = augment.Compose([step for step in steps if rng.random() < 0.7])
    image, target = pipeline(np.exp(-((distances / 5) ** 2)).astype("f4"), target, rng=rng)
    ys, xs = np.indices(image.shape) + 0.5
    for weights, tolerance in [(image, 0.03), (target["masks"][0], 0.3)]:
        found = [np.average(xs, weights=weights), np.average(ys, weights=weights)]
        assert_allclose(found, target["keypoints"][0, 0], atol=tolerance)


@every_seed
def test_fields_stay_aligned(seed):
    rng = seeded(seed)
    sanitize = augment.SanitizeBoundingBoxes(min_visibility=0.4)
    steps = [turning_step(rng), augment.RandomIoUCrop(), sanitize, scaling_step(rng), sanitize]
    _, target = run(steps, seed)
    numbers = target["labels"]
    assert len(numbers)
    assert target["names"] == [f"object {number}" for number in numbers]
    assert_array_equal(target["iscrowd"], numbers // 30 % 2)
    assert_array_equal(target["masks"], target["semantic_mask"] == numbers[:, None, None])
    assert len(target["boxes"]) == len(target["keypoints"]) == len(target["area"]) == len(numbers)
    assert target["image_id"] == 7


@pytest.mark.parametrize("between", [[], [augment.Resize(61, antialias=False)]], ids=repr)
@pytest.mark.parametrize("before", [[], [augment.RandomRotation((1, 1), "bilinear")]], ids=repr)
def test_what_a_crop_removed_does_not_come_back(before, between):
    crop, pad = augment.Pad((0, 0, -100, -50)), augment.Pad((0, 0, 100, 50), fill=1)
    image, target = run([*before, crop, *between, pad], 0)
    height, width = image.shape[0] - 50, image.shape[1] - 100
    assert (image[height:] == 1).all() and (image[:, width:] == 1).all()
    assert (target["semantic_mask"][:, width:] == OUTSIDE).all()
    assert not target["masks"][..., width:].any() and not target["masks"][1:].any()
    assert (target["boxes"] <= [width, height] * 2).all()
    assert target["keypoints"][..., 2].tolist() == [[2, 2, 0]] + [[0, 0, 0]] * 5


def test_a_box_that_was_cut_off_stays_empty_when_it_turns():
    steps = [augment.Pad((0, 0, -80, 0)), augment.RandomRotation((30, 30), expand=True)]
    assert run([*steps, augment.SanitizeBoundingBoxes()], 0)[1]["labels"].tolist() == [30, 120]


def test_a_mirror_swaps_left_and_right_joints():
    before = painted()[1]["keypoints"]
    after = run([augment.RandomHorizontalFlip(1, keypoint_pairs=[(1, 2)])], 0)[1]["keypoints"]
    assert_allclose(after, (before * [-1, 1, 1] + [120, 0, 0])[:, [0, 2, 1]])
    assert (after[:, 1, 0] < after[:, 2, 0]).all()
    unflipped = run([augment.RandomHorizontalFlip(0, keypoint_pairs=[(1, 2)])], 0)[1]
    assert_array_equal(unflipped["keypoints"], before)


def test_area_without_masks_follows_the_scale_and_the_cut():
    target = {"boxes": [[0, 0, 20, 10], [10, 10, 50, 30]], "area": [150, 400]}
    steps = [augment.Pad((0, 0, -90, 0)), augment.Resize((180, 90), antialias=False)]
    assert_allclose(augment.Compose(steps)(painted()[0], target)[1]["area"], [900, 1200])


@pytest.mark.parametrize(("least", "kept"), [(0, [1, 2]), (0.25, [1, 2]), (0.3, [1]), (1, [1])])
@pytest.mark.parametrize("between", [[], [lambda image, target: (image, target)]], ids=len)
def test_visibility_adds_up_over_the_steps(least, kept, between):
    target = {"boxes": [[0, 0, 20, 10], [20, 20, 40, 40], [50, 50, 60, 60]], "labels": [1, 2, 3]}
    steps = [augment.Pad((0, 0, -90, 0)), *between, augment.Pad((0, 0, 0, -60)), *between]
    steps += [
        augment.Resize(77, antialias=False),
        augment.SanitizeBoundingBoxes(1, 1, "default", least),
    ]
    assert augment.Compose(steps)(painted()[0], target)[1]["labels"] == kept
