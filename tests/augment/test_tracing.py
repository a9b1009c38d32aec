import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from picklable_transforms import augment

from ..helpers import assert_same, seeded
from .scenes import chain, painted

every_seed = pytest.mark.parametrize("seed", range(40))


@every_seed
def test_restore_takes_the_result_back(seed):
    flip = augment.RandomHorizontalFlip(keypoint_pairs=[(1, 2)])
    pipeline, (image, given) = augment.Compose([flip, *chain(seeded(seed))]), painted()
    *result, trace = augment.trace(pipeline, image, given, rng=seeded(seed))
    assert_same(tuple(result), pipeline(image, given, rng=seeded(seed)))
    restored = trace.restore(result[1])
    assert_allclose(restored["keypoints"][..., :2], given["keypoints"][..., :2], atol=1e-6)
    # What was cut off is gone, and what is left lies where it was, but for its rim.
    strays = restored["masks"] > given["masks"]
    assert strays.sum() <= 0.12 * given["masks"].sum()
    is_whole = result[1]["keypoints"][..., 2].all(axis=1)
    assert is_whole.any()
    masks, points = restored["masks"][is_whole], given["keypoints"][is_whole, 0]
    for mask, (x, y, _) in zip(masks, points, strict=True):
        assert mask[int(y), int(x)]
    x, y, depth = trace.matrix @ [*given["keypoints"][0, 0, :2], 1]
    assert_allclose([x / depth, y / depth], result[1]["keypoints"][0, 0, :2])


@pytest.mark.parametrize("box_format", ["xyxy", "xywh", "cxcywh", "yolo"])
def test_restore_is_exact_for_boxes_when_nothing_is_cut_or_turned(box_format):
    image, given = painted()
    steps = [augment.RandomVerticalFlip(1), augment.Letterbox((333, 250)), augment.Pad(3)]
    _, target, trace = augment.trace(augment.Compose(steps, "xyxy", box_format), image, given)
    restored = trace.restore({**target, "scores": [0.5] * 6})
    expected = augment.Compose([], output_format=box_format)(image, given)[1]
    assert_allclose(restored["boxes"], expected["boxes"])
    assert_array_equal(restored["masks"], given["masks"])
    assert_array_equal(trace.restore(target["semantic_mask"]), given["semantic_mask"])
    assert restored["scores"] == [0.5] * 6


def test_restore_takes_soft_masks_and_class_scores_and_clips_boxes():
    image, target, trace = augment.trace(augment.Letterbox(240), painted()[0])
    assert image.shape == (240, 240, 3) and target is None
    soft = seeded(0).random((2, 1, 240, 240), np.float32)
    restored = trace.restore({"masks": soft, "boxes": [[0, 0, 240, 240], [20, 40, 60, 80]]})
    assert_same(restored["masks"], soft[..., 31:210:2, 1::2])
    assert_array_equal(restored["boxes"], [[0, 0, 120, 90], [10, 5, 30, 25]])
    assert_same(trace.restore(soft[:, 0]), soft[:, 0, 31:210:2, 1::2])


def test_it_prints_what_each_step_drew_and_pickles():
    steps = [
        augment.RandomApply([augment.RandomRotation((12.5, 12.5))], 1),
        augment.ColorJitter(brightness=(2, 2)),
        np.copy,
        augment.Letterbox(50),
        augment.CenterCrop(10),
    ]
    trace = augment.trace(augment.Compose(steps), painted()[0])[2]
    assert str(pickle.loads(pickle.dumps(trace))).splitlines() == [
        "Trace(",
        "  RandomApply: applied=True",
        "  RandomRotation: angle=12.5",
        "  ColorJitter: brightness=2",
        "  step 2 (copy): not traced",
        "  Letterbox",
        "  CenterCrop: top=20, left=20, height=10, width=10",
        ")",
    ]


@pytest.mark.parametrize("after", [[], [augment.Pad(1)]], ids=len)
def test_a_callable_that_changes_the_size_cannot_be_undone(after):
    trace = augment.trace(augment.Compose([lambda image: image[5:], *after]), painted()[0])[2]
    with pytest.raises(ValueError, match=r"step 0 \(<lambda>\); subclass GeometricStep"):
        trace.restore({"boxes": []})


def test_only_our_transforms_can_be_traced():
    with pytest.raises(TypeError, match="expected a transform from augment"):
        augment.trace(np.flipud, painted()[0])


def test_the_scores_of_keypoints_are_swapped_back_with_them():
    trace = augment.trace(augment.RandomHorizontalFlip(1, [(0, 2)]), painted()[0])[2]
    prediction = {"keypoints": [[[9, 1], [9, 2], [9, 3]]], "keypoints_scores": [[1, 2, 3]]}
    restored = trace.restore(prediction)
    assert restored["keypoints"][..., 1].tolist() == [[3, 2, 1]]
    assert restored["keypoints_scores"].tolist() == [[3, 2, 1]]
    with pytest.raises(TypeError, match="a mapping or a mask"):
        trace.restore([0, 0, 9, 9])
