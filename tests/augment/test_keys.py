"""Which values follow the image, and how boxes fit their objects. Nothing here needs torch."""

import io

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps

from picklable_transforms import augment

from ..helpers import assert_same, noise, seeded
from .scenes import Invert, chain, disc, painted

FLIP = augment.RandomHorizontalFlip(1)
SANITIZE = augment.SanitizeBoundingBoxes()


@pytest.mark.parametrize("seed", range(20))
def test_a_declared_key_gives_what_the_standard_key_gives(seed):
    image, given = painted()
    steps = [*chain(seeded(seed)), augment.ColorJitter(0.3, 0.3), augment.RandomIoUCrop(), SANITIZE]
    names = {"boxes": "gt", "masks": "shapes", "keypoints": "landmarks", "semantic_mask": "depth"}
    declared = {name: kind for kind, name in names.items()} | {"right": "image", "grid": None}
    renamed = {names.get(key, key): value for key, value in given.items()}
    pipeline = augment.Compose(steps, additional_targets=declared)
    result, target = pipeline(image, {**renamed, "right": image, "grid": image}, rng=seeded(seed))
    expected = augment.Compose(steps)(image, given, rng=seeded(seed))
    assert target.pop("grid") is image
    assert_same((target.pop("right"), result), (expected[0], expected[0]))
    assert_same(target, {names.get(key, key): value for key, value in expected[1].items()})


def test_declared_boxes_leave_with_their_objects_only_if_they_are_as_many():
    declared = dict.fromkeys(["visible", "proposals"], "boxes")
    target = {"proposals": [[0, 0, 0, 0]] * 3, "boxes": [[0, 0, 0, 0], [1, 1, 9, 9]]}
    target["visible"] = [[0, 0, 1, 1], [1, 1, 5, 5]]
    result = augment.Compose([FLIP, SANITIZE], additional_targets=declared)(noise(), target)[1]
    assert result["visible"].tolist() == [[35, 1, 39, 5]] and len(result["proposals"]) == 3


def test_declared_landmarks_need_not_match_the_labels():
    pipeline = augment.Compose([FLIP], additional_targets={"face": "keypoints"})
    target = pipeline(noise(), {"face": [[1, 2], [3, 4]], "labels": 5})[1]
    assert target["face"].tolist() == [[39, 2], [37, 4]] and target["labels"] == 5


def test_one_mapping_may_hold_the_image_too():
    image, target = painted()
    result = FLIP({"image": image, **target})
    assert_same((result.pop("image"), result), FLIP(image, target))


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("gt_boxes", np.array([[1, 1, 5, 5]])),
        ("bbox", [1, 1, 5, 5]),
        ("bboxes", []),
        ("gtBoxes2", [[1, 1, 5, 5]]),
        ("landmarks", np.ones((1, 5, 2))),
        ("segmentation", [[[1, 1, 5, 1, 5, 5]]]),
        ("segmentation", {"counts": "0a1", "size": [30, 40]}),
        ("depth", np.ones((15, 20))),
        ("mask", np.ones((30, 40))),
        ("thermal", np.ones((30, 40, 2))),
        ("other", Image.new("RGB", (5, 5))),
        ("annotations", [{"bbox": [1, 1, 5, 5]}]),
        ("annotation", {"object": [{"bndbox": {"xmin": "1"}}]}),
    ],
)
def test_a_plainly_spatial_key_must_be_declared(key, value):
    with pytest.raises(TypeError, match=f"would not follow.*additional_targets=.'{key}'"):
        augment.RandomHorizontalFlip(0)(noise(), {key: value})
    assert (
        augment.Compose([FLIP], additional_targets={key: None})(noise(), {key: value})[1][key]
        is value
    )


def test_other_keys_pass_through():
    target = {
        "attention_mask": np.ones((2, 77)),
        "loss_mask": np.ones(9),
        "mask_path": "a.png",
        "num_boxes": 3,
        "num_keypoints": [3],
        "box_scores": [0.5],
        "depth": 4,
        "embedding": np.ones((5, 8)),
        "camera": {"matrix": np.eye(3)},
        7: [1, 2],
    }
    assert all(value is target[key] for key, value in FLIP(noise(), target)[1].items())


@pytest.mark.parametrize("second", [noise(), noise() / 255, Image.fromarray(noise())], ids=type)
def test_a_bare_second_photo_is_ambiguous(second):
    for step in (FLIP, Invert()):
        with pytest.raises(TypeError, match=r"could be an image or a mask.*additional_targets"):
            step(noise(), second)
    assert_array_equal(
        FLIP(noise(), {"semantic_mask": second})[1]["semantic_mask"], np.fliplr(second)
    )


