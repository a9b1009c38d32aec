"""The parts of the detection catalogue that need torch."""

import math

import cv2
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from torch.utils.data import DataLoader
from torchvision.ops import box_convert, box_iou

import picklable_transforms as pt

from ..helpers import QUICK_METHODS, assert_same, noise, seeded

MEAN = np.array([123, 117, 104])


def test_to_tensor_and_back():
    tensor = pt.ToTensor()(noise())[0]
    assert_same(tensor, torch.from_numpy(noise()).float().permute(2, 0, 1))
    assert_same(pt.ToCV2Image()(tensor)[0], noise(dtype=np.float32))
    assert_same(pt.ScaleStd(3)(tensor)[0], tensor / 3)
    assert pt.ToTensor()(noise(channels=0))[0].shape == (1, 30, 40)


def test_other_kinds_of_image_are_named():
    with pytest.raises(TypeError, match="channels-first tensor"):
        pt.TrainAugmentation(300)(torch.zeros(3, 30, 40))
    with pytest.raises(TypeError, match="PIL image"):
        pt.RandomMirror()(Image.new("RGB", (4, 4)))
    with pytest.raises(TypeError, match="ToCV2Image: expected a C x H x W tensor"):
        pt.ToCV2Image()(noise())


def test_deterministic_presets():
    plain = ((cv2.resize(noise(), (20, 20)) - MEAN) / 57).transpose(2, 0, 1)
    image, boxes, _ = pt.TestTransform(20, MEAN, 57)(noise(), [[4, 3, 20, 30]], [1])
    assert_allclose(image, plain, atol=1e-6)
    assert_allclose(boxes, [[0.1, 0.1, 0.5, 1]])
    assert_same(pt.PredictionTransform(20, MEAN, 57)(noise()), image)


def test_train_augmentation_is_its_ten_steps():
    steps = [pt.ConvertFromInts(), pt.PhotometricDistort(), pt.Expand(MEAN), pt.RandomSampleCrop()]
    steps += [pt.RandomMirror(), pt.ToPercentCoords(), pt.Resize(20), pt.SubtractMeans(MEAN)]
    plain = pt.Compose([*steps, pt.ScaleStd(57), pt.ToTensor()], fuse=False)
    sample = noise(), [[4, 3, 20, 30]], [1]
    for seed in range(30):
        actual = pt.TrainAugmentation(20, MEAN, 57)(*sample, rng=seeded(seed))
        for pair in zip(actual, plain(*sample, rng=seeded(seed)), strict=True):
            assert_allclose(*pair, atol=1e-4)


@pytest.mark.parametrize("count", [1, 3, 300])
def test_match_prior_against_a_loop(count):
    rng = seeded(count)
    priors = torch.from_numpy(rng.uniform(0.1, 0.9, (400, 4))).float()
    boxes = box_convert(
        torch.from_numpy(rng.uniform(0.1, 0.9, (count, 4))).float(), "cxcywh", "xyxy"
    )
    boxes[-1] = boxes[0]  # A tie.
    labels = np.arange(count) + 1
    locations, matched = pt.MatchPrior(priors, 0.1, 0.2, 0.5)(boxes, labels)

    iou = box_iou(box_convert(priors, "cxcywh", "xyxy"), boxes)
    claims = {int(iou[:, box].argmax()): box for box in range(count)}
    for prior, (x, y, width, height) in enumerate(priors.tolist()):
        box = claims.get(prior, int(iou[prior].argmax()))
        assert matched[prior] == (labels[box] if prior in claims or iou[prior, box] >= 0.5 else 0)
        bx, by, bw, bh = box_convert(boxes[box], "xyxy", "cxcywh").tolist()
        offsets = [(bx - x) / width / 0.1, (by - y) / height / 0.1]
        sizes = [math.log(bw / width) / 0.2, math.log(bh / height) / 0.2]
        assert_allclose(locations[prior], offsets + sizes, atol=1e-4)
    assert (locations.dtype, matched.dtype) == (torch.float32, torch.int64)


def test_match_prior_without_usable_boxes():
    match = pt.MatchPrior([[0.5, 0.5, 1, 1]], 0.1, 0.2, 0.5)
    for nothing in ([], None, np.zeros(0)):
        assert_same(match(nothing, nothing), (torch.zeros(1, 4), torch.zeros(1, dtype=torch.int64)))
    with pytest.raises(ValueError, match="MatchPrior: expected boxes with x1 < x2"):
        match([[0.5, 0.1, 0.5, 0.9]], [1])
    with pytest.raises(TypeError, match="integer label"):
        match([[0, 0, 1, 1]], ["cat"])


@pytest.mark.parametrize("transform", [pt.TestTransform(20, MEAN, 57), pt.Compose([])], ids=repr)
def test_preview_draws_fractions_and_pixels_alike(transform):
    picture = np.asarray(pt.preview(transform, noise() // 2, [[4, 3, 20, 27]], draws=1))
    rows, columns = np.nonzero((picture == (0, 255, 0)).all(axis=2))
    assert_array_equal([columns.min(), rows.min(), columns.max(), rows.max()], [30, 30, 150, 270])
    assert pt.preview(transform, noise(), [[4, 3, 20, 27]], ["cat"]).size == (1210, 606)


class Augmented:
    transform = pt.TrainAugmentation(8)

    def __len__(self):
        return 8

    def __getitem__(self, index):
        return np.concatenate([self.transform(noise())[0].ravel() for _ in range(5)]).tobytes()


@pytest.mark.slow
@pytest.mark.parametrize("method", QUICK_METHODS)
def test_no_two_workers_or_epochs_repeat_their_draws(method):
    loader = DataLoader(Augmented(), None, num_workers=2, multiprocessing_context=method)
    assert len({*loader, *loader}) == 16
