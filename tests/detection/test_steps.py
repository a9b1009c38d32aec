"""Each step against a plain version."""

import colorsys
import itertools

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import picklable_transforms as pt

from ..helpers import assert_same, noise, seeded

BOXES, LABELS = np.float32([[2, 3, 20, 25], [15, 5, 38, 29]]), np.array([1, 2])


def draws(transform, *sample, count=200):
    return [transform(*sample, rng=seeded(seed)) for seed in range(count)]


def assert_half_uniform(values, neutral, low, high):
    drawn = np.sort([value for value in values if abs(value - neutral) > 1e-4])
    assert len(drawn) / len(values) == pytest.approx(0.5, abs=0.1)
    assert_allclose(drawn, np.linspace(low, high, len(drawn)), atol=0.15 * (high - low))
    assert low <= drawn[0] < drawn[-1] <= high


@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.float64])
@pytest.mark.parametrize("std", [3, 57.3, np.float64(7), [1, 2, 3.3], np.float32([3, 5, 7])])
def test_scaling(dtype, std):
    image, boxes = noise(dtype=dtype), [[1, 2, 3, 4]]
    assert_same(pt.ScaleStd(std)(image, boxes, [1]), (image / std, boxes, [1]))
    assert_same(pt.NormalizeStd(std)(image)[0], image.astype("f4") / np.float32(std))
    assert_same(pt.SubtractMeans(std)(image)[0], image.astype("f4") - np.float32(std))
    assert_same(pt.ConvertFromInts()(image)[0], image.astype("f4"))


def test_coordinates():
    fractions = pt.ToPercentCoords()(noise(), BOXES, LABELS)[1]
    assert_same(fractions, BOXES / np.float32([40, 30, 40, 30]))
    assert_allclose(pt.ToAbsoluteCoords()(noise(), fractions, LABELS)[1], BOXES, rtol=1e-6)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.float64])
@pytest.mark.parametrize("channels", [0, 3, 4])
def test_resize(dtype, channels):
    image = noise(channels=channels, dtype=dtype)
    assert_same(pt.Resize((7, 90))(image, BOXES)[:2], (cv2.resize(image, (90, 7)), BOXES))


def test_brightness_contrast_saturation_and_hue():
    image = np.float32([[[350, 0.5, 250], [5, 0.25, 3]]])
    brighter = [out - image for out, *_ in draws(pt.RandomBrightness(20), image)]
    assert max(map(np.ptp, brighter)) < 1e-4
    assert_half_uniform([change.mean() for change in brighter], 0, -20, 20)

    ratios = [out / image for out, *_ in draws(pt.RandomContrast(), image)]
    assert max(map(np.ptp, ratios)) < 1e-6
    assert_half_uniform([ratio.mean() for ratio in ratios], 1, 0.5, 1.5)

    ratios = np.array([out / image for out, *_ in draws(pt.RandomSaturation(), image)])
    assert_array_equal(ratios[..., ::2], 1)
    assert_half_uniform(ratios[:, 0, 0, 1], 1, 0.5, 1.5)

    turned = np.array([out for out, *_ in draws(pt.RandomHue(), image)])
    assert (turned[..., 1:] == image[..., 1:]).all()
    assert 0 <= turned[..., 0].min() < turned[..., 0].max() <= 360
    assert_half_uniform((turned[:, 0, 0, 0] - 350 + 180) % 360 - 180, 0, -18, 18)


def test_bytes_do_not_wrap():
    white = np.full((2, 2, 3), 250, np.uint8)
    for transform in (pt.RandomBrightness(), pt.RandomContrast(), pt.PhotometricDistort()):
        values = np.array([out for out, *_ in draws(transform, white, count=40)])
        assert values.dtype == np.float32
        assert values.min() > 100 and values.max() > 255


def test_convert_color():
    image = noise(3, 4)
    hsv = pt.ConvertColor("RGB", "HSV")(image)[0]
    plain = [colorsys.rgb_to_hsv(*pixel) for pixel in image.reshape(-1, 3).astype(float)]
    assert_allclose(hsv.reshape(-1, 3), np.array(plain) * (360, 1, 1), atol=1e-3)
    assert_allclose(pt.ConvertColor("HSV", "BGR")(hsv)[0], image[..., ::-1], atol=1e-3)
    assert_same(pt.ConvertColor("BGR", "RGB")(image)[0], image[..., ::-1])
    eight_bit = cv2.cvtColor(image, cv2.COLOR_RGB2HSV)
    assert_same(
        pt.ConvertColor("HSV", "RGB")(eight_bit)[0], cv2.cvtColor(eight_bit, cv2.COLOR_HSV2RGB)
    )


