"""Input that would give a wrong result in silence."""

import copy
from collections import UserDict, namedtuple

import numpy as np
import pytest
from PIL import Image

import picklable_transforms as pt

from ..helpers import assert_same, noise, seeded

NEED_PIXELS = [
    pt.Expand(0),
    pt.RandomMirror(),
    pt.RandomSampleCrop(),
    pt.ToPercentCoords(),
    pt.TrainAugmentation(8),
    pt.TestTransform(8),
]
PIXELS = [[2, 3, 20, 25], [25, 5, 38, 29]]
COCO = [[2, 3, 18, 22], [25, 5, 13, 24]]
FRACTIONS = [[0.1, 0.1, 0.5, 0.9], [-0.01, 0.2, 1.02, 1]]


@pytest.mark.parametrize("step", [*NEED_PIXELS, pt.ToAbsoluteCoords()], ids=repr)
def test_inverted_boxes_are_refused_whatever_the_coin_says(step):
    for seed in range(6):
        with pytest.raises(ValueError, match=r'inverted box 1.*augment.*box_format="xywh"'):
            step(noise(), COCO, [1, 2], rng=seeded(seed))


def test_match_prior_refuses_inverted_boxes():
    pytest.importorskip("torch")
    with pytest.raises(ValueError, match=r"MatchPrior: .*inverted box 1.*augment"):
        pt.MatchPrior([[0.5, 0.5, 1, 1]], 0.1, 0.2, 0.5)(np.divide(COCO, 40), [1, 2])


@pytest.mark.parametrize("step", NEED_PIXELS, ids=repr)
def test_fractions_are_refused_whatever_the_coin_says(step):
    whole_image = [[0, 0, 40, 30]]  # As fractions these are whole numbers.
    for seed in range(6):
        with pytest.raises(ValueError, match=r"fractions.*ToAbsoluteCoords.*augment"):
            step(noise(), FRACTIONS, [1, 2], rng=seeded(seed))
        with pytest.raises(ValueError, match=r"step 2 .*fractions"):
            steps = [pt.ToPercentCoords(), pt.Resize(9), step]
            pt.Compose(steps)(noise(), whole_image, rng=seeded(seed))


@pytest.mark.parametrize(
    ("image", "boxes"),
    [
        (noise(), [[0, 0, 1, 1]]),
        (noise(), [[5, 5, 5, 5]]),
        (noise(), [[0.2, 0.2, 0.8, 0.8], [3, 3, 9, 9]]),
        (noise(), [[-20.5, -9, 0.5, 1]]),
        (noise(2, 2), [[0.2, 0.2, 0.8, 0.8]]),
    ],
)
def test_small_boxes_in_pixels_are_not_taken_for_fractions(image, boxes):
    mirrored = pt.RandomMirror()(image, boxes, rng=seeded(2))[1]
    assert mirrored[0, 0] == pytest.approx(image.shape[1] - boxes[0][2])


def test_fractions_stay_fractions_until_a_step_changes_them():
    def to_pixels(image, boxes, labels):
        boxes *= [40, 30, 40, 30]
        return image, boxes, labels

    whole, before = [[0, 0, 40, 30]], [pt.ToPercentCoords(), lambda *triple: triple]
    with pytest.raises(ValueError, match="got fractions"):
        pt.Compose([*before, pt.RandomMirror()])(noise(), whole)
    assert pt.Compose([*before, to_pixels, pt.RandomMirror()])(noise(), whole)[1].tolist() == whole


def test_boxes_made_absolute_are_pixels_however_small():
    steps = [pt.ToAbsoluteCoords(), pt.RandomMirror()]
    boxes = pt.Compose(steps)(noise(), [[0, 0, 0.01, 0.01]], rng=seeded(2))[1]
    assert boxes[0].tolist() == pytest.approx([39.6, 0, 40, 0.3])


