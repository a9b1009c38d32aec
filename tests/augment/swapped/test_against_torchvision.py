"""Each class against torchvision v2: by value where it draws nothing, and else by distribution."""

import inspect
from functools import partial

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from torchvision import tv_tensors
from torchvision.transforms import v2

from picklable_transforms import augment

from ...helpers import noise, seeded

BOXES = [[10, 12, 60.5, 70], [70, 5, 149, 90], [40.25, 50, 55, 99]]
BILINEAR = {"interpolation": v2.InterpolationMode.BILINEAR}
BICUBIC = {"interpolation": v2.InterpolationMode.BICUBIC}
MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]


@pytest.fixture(scope="module")
def photo():
    pixels = pytest.importorskip("skimage.data").coffee()
    return torch.from_numpy(pixels[::4, ::4][:99, :150].copy()).permute(2, 0, 1).contiguous()


def both(name, *arguments, **options):
    return [getattr(home, name)(*arguments, **options) for home in (augment, v2)]


def target_for(image):
    size = tuple(image.shape[1:])
    masks = torch.zeros(3, *size, dtype=torch.uint8)
    for mask, (left, top, right, bottom) in zip(masks, np.int64(BOXES), strict=True):
        mask[top:bottom, left:right] = 1
    return {
        "boxes": tv_tensors.BoundingBoxes(BOXES, format="XYXY", canvas_size=size),
        "labels": torch.arange(3),
        "masks": tv_tensors.Mask(masks),
    }


def mean_difference(first, second):
    assert (first.shape, first.dtype) == (second.shape, second.dtype)
    return (first.double() - second.double()).abs().mean()


SHARED = [
    name
    for name in augment.__all__
    if name in vars(augment) and inspect.isclass(getattr(v2, name, None))
]


@pytest.mark.parametrize("name", SHARED)
def test_arguments_and_defaults(name):
    ours, theirs = (inspect.signature(getattr(home, name)).parameters for home in (augment, v2))
    assert list(ours)[: len(theirs)] == list(theirs)
    for key, parameter in theirs.items():
        assert ours[key].default == getattr(parameter.default, "value", parameter.default), key


FIXED = [
    ("Resize", [50], {}),
    ("Resize", [[40]], {"max_size": 50}),
    ("Resize", [None], {"max_size": 70}),
    ("Resize", [(200, 77)], {}),
    ("Resize", [(33, 41)], {"antialias": False}),
    ("Resize", [(230, 411)], {"antialias": False}),
    ("Resize", [(33, 41)], BICUBIC),
    ("Resize", [(233, 341)], BICUBIC),
    ("Resize", [(33, 41)], {"interpolation": v2.InterpolationMode.NEAREST_EXACT}),
    ("ScaleJitter", [(80, 120), (0.7, 0.7)], {}),
    ("RandomResizedCrop", [(40, 50), (2, 2), (1, 1.1)], {}),
    ("RandomResizedCrop", [64, (2, 2), (2, 3)], {}),
    ("CenterCrop", [50], {}),
    ("CenterCrop", [(52, 61)], {}),
    ("CenterCrop", [(121, 154)], {}),
    ("CenterCrop", [(103, 43)], {}),
    ("Pad", [5], {}),
    ("Pad", [(3, 9)], {"fill": 70}),
    ("Pad", [(3, -9, -20, 4)], {}),
    ("Pad", [2], {"fill": {tv_tensors.Mask: 1, "others": 9}}),
    ("Resize", [(33, 41)], {"interpolation": v2.InterpolationMode.NEAREST}),
    ("CenterCrop", [224 / 7], {}),
    ("RandomCrop", [(103, 156)], {"padding": (1, 2, 5, 2)}),
    ("RandomHorizontalFlip", [1], {}),
    ("RandomVerticalFlip", [1], {}),
    ("RandomRotation", [(25, 25)], {}),
    ("RandomRotation", [(90, 90)], {"expand": True}),
    ("RandomRotation", [(180, 180)], {}),
    ("RandomRotation", [(-70, -70)], {"center": (30, 40), **BILINEAR}),
    ("RandomAffine", [(17, 17)], {"scale": (1.3, 1.3), "shear": (9, 9, -14, -14), **BILINEAR}),
    ("RandomAffine", [(-40, -40)], {"scale": (0.6, 0.6), "center": (50, 20)}),
    ("RandomAffine", [0], {"shear": (20, 20), **BILINEAR}),
    ("ColorJitter", [], {"brightness": (1.4, 1.4)}),
    ("ColorJitter", [], {"contrast": (0.6, 0.6)}),
    ("ColorJitter", [], {"saturation": (1.7, 1.7)}),
    ("ColorJitter", [], {"hue": (0.1, 0.1)}),
    ("ColorJitter", [], {"hue": (-0.42, -0.42)}),
]


