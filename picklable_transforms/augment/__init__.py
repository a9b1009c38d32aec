"""Stands in for `torchvision.transforms` and its `v2`, and fuses the steps.

The classes here are our own. Every other public name of torchvision's is its v2 class, which is
loaded on first use. A step is called as `t(image)`, as `t(image, target)`, or with tv_tensors in
any structure.

The image is a PIL image, an H x W x C array or a C x H x W tensor, and keeps its kind until
`ToTensor`. The target is a mapping, a segmentation mask, or a class label, which passes through.
The keys that follow the image are `boxes`, `labels`, `masks`, `keypoints`, `semantic_mask`, `area`
and `iscrowd`. Sizes are in pixels, as (height, width), and angles are in degrees.
"""

import importlib
import sys
from typing import Any

from .._transforms.publishing import publish
from . import twins
from .affine import RandomAffine, RandomRotation
from .colors import ColorJitter, Grayscale, RandomGrayscale
from .containers import Compose, RandomApply, RandomChoice, RandomOrder
from .conversions import PILToTensor, ToDtype, ToImage
from .crops import CenterCrop, Pad, RandomCrop, RandomZoomOut
from .erasing import RandomErasing
from .filters import GaussianBlur, RandomAdjustSharpness
from .flips import RandomHorizontalFlip, RandomVerticalFlip
from .levels import (
    RandomAutocontrast,
    RandomEqualize,
    RandomInvert,
    RandomPosterize,
    RandomSolarize,
)
from .objects import RandomIoUCrop, SanitizeBoundingBoxes
from .perspective import RandomPerspective
from .policies import AutoAugment, RandAugment, TrivialAugmentWide
from .sizes import Letterbox, RandomResizedCrop, Resize, ScaleJitter
from .step import ColorStep, GeometricStep
from .tensors import Normalize, ToTensor
from .tracing import Trace, trace

__all__ = [
    "AutoAugment",
    "CenterCrop",
    "ColorJitter",
    "ColorStep",
    "Compose",
    "GaussianBlur",
    "GeometricStep",
    "Grayscale",
    "Letterbox",
    "Normalize",
    "PILToTensor",
    "Pad",
    "RandAugment",
    "RandomAdjustSharpness",
    "RandomAffine",
    "RandomApply",
    "RandomAutocontrast",
    "RandomChoice",
    "RandomCrop",
    "RandomEqualize",
    "RandomErasing",
    "RandomGrayscale",
    "RandomHorizontalFlip",
    "RandomInvert",
    "RandomIoUCrop",
    "RandomOrder",
    "RandomPerspective",
    "RandomPosterize",
    "RandomResizedCrop",
    "RandomRotation",
    "RandomSolarize",
    "RandomVerticalFlip",
    "RandomZoomOut",
    "Resize",
    "SanitizeBoundingBoxes",
    "ScaleJitter",
    "ToDtype",
    "ToImage",
    "ToTensor",
    "Trace",
    "TrivialAugmentWide",
    "trace",
]

publish(__name__, globals())

_OWN = globals().pop("__all__")  # The rest of it depends on the installed torchvision.
_BORROWED = [name for name in twins.NAMES if name not in _OWN]
_WITH_FUNCTIONS = ("CutMix", "Lambda", "MixUp", "SanitizeKeyPoints")

# torchvision's modules of these names hold the same classes.
autoaugment = transforms = v2 = sys.modules[__name__]
sys.modules.update({f"{__name__}.{name}": v2 for name in ("autoaugment", "transforms", "v2")})


def __getattr__(name: str) -> Any:
    if name == "__all__":
        from torchvision.transforms import v2

        return [*_OWN, *(name for name in _BORROWED if hasattr(v2, name)), "functional"]
    if name == "functional":
        return importlib.import_module(f"{__name__}.functional")
    if name not in _BORROWED:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    cls = twins.twin_class(name)
    if name in _WITH_FUNCTIONS:
        from .with_functions import CLASSES

        return CLASSES[name]
    return cls


def __dir__() -> list[str]:
    return [*{*globals(), *_BORROWED, "functional"}]
