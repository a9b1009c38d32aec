"""Painted objects, and random chains of steps. Nothing here needs torch."""

import importlib.util

import cv2
import numpy as np

from picklable_transforms import augment

from ..helpers import seeded

ANTIALIAS = [False, True] if importlib.util.find_spec("torch") else [False]
BACKGROUND, OUTSIDE = 9, 255


class Tilt(augment.GeometricStep):
    """A perspective, as a user would write one."""

    amount: float = 0.002
    interpolation: str = "bilinear"

    def make_params(self, height, width, rng):
        return {"tilt": rng.uniform(-self.amount, self.amount, 2) * 100 / max(height, width)}

    def transform(self, height, width, params):
        return [[1, 0, 0], [0, 1, 0], [*params["tilt"], 1]], (height, width)


class Invert(augment.ColorStep):
    def transform(self, pixels, params):
        return np.subtract(255, pixels, out=pixels)


def painted(height=90, width=120):
    """Six rectangles. The image, the masks and the semantic mask all hold an object's number."""
    corners = [(6 + 38 * column, 8 + 42 * row) for row in range(2) for column in range(3)]
    boxes = np.float64([(x, y, x + 22 + x % 7, y + 25 + y % 6) for x, y in corners])
    numbers = np.arange(1, 7) * 30
    semantic = np.full((height, width), BACKGROUND, np.uint8)
    for number, (left, top, right, bottom) in zip(numbers, boxes.astype(int), strict=True):
        semantic[top:bottom, left:right] = number
    masks = (semantic == numbers[:, None, None]).astype(np.uint8)
    centres = (boxes[:, None, :2] + boxes[:, None, 2:]) / 2
    points = centres + np.array([[0, 0], [-4, 3], [4, 3]])
    target = {
        "boxes": boxes,
        "labels": numbers,
        "masks": masks,
        "keypoints": np.dstack([points, np.full((6, 3), 2)]),
        "semantic_mask": semantic,
        "area": masks.sum(axis=(1, 2)).astype(float),
        "iscrowd": numbers // 30 % 2,
        "names": [f"object {number}" for number in numbers],
        "image_id": 7,
    }
    return np.dstack([semantic] * 3), target


def disc(centre):
    mask = np.zeros((1, 256, 256), np.uint8)
    cv2.circle(mask[0], (centre, centre), 40, 1, -1)
    return {"boxes": [[centre - 40] * 2 + [centre + 41] * 2], "masks": mask, "labels": [1]}


def smooth(height=90, width=120, channels=3):
    """Like a photo: neighbouring pixels differ by a few grey levels."""
    coarse = seeded(0).uniform(0, 255, (channels, 5, 6))
    return np.dstack([cv2.resize(plane, (width, height)) for plane in coarse]).astype(np.uint8)


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def exact_step(rng):
    """A random step that needs no interpolation."""
    size, fill = rng.integers(50, 140, 2).tolist(), int(rng.integers(2, 7))
    return pick(
        rng,
        [
            augment.RandomCrop(size, pad_if_needed=True, fill=fill),
            augment.CenterCrop(size),
            augment.Pad(rng.integers(-5, 20, 4).tolist(), fill),
            augment.RandomZoomOut(fill, (1, 1.5), 0.8),
            augment.RandomHorizontalFlip(0.8),
            augment.RandomVerticalFlip(0.8),
            augment.RandomRotation([90 * int(rng.integers(4))] * 2, expand=True),
        ],
    )


def scaling_step(rng, interpolation="bilinear"):
    size = rng.integers(70, 200, 2).tolist()
    options = {"interpolation": interpolation, "antialias": pick(rng, ANTIALIAS)}
    steps = [
        augment.Resize(size, **options),
        augment.Resize(size[0], **options),
        augment.ScaleJitter(size, (0.9, 1.5), **options),
        augment.RandomResizedCrop(size, (0.4, 1), **options),
        augment.Letterbox(size, fill=3),
    ]
    return pick(rng, steps if interpolation == "bilinear" else steps[:-1])


def turning_step(rng, interpolation="bilinear"):
    return pick(
        rng,
        [
            augment.RandomRotation(180, interpolation, expand=bool(rng.integers(2)), fill=4),
            augment.RandomAffine(30, (0.2, 0.2), (0.8, 1.4), (-9, 9, -9, 9), interpolation, 5),
            Tilt(interpolation=interpolation),
        ],
    )


def chain(rng, interpolation="bilinear", turns=True):
    kinds = [exact_step, lambda rng: scaling_step(rng, interpolation)]
    kinds += [lambda rng: turning_step(rng, interpolation)] * turns
    return [pick(rng, kinds)(rng) for _ in range(rng.integers(1, 5))]