@pytest.mark.parametrize("as_float", [False, True], ids=["bytes", "floats"])
@pytest.mark.parametrize(("name", "arguments", "options"), FIXED, ids=str)
def test_values(name, arguments, options, as_float, photo):
    image = photo / 255 if as_float else photo
    ours, theirs = (t(image, target_for(image)) for t in both(name, *arguments, **options))
    assert mean_difference(ours[0], theirs[0]) <= (1 / 255 if as_float else 1)
    # Beside masks, our boxes would be tighter.
    boxes = {"boxes": target_for(image)["boxes"]}
    moved = (t(image, boxes)[1]["boxes"] for t in both(name, *arguments, **options))
    assert_allclose(*moved, atol=0.01)
    assert ours[1]["boxes"].canvas_size == tuple(theirs[1]["boxes"].canvas_size)
    # torchvision's own nearest pixel drifts by half a pixel when it resizes a mask.
    tolerance = 0.03 if "Resize" in name or "Scale" in name else 0.001
    assert mean_difference(ours[1]["masks"] == 1, theirs[1]["masks"] == 1) <= tolerance


@pytest.mark.parametrize("size", [(120, 153), (102, 155)])
def test_a_centre_crop_with_odd_margins(size, photo):
    """Here torchvision's boxes can be a pixel off its image, so only the image is compared."""
    ours, theirs = both("CenterCrop", size)
    assert torch.equal(ours(photo), theirs(photo))


@pytest.mark.parametrize("angle", [10, 45, 133, -80])
def test_an_expanded_rotation(angle, photo):
    ours, theirs = both("RandomRotation", (angle, angle), expand=True, fill=(9, 8, 7), **BILINEAR)
    assert mean_difference(ours(photo), theirs(photo)) <= 1


@pytest.mark.parametrize("size", [40, (50, 20), 200])
def test_a_pil_image(size, photo):
    image = Image.fromarray(photo.permute(1, 2, 0).numpy())
    ours, theirs = (v2.functional.pil_to_tensor(t(image)) for t in both("Resize", size))
    assert mean_difference(ours, theirs) <= 0.25


def test_the_evaluation_recipe(photo):
    image = Image.fromarray(photo.permute(1, 2, 0).numpy())
    ours, theirs = (
        home.Compose([home.Resize(64), home.CenterCrop(56), to_tensor, home.Normalize(MEAN, STD)])
        for home, to_tensor in [
            (augment, augment.ToTensor()),
            (v2, v2.Compose([v2.PILToTensor(), v2.ToDtype(torch.float32, scale=True)])),
        ]
    )
    assert mean_difference(ours(image), theirs(image)) <= 0.1 / 255 / min(STD)


@pytest.mark.parametrize("channels", [1, 3, 4])
def test_to_tensor_and_normalize(channels):
    from torchvision.transforms import functional

    image, mean, std = noise(channels=channels), [*MEAN, 0.5][:channels], [*STD, 2][:channels]
    tensor = functional.to_tensor(image)
    assert torch.equal(augment.ToTensor()(image), tensor)
    expected = functional.normalize(tensor, mean, std)
    assert torch.equal(augment.Normalize(mean, std)(tensor), expected)
    fused = augment.Compose([augment.ToTensor(), augment.Normalize(mean, std)])
    assert_allclose(fused(image), expected, atol=1e-6, rtol=0)


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("name", ["brightness", "contrast", "saturation", "hue"])
def test_jitter_on_noise(name, channels):
    image = torch.from_numpy(noise(channels=channels)).permute(2, 0, 1)
    for amount in np.linspace(-0.5, 0.5, 13) if name == "hue" else [0, 0.5, 1.9]:
        ours, theirs = both("ColorJitter", **{name: (float(amount),) * 2})
        assert (ours(image).int() - theirs(image).int()).abs().max() <= 2
        assert_allclose(ours(image / 255), theirs(image / 255), atol=1e-4)


