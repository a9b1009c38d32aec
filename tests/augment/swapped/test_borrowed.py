"""A step of torchvision or albumentations moves every target with the image."""

import copy
import pickle

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from PIL import Image
from torchvision import transforms as v1
from torchvision import tv_tensors
from torchvision.transforms import v2

from picklable_transforms import augment as T

from ...helpers import assert_same, noise, seeded
from ..scenes import disc, painted

NEAREST = v2.InterpolationMode.NEAREST
TORCHVISIONS = [
    v2.RandomShortestSize([180, 270], interpolation=NEAREST),
    v2.RandomPerspective(0.3, 1, NEAREST),
    v2.RandomCrop(60),
    v2.RandomChoice([v2.RandomRotation(30), v2.RandomHorizontalFlip(1)]),
    v2.Compose([v2.RandomIoUCrop(), v2.SanitizeBoundingBoxes()]),
    v1.RandomAffine(20, (0.1, 0.1)),
    v1.Compose([v1.RandomCrop(70, 4), v1.RandomVerticalFlip(), v1.Lambda(copy.copy)]),
]
ALBUMENTATIONS = [
    "A.RandomCrop(60, 70)",
    "A.Rotate(30, interpolation=0, p=1)",
    "A.RandomRotate90(p=1)",
    "A.ReplayCompose([A.CropNonEmptyMaskIfExists(50, 50)])",
    "A.OneOf([A.HorizontalFlip(), A.Resize(180, 240, interpolation=0)], p=1)",
    "A.Compose([A.NoOp(), A.RandomCrop(70, 70)], bbox_params=A.BboxParams('coco', ['ids']))",
]
KINDS = [np.asarray, Image.fromarray, lambda image: torch.from_numpy(image).permute(2, 0, 1)]


def assert_everything_follows(step, kind):
    image, given = painted()
    steps = [T.Pad(2), step, T.RandomHorizontalFlip(), T.SanitizeBoundingBoxes(4)]
    options = {"per_object": ["names"], "additional_targets": {"right": "image"}}
    pipeline = pickle.loads(pickle.dumps(T.Compose(steps, **options)))
    for seed in range(6):
        inputs = kind(image), {**given, "right": kind(image)}
        result, target = pipeline(*inputs, rng=seeded(seed))
        assert_same(pipeline(*inputs, rng=seeded(seed)), (result, target))
        assert type(result) is type(inputs[0])
        assert_same(target["right"], result)
        numbers = result[0].numpy() if torch.is_tensor(result) else np.asarray(result)[..., 0]
        assert np.mean(numbers != target["semantic_mask"]) < 0.03  # v2's masks lag half a pixel.
        assert len(target["labels"])
        keys = "labels", "names", "boxes", "masks", "keypoints", "area"
        for label, name, box, mask, points, area in zip(*map(target.get, keys), strict=True):
            assert name == f"object {label}" and area == pytest.approx(mask.sum())
            assert np.mean(numbers[mask > 0] == label) > 0.9
            rows, columns = np.nonzero(mask)
            bounds = np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])
            assert ((bounds - box) * [1, 1, -1, -1] > -1.5).all()
            for x, y in points[points[:, 2] > 0, :2].astype(int):
                assert mask[max(y - 2, 0) : y + 3, max(x - 2, 0) : x + 3].any()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("step", TORCHVISIONS, ids=lambda step: type(step).__name__)
def test_torchvision(step, kind):
    if hasattr(tv_tensors, "KeyPoints"):
        assert_everything_follows(step, kind)
    else:
        with pytest.raises(TypeError, match=r"keypoints only from version 0\.23"):
            assert_everything_follows(step, kind)


@pytest.fixture
def albumentations(needs, monkeypatch):
    monkeypatch.setenv("NO_ALBUMENTATIONS_UPDATE", "1")
    return needs("albumentations")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("source", ALBUMENTATIONS)
def test_albumentations(source, kind, albumentations):
    assert_everything_follows(eval(source, {"A": albumentations}), kind)


@pytest.mark.filterwarnings("error")
def test_albumentations_colour_steps_and_tensors(albumentations):
    A = albumentations
    image, given = painted()
    noisy = T.Compose([A.GaussNoise(p=1), A.Normalize(), A.ToTensorV2()])
    results = []
    for seed in (1, 1, 2):
        torch.manual_seed(seed)
        result, target = noisy(Image.fromarray(image), given)
        results.append(result.numpy().tobytes())
    assert results[0] == results[1] != results[2]
    assert result.shape == (3, 90, 120) and result.dtype is target["boxes"].dtype is torch.float32
    assert_allclose(target["boxes"], given["boxes"])


def test_a_sample_without_objects(albumentations):
    steps = [albumentations.RandomCrop(50, 60), v2.RandomCrop(40), T.RandomHorizontalFlip(1)]
    target = T.Compose(steps)(painted()[0], {"boxes": [], "masks": [], "keypoints": []})[1]
    assert target["boxes"].shape == (0, 4) and target["masks"].shape == (0, 40, 40)


def test_a_format_that_a_step_sets_is_kept():
    pipeline = T.Compose([T.ConvertBoundingBoxFormat("XYWH"), T.ToPureTensor(), T.Pad(1)])
    assert pipeline(painted()[0], {"boxes": [[1, 2, 9, 9]]})[1]["boxes"].tolist() == [[2, 3, 8, 7]]


def test_a_trace_does_not_hide_a_borrowed_move():
    trace = T.trace(T.Compose([v2.RandomHorizontalFlip(1)]), painted()[0])[2]
    with pytest.raises(ValueError, match="RandomHorizontalFlip"):
        trace.restore({"boxes": [[0, 0, 5, 5]]})


def test_a_borrowed_turn_tightens_the_boxes(albumentations):
    for step in (v2.RandomRotation((45, 45)), albumentations.Rotate((45, 45), p=1)):
        box = T.Compose([step])(noise(256, 256), disc(128))[1]["boxes"]
        assert_allclose(box, disc(128)["boxes"], atol=1.5)
