"""The recipes for classifiers, from a PIL image to a normalised tensor, on one thread.

albumentations gets the PIL image through `np.asarray`, which is timed. It has no RandAugment, so
it draws two of the same fourteen operations, at the same strengths.
"""

import io
import os
from functools import partial

import cv2
import numpy as np
import skimage.data
import torch
from PIL import Image
from timing import race, report
from torchvision import transforms as v1
from torchvision.transforms import v2

from picklable_transforms import augment

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
import albumentations as A

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def cifar(T):
    return [T.RandomCrop(32, padding=4), T.RandomHorizontalFlip()], []


def crop_and_flip(T):
    return [T.RandomResizedCrop(224), T.RandomHorizontalFlip()], []


def imagenet(T):
    policy = T.RandAugment(interpolation=v2.InterpolationMode.BILINEAR)
    return [*crop_and_flip(T)[0], policy], [T.RandomErasing(0.25)]


def simclr(T):
    jitter = T.RandomApply([T.ColorJitter(0.8, 0.8, 0.8, 0.2)], 0.8)
    blur = T.RandomApply([T.GaussianBlur(23)], 0.5)
    return [*crop_and_flip(T)[0], jitter, T.RandomGrayscale(0.2), blur], []


def rand_augment_in_albumentations():
    def either_way(amount, make):
        return A.OneOf([make((amount, amount)), make((-amount, -amount))], p=1)

    def factor(name):
        neutral = dict.fromkeys(["brightness", "contrast", "saturation", "hue"], 0)
        return either_way(0.27, lambda it: A.ColorJitter(**neutral | {name: (1 + it[0],) * 2}, p=1))

    def affine(name, axis):
        return lambda it: A.Affine(**{name: {"x": (0, 0), "y": (0, 0), axis: it}}, p=1)

    operations = [
        A.NoOp(p=1),
        *(either_way(5.1, affine("shear", axis)) for axis in "xy"),
        *(either_way(30, affine("translate_px", axis)) for axis in "xy"),
        either_way(9, lambda it: A.Rotate(it, p=1)),
        *map(factor, ["brightness", "saturation", "contrast"]),
        A.Sharpen((0.27, 0.27), p=1),
        A.Posterize(7, p=1),
        A.Solarize((0.7, 0.7), p=1),
        A.AutoContrast(method="pil", p=1),
        A.Equalize(p=1),
    ]
    return A.SomeOf(operations, n=2, replace=True, p=1)


def in_albumentations(recipe):
    start = [A.RandomResizedCrop((224, 224), interpolation=cv2.INTER_AREA), A.HorizontalFlip()]
    steps = {
        cifar: [A.Pad(4), A.RandomCrop(32, 32), A.HorizontalFlip()],
        crop_and_flip: start,
        imagenet: [*start, rand_augment_in_albumentations(), A.Erasing(p=0.25)],
        simclr: [
            *start,
            A.ColorJitter(0.8, 0.8, 0.8, 0.2, p=0.8),
            A.ToGray(p=0.2),
            A.GaussianBlur((23, 23), (0.1, 2.0), p=0.5),
        ],
    }
    return OnPil(A.Compose([*steps[recipe], A.Normalize(MEAN, STD), A.ToTensorV2()]))


class OnPil:
    def __init__(self, pipeline):
        self.pipeline = pipeline

    def __call__(self, image):
        return self.pipeline(image=np.asarray(image))["image"]


def pipelines(recipe):
    def build(T, first, to_floats):
        before, after = recipe(T)
        return T.Compose([*first, *before, *to_floats, T.Normalize(MEAN, STD), *after])

    def scaled(T):
        return T.ToDtype(torch.float32, scale=True)

    return {
        "augment": build(augment, [], [augment.ToTensor()]),
        "augment, written as for v2": build(augment, [augment.ToImage()], [scaled(augment)]),
        "torchvision v1": build(v1, [], [v1.ToTensor()]),
        "torchvision v2, on PIL": build(v2, [], [v2.PILToTensor(), scaled(v2)]),
        "torchvision v2, on tensors": build(v2, [v2.PILToTensor()], [scaled(v2)]),
        "albumentations": in_albumentations(recipe),
    }


def photo(width, height):
    return Image.fromarray(skimage.data.coffee()).resize((width, height))


def on(image, recipe):
    return {name: partial(pipeline, image) for name, pipeline in pipelines(recipe).items()}


def large_photo():
    photo(4000, 3000).save(file := io.BytesIO(), "JPEG", quality=90)

    def decoded(transform):
        with Image.open(file) as image:
            image.load()
            transform(image)

    calls = {name: partial(decoded, it) for name, it in pipelines(crop_and_flip).items()}
    return {"decoding alone": partial(decoded, id), **calls}


if __name__ == "__main__":
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    torch.manual_seed(0)
    print(f"OpenCV {cv2.__version__}")
    report("CIFAR", race(on(photo(32, 32), cifar), calls=500))
    report("Crop and flip", race(on(photo(500, 375), crop_and_flip), calls=50))
    report("ImageNet", race(on(photo(500, 375), imagenet), calls=50))
    report("SimCLR", race(on(photo(500, 375), simclr), calls=30))
    report("A JPEG of 12 megapixels, crop and flip", race(large_photo(), calls=5))