def test_channel_orders():
    assert_same(
        pt.SwapChannels((3, 0, 2, 1))(noise(channels=4))[0], noise(channels=4)[..., [3, 0, 2, 1]]
    )
    seen = {
        tuple(out[0, 0]) for out, *_ in draws(pt.RandomLightingNoise(), np.uint8([[[0, 1, 2]]]))
    }
    assert seen == set(itertools.permutations(range(3)))


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
@pytest.mark.parametrize("contrast_first", [False, True])
def test_photometric_distort(dtype, contrast_first):
    image = noise(9, 11, dtype=dtype).clip(33)  # So that no darkening goes below black.
    for seed, (actual, *_) in enumerate(draws(pt.PhotometricDistort(), image, count=100)):
        rng = seeded(seed)
        ranges = [(0, -32, 32), (1, 0.5, 1.5), (1, 0.5, 1.5), (0, -18, 18), (0, 0, 6)]
        brightness, contrast, saturation, hue, order = (
            rng.uniform(low, high) if rng.random() < 0.5 else neutral
            for neutral, low, high in ranges
        )
        plain = (image.astype("f4") + brightness) * (contrast if contrast_first else 1)
        h, s, v = cv2.split(cv2.cvtColor(plain, cv2.COLOR_RGB2HSV))
        plain = cv2.cvtColor(cv2.merge([(h + hue) % 360, s * saturation, v]), cv2.COLOR_HSV2RGB)
        plain = plain[..., list(itertools.permutations(range(3)))[int(order)]]
        assert_allclose(actual, plain * (1 if contrast_first else contrast), atol=2e-3)


def test_expand():
    image, ratios = noise(), []
    for canvas, boxes, _ in draws(pt.Expand((1, 2, 3)), image, BOXES, LABELS):
        left, top = (boxes - BOXES)[0, :2].astype(int)
        plain = np.full(canvas.shape, (1, 2, 3), np.uint8)
        plain[top : top + 30, left : left + 40] = image
        assert_same(canvas, plain)
        ratios.append(canvas.shape[1] / 40)
        assert canvas.shape[0] / 30 == pytest.approx(ratios[-1], abs=0.04)
    assert_half_uniform(ratios, 1, 1, 4)


def test_mirror():
    image, flips = noise(), 0
    for out, boxes, _ in draws(pt.RandomMirror(), image, BOXES, LABELS):
        flipped = not np.array_equal(out, image)
        flips += flipped
        mirrored = image[:, ::-1], np.float32([[20, 3, 38, 25], [2, 5, 25, 29]])
        assert_same((out, boxes), mirrored if flipped else (image, BOXES))
    assert 80 < flips < 120


def crops(transform, boxes, count):
    """The window and the annotations of each draw, read from an image of its own coordinates."""
    image = np.dstack(np.meshgrid(np.arange(200), np.arange(150)))
    for out, kept, labels in draws(transform, image, boxes, np.arange(len(boxes)), count=count):
        yield np.array([*out[0, 0], *out[-1, -1] + 1]), kept, labels


@pytest.mark.parametrize("enforce_iou", [False, True])
def test_crop_keeps_the_boxes_whose_centres_are_inside(enforce_iou):
    boxes = BOXES * 5
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    for window, kept, labels in crops(pt.RandomSampleCrop(enforce_iou), boxes, 200):
        width, height = window[2:] - window[:2]
        assert width >= 59 and height >= 44 and 0.48 < height / width < 2.05
        inside = ((window[:2] < centres) & (centres < window[2:])).all(axis=1)
        assert inside.any()
        assert_array_equal(labels, np.flatnonzero(inside))
        plain = (boxes[inside] - np.tile(window[:2], 2)).clip(0, [width, height] * 2)
        assert_array_equal(kept, plain)


def test_only_the_papers_rule_depends_on_iou():
    def whole_share(enforce_iou, box):
        windows = crops(pt.RandomSampleCrop(enforce_iou), np.float32([box]), 600)
        return np.mean([tuple(window) == (0, 0, 200, 150) for window, *_ in windows])

    assert whole_share(False, [99, 74, 101, 76]) == pytest.approx(1 / 6, abs=0.05)
    # No window reaches any minimum with so small a box, which leaves two modes.
    assert whole_share(True, [99, 74, 101, 76]) == pytest.approx(1 / 2, abs=0.06)
    assert whole_share(True, [10, 10, 190, 140]) == pytest.approx(1 / 6.5, abs=0.05)


@pytest.mark.parametrize(
    "std", [128, 0.0, None, "2", [1, 2, 4], np.float32([1, 2]), np.ones((3, 1, 1)), np.float32(3)]
)
@pytest.mark.parametrize(
    "image", [7, None, noise(), noise(channels=1, dtype=np.float32), np.ones((3, 8, 8), np.float32)]
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_scale_std_is_its_lambda(image, std):
    original = lambda img, boxes=None, labels=None: (img / std, boxes, labels)
    boxes, labels = [[np.nan], [1, 2]], 7
    try:
        expected = original(img=image, boxes=boxes, labels=labels)
    except Exception as error:
        with pytest.raises(type(error)):
            pt.ScaleStd(std)(img=image, boxes=boxes, labels=labels)
    else:
        result = pt.ScaleStd(std)(img=image, boxes=boxes, labels=labels)
        assert_same(result[0], expected[0])
        assert result[1] is boxes and result[2] is labels
