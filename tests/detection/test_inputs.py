"""Ordinary input works, and bad input is named."""

import numpy as np
import pytest

import picklable_transforms as pt

from ..helpers import noise, seeded

ANY_CHANNELS = [
    pt.ConvertFromInts(),
    pt.Expand(5),
    pt.NormalizeStd(2),
    pt.RandomBrightness(),
    pt.RandomContrast(),
    pt.RandomMirror(),
    pt.RandomSampleCrop(),
    pt.RandomSampleCrop(True),
    pt.Resize(5),
    pt.SubtractMeans(5),
    pt.ToAbsoluteCoords(),
    pt.ToPercentCoords(),
]
THREE_CHANNELS = [
    pt.ConvertColor("RGB", "HSV"),
    pt.PhotometricDistort(),
    pt.RandomHue(),
    pt.RandomLightingNoise(),
    pt.RandomSaturation(),
    pt.SwapChannels((2, 1, 0)),
]
every_step = pytest.mark.parametrize("step", ANY_CHANNELS + THREE_CHANNELS, ids=repr)


def assert_always_raises(error, message, step, *sample):
    for seed in range(6):
        with pytest.raises(error, match=f"{type(step).__name__}: .*{message}"):
            step(*sample, rng=seeded(seed))


@every_step
@pytest.mark.parametrize("size", [(1, 1), (2, 3), (1, 300), (30, 40)])
def test_ordinary_annotations(step, size):
    for boxes, labels in [
        (None, None),
        ([], []),
        (np.zeros(0), np.zeros(0)),
        (np.zeros((0, 4)), None),
        ([[1, 2, 20, 25]], ["cat"]),
        (np.uint8([[200, 2, 255, 25]]), np.array([1])),
        (np.float64([[-2, -1, 43, 31]]), [1]),
    ]:
        for seed in range(4):
            image, new_boxes, new_labels = step(noise(*size), boxes, labels, rng=seeded(seed))
            assert image.size and np.isfinite(image).all()
            assert (new_boxes is None, new_labels is None) == (boxes is None, labels is None)
            assert boxes is None or len(new_boxes) == len(boxes)


@pytest.mark.parametrize("step", ANY_CHANNELS, ids=repr)
@pytest.mark.parametrize("channels", [0, 1, 4])
def test_other_channel_counts_keep_their_layout(step, channels):
    image = noise(channels=channels)
    for seed in range(4):
        assert step(image, rng=seeded(seed))[0].shape[2:] == image.shape[2:]


@every_step
def test_bad_input_is_named_whatever_the_coin_says(step):
    assert_always_raises(TypeError, "cv2.imread", step, None)
    assert_always_raises(ValueError, "channels-first", step, np.zeros((3, 30, 40)))
    assert_always_raises(ValueError, "non-empty", step, np.zeros((0, 4, 3)))
    assert_always_raises(ValueError, "1 boxes and 2 labels", step, noise(), [[1, 2, 3, 4]], [1, 2])
    assert_always_raises(ValueError, "NaN", step, noise(), [[1, 2, np.nan, 4]], [1])
    assert_always_raises(ValueError, r"\(N, 4\), got \(4,\)", step, noise(), [1, 2, 3, 4])
    assert_always_raises(TypeError, "N x 4 numbers", step, noise(), [[1, 2, 3, 4], [1]])


@pytest.mark.parametrize("step", THREE_CHANNELS, ids=repr)
def test_colour_needs_three_channels(step):
    assert_always_raises(ValueError, "3 channels, got 1", step, noise(channels=0))


def test_arguments_must_suit_the_image():
    assert_always_raises(ValueError, "std .* got 2", pt.NormalizeStd([1, 2]), noise())
    assert_always_raises(ValueError, "mean .* got 3", pt.Expand([1, 2, 3]), noise(channels=4))
    assert_always_raises(ValueError, "fits in uint8", pt.Expand(300), noise())
    assert_always_raises(TypeError, "got int64", pt.Resize(), noise(dtype=np.int64))


@pytest.mark.parametrize(
    ("cls", "arguments", "message"),
    [
        (pt.NormalizeStd, [0], "non-zero"),
        (pt.TrainAugmentation, [300, 0, (1, 0, 1)], "non-zero"),
        (pt.NormalizeStd, ["2"], "a number"),
        (pt.SubtractMeans, [np.nan], "finite"),
        (pt.Resize, [2.5], "an integer"),
        (pt.Resize, [(1, 2, 3)], "height, width"),
        (pt.RandomContrast, [2, 1], "upper to be at least 2"),
        (pt.RandomHue, [400], "between 0 and 360"),
        (pt.ConvertColor, ["RGB", "LAB"], "one of"),
        (pt.SwapChannels, [(0, 0, 1)], "each channel once"),
        (pt.Compose, [[pt.RandomMirror]], r"write RandomMirror\(...\)"),
        (pt.Compose, [[None]], "step 0 to be callable"),
        (pt.Compose, [pt.RandomMirror()], "a list"),
    ],
)
def test_bad_arguments(cls, arguments, message):
    with pytest.raises((TypeError, ValueError), match=f"{cls.__name__}: .*{message}"):
        cls(*arguments)


def test_compose_names_the_step_and_keeps_the_error():
    with pytest.raises(ValueError, match=r"Compose: step 1 \(RandomHue\): expected"):
        pt.Compose([pt.Resize(), pt.RandomHue()])(noise(channels=4))
    with pytest.raises(TypeError, match=r"step 0 \(<lambda>\): expected it to return"):
        pt.Compose([lambda image, *rest: image])(noise())
    with pytest.raises(KeyError) as raised:
        pt.Compose([lambda *sample: {}["key"]])(noise())
    assert raised.value.args == ("key",)
    assert "step 0" in raised.value.__notes__[0]
