"""torchvision's transforms, fused: `t(image, target) -> (image, target)`, or `t(image) -> image`.

The image is a PIL image, an H x W x C array or a C x H x W tensor, and keeps its kind until
`ToTensor`. The target is a mapping, a segmentation mask, or a class label, which passes through.
The keys that follow the image are `boxes`, `labels`, `masks`, `keypoints`, `semantic_mask`, `area`
and `iscrowd`. Sizes are in pixels, as (height, width), and angles are in degrees.
"""

from .._transforms.publishing import publish
from .affine import RandomAffine, RandomRotation
from .containers import Compose, RandomApply, RandomChoice
from .crops import CenterCrop, Pad, RandomCrop, RandomZoomOut
from .flips import RandomHorizontalFlip, RandomVerticalFlip
from .objects import RandomIoUCrop, SanitizeBoundingBoxes
from .pixels import ColorJitter, Normalize, ToTensor
from .sizes import Letterbox, RandomResizedCrop, Resize, ScaleJitter
from .step import ColorStep, GeometricStep
from .tracing import Trace, trace

__all__ = [
    "CenterCrop",
    "ColorJitter",
    "ColorStep",
    "Compose",
    "GeometricStep",
    "Letterbox",
    "Normalize",
    "Pad",
    "RandomAffine",
    "RandomApply",
    "RandomChoice",
    "RandomCrop",
    "RandomHorizontalFlip",
    "RandomIoUCrop",
    "RandomResizedCrop",
    "RandomRotation",
    "RandomVerticalFlip",
    "RandomZoomOut",
    "Resize",
    "SanitizeBoundingBoxes",
    "ScaleJitter",
    "ToTensor",
    "Trace",
    "trace",
]

publish(__name__, globals())