@pytest.mark.parametrize("boxes", [COCO, FRACTIONS])
def test_steps_that_only_pass_boxes_on_take_any(boxes):
    steps = [pt.PhotometricDistort(), pt.Resize(9), pt.SubtractMeans(1)]
    assert_same(pt.Compose(steps)(noise(), boxes)[1], np.float32(boxes))


@pytest.mark.parametrize(
    "step", [lambda image: image, lambda image, target: (image, target), lambda *all: all[0]]
)
@pytest.mark.parametrize("container", [lambda step: pt.Compose([step]), pt.Lambda])
def test_a_step_for_images_is_pointed_to_augment(container, step):
    with pytest.raises(TypeError, match=r"\(image, boxes, labels\).*augment\.Compose"):
        container(step)(noise(), PIXELS, [1, 2])


def test_a_type_error_from_inside_a_step_is_left_alone():
    with pytest.raises(TypeError, match=r"has no len\(\)$"):
        pt.Compose([lambda image, boxes, labels: len(boxes)])(noise())


def test_a_target_or_a_pil_image_is_pointed_to_augment():
    for inputs in [(noise(), {"boxes": PIXELS}), (Image.fromarray(noise()), PIXELS)]:
        with pytest.raises(TypeError, match=r"picklable_transforms\.augment"):
            pt.RandomMirror()(*inputs)


def test_the_image_may_be_called_img():
    expected = pt.RandomMirror()(noise(), PIXELS, rng=seeded(2))
    assert_same(pt.Compose([pt.RandomMirror()])(img=noise(), boxes=PIXELS, rng=seeded(2)), expected)


def erase(image, boxes, labels):
    image[...] = boxes[0][0] = labels[0] = 0
    return image, boxes, labels


class OwnArray(np.ndarray):
    pass


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float32, np.float64])
@pytest.mark.parametrize("kind", [np.ndarray, OwnArray])
def test_no_chain_lets_a_step_change_the_callers_inputs(dtype, kind):
    steps = [pt.RandomMirror(), pt.RandomSampleCrop(), pt.Expand(0), pt.ConvertFromInts()]
    steps += [pt.RandomBrightness(), pt.RandomLightingNoise(), pt.ConvertColor("RGB", "RGB")]
    steps += [pt.Resize((30, 40)), pt.ScaleStd(1), lambda image, *rest: (image[::-1], *rest)]
    for seed in range(150):
        rng = seeded(seed)
        chain = [steps[index] for index in rng.integers(len(steps), size=seed % 3)]
        boxes = copy.deepcopy(PIXELS) if seed % 2 else np.float32(PIXELS)
        inputs = noise(dtype=dtype).view(kind), boxes, [1, 2] if seed % 2 else np.array([1, 2])
        expected = copy.deepcopy(inputs)
        pt.Compose([*chain, erase if seed % 5 else pt.Lambda(erase)], seed % 7 > 0)(
            *inputs, rng=rng
        )
        assert_same(inputs, expected)


def test_an_opened_file_keeps_its_tags(tmp_path):
    Image.fromarray(noise()).save(path := tmp_path / "a.tif", description="a road")
    with Image.open(path) as image:
        seen = pt.Lambda(lambda it, *_: (it.getexif()[270], it.format, str(it.filename)))(image)
    assert seen == ("a road", "TIFF", str(path))


@pytest.mark.parametrize(
    ("pack", "key"), [(lambda it: UserDict(ids=it), "ids"), (namedtuple("Labels", "ids"), 0)]
)
def test_arrays_in_other_containers_are_out_of_reach(pack, key):
    def erase_ids(image, boxes, labels):
        labels[key][...] = 0
        return image, boxes, labels

    labels = pack(np.ones(2))
    erased = pt.Lambda(erase_ids)(noise(), None, labels)[2]
    assert type(erased) is type(labels)
    assert (erased[key].sum(), labels[key].sum()) == (0, 2)
