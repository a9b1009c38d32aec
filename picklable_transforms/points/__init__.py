"""PointNet's transforms: `t(points) -> points`, or `t(points, labels) -> (points, labels)`.

Points are N x C or B x N x C, as an array or a tensor, and come back as the same kind and dtype.
Columns 0 to 2 are x, y, z, and the rest pass through; with `normals=True`, columns 3 to 5 turn
with the cloud. Labels have one entry per point. Each cloud of a batch gets its own draw. An empty
cloud stays empty, except that sampling from it is an error.
"""

from ..core.publishing import publish
from .geometry import (
    NormalizeUnitSphere,
    RandomJitter,
    RandomRotate,
    RandomRotatePerturbation,
    RandomScale,
    RandomShift,
    Rotate,
)
from .sampling import FarthestPointSample, RandomPointDropout, RandomSample, ShufflePoints
from .step import Compose, ToTensor

__all__ = [
    "Compose",
    "FarthestPointSample",
    "NormalizeUnitSphere",
    "RandomJitter",
    "RandomPointDropout",
    "RandomRotate",
    "RandomRotatePerturbation",
    "RandomSample",
    "RandomScale",
    "RandomShift",
    "Rotate",
    "ShufflePoints",
    "ToTensor",
]

publish(__name__, globals())