@pytest.mark.parametrize("mode", ["edge", "reflect", "symmetric"])
@pytest.mark.parametrize("margins", [(3, 4, 5, 6), (130, 0, 0, 200)])
def test_padding_modes(mode, margins):
    image, given = painted()
    left, top, right, bottom = margins
    sides = (top, bottom), (left, right)
    target = {key: given[key] for key in ("masks", "semantic_mask")}
    steps = [FLIP, augment.Pad(margins, padding_mode=mode), FLIP]
    result, moved = augment.Compose(steps)(image, target)
    sides = sides[0], sides[1][::-1]
    assert_same(result, np.pad(image, [*sides, (0, 0)], mode))
    assert_same(moved["semantic_mask"], np.pad(given["semantic_mask"], sides, mode))
    assert_same(moved["masks"], np.pad(given["masks"], [(0, 0), *sides], mode))


def test_a_mirrored_margin_refuses_boxes():
    with pytest.raises(ValueError, match="would repeat the objects, but not their boxes"):
        augment.Pad(2, padding_mode="reflect")(*painted())


def test_a_box_does_not_grow_with_each_turn():
    def boxes(*angles):
        steps = [
            step
            for angle in angles
            for step in (augment.RandomRotation((angle, angle)), FLIP, FLIP)
        ]
        return augment.Compose(steps)(noise(256, 256), {"boxes": disc(128)["boxes"]})[1]["boxes"]

    assert_allclose(boxes(45, -45), boxes(0), atol=1e-4)
    assert_allclose(boxes(10, 15, 5), boxes(30), atol=1e-4)


@pytest.mark.parametrize("between", [[], [lambda *pair: pair]], ids=len)
def test_a_turned_box_fits_its_mask_and_leaves_with_it(between):
    steps = [augment.RandomRotation(30), augment.RandomCrop(128), *between, SANITIZE]
    counts = set()
    for seed in range(150):
        target = augment.Compose(steps)(noise(256, 256), disc(200), rng=seeded(seed))[1]
        counts.add(len(target["labels"]))
        for box, mask in zip(target["boxes"], target["masks"], strict=True):
            left, top, width, height = cv2.boundingRect(mask)
            assert width and height
            assert_allclose(box, [left, top, left + width, top + height], atol=1)
    assert counts == {0, 1}


def test_a_crop_that_leaves_only_the_corner_of_a_box_removes_the_object():
    steps = [augment.Pad((0, 0, -160, -160)), SANITIZE]
    assert augment.Compose(steps)(noise(256, 256), disc(128))[1]["labels"] == []
    without_pixels = {**disc(128), "masks": np.zeros((1, 256, 256), bool)}
    assert augment.Compose(steps)(noise(256, 256), without_pixels)[1]["labels"] == [1]


def test_labels_getter():
    target = {"boxes": [[0, 0, 0, 0], [1, 1, 9, 9]], "class_labels": [1, 2], "ids": [3, 4]}
    assert SANITIZE(noise(), target)[1]["class_labels"] == [2]
    step = augment.SanitizeBoundingBoxes(
        labels_getter=lambda x: (x[1]["ids"], x[1]["class_labels"])
    )
    assert step(noise(), target)[1]["ids"] == [4]


@pytest.mark.parametrize("orientation", [5, 6, 8])
@pytest.mark.parametrize(
    "target",
    [{"boxes": [[5, 25, 20, 38]]}, {"keypoints": [[[5, 38]]]}, np.zeros((40, 30))],
    ids=["boxes", "keypoints", "mask"],
)
def test_annotations_for_the_upright_photo(orientation, target):
    file, exif = io.BytesIO(), Image.Exif()
    exif[274] = orientation
    Image.fromarray(noise()).save(file, "JPEG", exif=exif)
    photo = Image.open(file).convert("RGB")
    with pytest.raises(ValueError, match="exif_transpose"):
        FLIP(photo, target)
    assert FLIP(ImageOps.exif_transpose(photo), target)[0].size == (30, 40)
    assert FLIP(photo, {"boxes": [[5, 5, 38, 20]]})[1]["boxes"].tolist() == [[2, 5, 35, 20]]


def test_beside_declared_images_no_other_array_is_taken_for_one():
    pipeline = augment.Compose([FLIP], additional_targets={"left": "image"})
    assert_same(pipeline({"K": np.eye(3), "left": noise()})["K"], np.eye(3))
    both = pipeline({"K": np.eye(3), "left": noise(), "image": noise()})
    assert_same([both["left"], both["image"]], [noise()[:, ::-1].copy()] * 2)