def test_sanitize():
    rng = seeded(0)
    starts = rng.uniform(0, 25, (200, 2))
    boxes = np.hstack([starts, starts + rng.uniform(0, 5, (200, 2))]).astype(np.float32)
    target = {
        "boxes": tv_tensors.BoundingBoxes(boxes, format="XYXY", canvas_size=(30, 40)),
        "labels": torch.arange(200),
    }
    for options in [{}, {"min_size": 2}, {"min_area": 9}]:
        steps = both("SanitizeBoundingBoxes", **options)
        ours, theirs = (step(torch.zeros(3, 30, 40), target)[1] for step in steps)
        assert 0 < len(ours["labels"]) < 200
        assert_array_equal(ours["labels"], theirs["labels"])
        assert_array_equal(ours["boxes"], theirs["boxes"])


def observations(transform, count):
    """Numbers that show what was drawn: the size, the boxes, and the colours of a small patch."""
    image = torch.from_numpy(noise(99, 150)).permute(2, 0, 1).contiguous()
    is_color = "Color" in repr(transform)
    target = {"boxes": target_for(image)["boxes"]}
    rows = []
    for _ in range(count):
        if is_color:
            rows.append(transform(image[:, :2, :2]).flatten().tolist())
        else:
            result, moved = transform(image[:1], target)
            rows.append([*result.shape[1:], *moved["boxes"].flatten().tolist()])
    return np.array(rows).round(2)


def assert_same_distribution(ours, theirs, count=600):
    torch.manual_seed(0)
    first, second = observations(partial(ours, rng=seeded(0)), count), observations(theirs, count)
    assert second.std(axis=0).max() > 1
    for one, other in zip(np.sort(first.T), np.sort(second.T), strict=True):
        # Kolmogorov and Smirnov's distance, which passes this bound once in 10,000 tries.
        values = np.concatenate([one, other])
        gaps = one.searchsorted(values, "right") - other.searchsorted(values, "right")
        assert np.abs(gaps).max() / count < 2.23 * np.sqrt(2 / count)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "arguments", "options"),
    [
        ("ScaleJitter", [(60, 90)], {}),
        ("RandomResizedCrop", [32], {}),
        ("RandomResizedCrop", [32], {"scale": (0.7, 1), "ratio": (0.3, 1.2)}),
        ("RandomCrop", [(60, 80)], {"padding": (4, 20)}),
        ("RandomCrop", [(130, 100)], {"pad_if_needed": True}),
        ("RandomZoomOut", [], {"side_range": (1, 2), "p": 0.7}),
        ("RandomIoUCrop", [], {}),
        ("RandomIoUCrop", [], {"sampler_options": [0.5], "min_aspect_ratio": 1.0}),
        ("RandomRotation", [30], {}),
        ("RandomAffine", [20], {"translate": (0.1, 0.3), "scale": (0.5, 1.2), "shear": 15}),
        ("RandomHorizontalFlip", [0.3], {}),
        ("RandomVerticalFlip", [], {}),
        ("ColorJitter", [0.4, 0.5, (0.2, 1.1), 0.2], {}),
    ],
    ids=str,
)
def test_distribution(name, arguments, options):
    assert_same_distribution(*both(name, *arguments, **options))


def test_distribution_of_the_containers():
    def choices(home):
        steps = [home.Pad(1), home.Pad(5), home.RandomApply([home.Pad(9), home.Pad(2)], 0.2)]
        return home.RandomChoice(steps, [1, 3, 6])

    assert_same_distribution(choices(augment), choices(v2))
