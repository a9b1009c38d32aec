"""SSD's transforms: `t(image, boxes=None, labels=None) -> (image, boxes, labels)`.

Import them from `picklable_transforms`. Images are H x W x C arrays, or H x W for greyscale.
Boxes are N x 4, as x1, y1, x2, y2. Names, arguments and defaults are those of pytorch-ssd.
"""

from .._transforms.publishing import publish
from .color import (
    ConvertColor,
    PhotometricDistort,
    RandomBrightness,
    RandomContrast,
    RandomHue,
    RandomLightingNoise,
    RandomSaturation,
    SwapChannels,
)
from .crop import RandomSampleCrop
from .geometry import Expand, RandomMirror, Resize, ToAbsoluteCoords, ToPercentCoords
from .matching import MatchPrior
from .numeric import ConvertFromInts, NormalizeStd, ScaleStd, SubtractMeans, ToCV2Image, ToTensor
from .presets import PredictionTransform, TestTransform, TrainAugmentation
from .step import Compose, Lambda

__all__ = [
    "Compose",
    "ConvertColor",
    "ConvertFromInts",
    "Expand",
    "Lambda",
    "MatchPrior",
    "NormalizeStd",
    "PhotometricDistort",
    "PredictionTransform",
    "RandomBrightness",
    "RandomContrast",
    "RandomHue",
    "RandomLightingNoise",
    "RandomMirror",
    "RandomSampleCrop",
    "RandomSaturation",
    "Resize",
    "ScaleStd",
    "SubtractMeans",
    "SwapChannels",
    "TestTransform",
    "ToAbsoluteCoords",
    "ToCV2Image",
    "ToPercentCoords",
    "ToTensor",
    "TrainAugmentation",
]

publish("picklable_transforms", globals())
