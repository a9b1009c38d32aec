"""`augment` against albumentations and torchvision v2, on one thread.

Each library gets the image in the form that it is fastest with, made before the clock starts.
"""

import os
from functools import partial

import cv2
import numpy as np
import skimage.data
import torch
from timing import peak_megabytes, race, report
from torchvision import tv_tensors
from torchvision.transforms import v2

from picklable_transforms import augment

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
import albumentations as A

SIZE, MEAN, STD = 640, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
FINISH = {
    augment: [augment.ToTensor(), augment.Normalize(MEAN, STD)],
    A: [A.Normalize(MEAN, STD), A.ToTensorV2()],
    v2: [v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, STD, inplace=True)],
}


def scene(width=640, height=480, objects=7, with_masks=True):
    """A photo with ellipses for objects, whose sides are 10 to 50% of the photo's."""
    rng = np.random.default_rng(0)
    sides = rng.uniform(0.1, 0.5, (objects, 2))
    starts = rng.random((objects, 2)) * (1 - sides)
    boxes = np.float32(np.hstack([starts, starts + sides]) * [width, height, width, height])
    target = {"boxes": boxes, "labels": np.arange(objects)}
    if with_masks:
        target["masks"] = np.zeros((objects, height, width), np.uint8)
        for mask, (x1, y1, x2, y2) in zip(target["masks"], boxes.tolist(), strict=True):
            cv2.ellipse(mask, (((x1 + x2) / 2, (y1 + y2) / 2), (x2 - x1, y2 - y1), 0), 1, -1)
    return cv2.resize(skimage.data.coffee(), (width, height)), target


def in_albumentations(steps, image, target):
    boxes = A.BboxParams("pascal_voc", label_fields=["labels"])
    pipeline = A.Compose([*steps, *FINISH[A]], bbox_params=boxes, seed=0)
    fields = {"bboxes" if key == "boxes" else key: value for key, value in target.items()}
    return partial(pipeline, image=image, **fields)


def in_torchvision(steps, image, target):
    fields = {key: torch.from_numpy(value) for key, value in target.items()}
    size = image.shape[:2]
    fields["boxes"] = tv_tensors.BoundingBoxes(fields["boxes"], format="XYXY", canvas_size=size)
    if "masks" in fields:
        fields["masks"] = tv_tensors.Mask(fields["masks"])
    pipeline = v2.Compose([*steps, v2.SanitizeBoundingBoxes(), *FINISH[v2]])
    return partial(pipeline, torch.from_numpy(image).permute(2, 0, 1), fields)


def jitter_steps(home):
    return [
        home.ScaleJitter((SIZE, SIZE), antialias=False),
        home.RandomCrop(SIZE, pad_if_needed=True),
        home.RandomHorizontalFlip(),
    ]


def affine_steps(home, letterbox):
    return [
        home.RandomAffine(10, (0.1, 0.1), (0.5, 1.5), 2, v2.InterpolationMode.BILINEAR, 114),
        *letterbox,
        home.ColorJitter(0.4, 0.4, 0.7, 0.015),
        home.RandomHorizontalFlip(),
    ]


def ours(steps, fuse=True):
    return augment.Compose([*steps, augment.SanitizeBoundingBoxes(), *FINISH[augment]], fuse=fuse)


def large_scale_jitter():
    sample = scene()
    theirs = [
        A.RandomScale((-0.9, 1.0), p=1),
        A.RandomCrop(SIZE, SIZE, pad_if_needed=True, pad_position="random"),
        A.HorizontalFlip(),
    ]
    return {
        "augment": partial(ours(jitter_steps(augment)), *sample),
        "with fuse=False": partial(ours(jitter_steps(augment), fuse=False), *sample),
        "albumentations": in_albumentations(theirs, *sample),
        "torchvision v2": in_torchvision(jitter_steps(v2), *sample),
    }


def affine():
    sample, steps = scene(with_masks=False), affine_steps(augment, [augment.Letterbox(SIZE)])
    theirs = [
        A.Affine((0.5, 1.5), (-0.1, 0.1), None, (-10, 10), (-2, 2), keep_ratio=True, fill=114, p=1),
        A.LongestMaxSize(SIZE),
        A.PadIfNeeded(SIZE, SIZE, fill=114),
        A.ColorJitter(0.4, 0.4, 0.7, 0.015, p=1),
        A.HorizontalFlip(),
    ]
    letterbox = [v2.Resize(None, max_size=SIZE, antialias=False), v2.Pad((0, 80), 114)]
    return {
        "augment": partial(ours(steps), *sample),
        "with fuse=False": partial(ours(steps, fuse=False), *sample),
        "albumentations": in_albumentations(theirs, *sample),
        "torchvision v2": in_torchvision(affine_steps(v2, letterbox), *sample),
    }


def growth():
    """A tensor that we return lies in NumPy's memory, so tracemalloc sees it."""
    recipes = {
        "large-scale jitter": (ours(jitter_steps(augment)), True),
        "affine": (ours(affine_steps(augment, [augment.Letterbox(SIZE)])), False),
    }
    scenes = {
        "as above": (640, 480, 7),
        "10x pixels": (2024, 1518, 7),
        "10x objects": (640, 480, 70),
    }
    print("\n| Growth | ms | ratio | peak MB |\n|---|---|---|---|")
    for recipe, (pipeline, with_masks) in recipes.items():
        calls = {name: partial(pipeline, *scene(*it, with_masks)) for name, it in scenes.items()}
        times = race(calls, calls=20)
        for name, seconds in times.items():
            ratio, peak = seconds / times["as above"], peak_megabytes(calls[name], calls=50)
            print(f"| {recipe}, {name} | {seconds * 1e3:.2f} | {ratio:.2f} | {peak:.0f} |")


if __name__ == "__main__":
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    torch.manual_seed(0)
    np.random.seed(0)
    print(f"OpenCV {cv2.__version__}")
    report("Large-scale jitter with masks", race(large_scale_jitter(), calls=40))
    report("Affine, letterbox, colour jitter, flip", race(affine(), calls=20))
    growth()
