"""Point clouds: `t(points) -> points`, or `t(points, labels) -> (points, labels)`.

Points are N x C or B x N x C, as an array or a tensor, and come back as the same kind and dtype.
Columns 0 to 2 are x, y, z. The others pass through, unless you name them as normals or colours.
Labels have one entry per point, or are one class per cloud, which passes through.

Integer clouds can be sampled and cropped; steps that compute new values need floats. Steps that
measure the whole cloud, such as `Center` and `VoxelSample`, refuse NaN. A crop is never centred on
a point with NaN.

Each cloud of a batch gets its own draw. The crops and `VoxelSample` take one cloud at a time. An
empty cloud stays empty, except that cropping it, or sampling `n` points from it, is an error.
"""

from .._transforms.publishing import publish
from .colors import NormalizeColor
from .crops import RandomBlockCrop, RandomSphereCrop
from .geometry import Center, NormalizeUnitSphere, RandomJitter, RandomShift
from .linear import RandomFlip, RandomRotate, RandomRotatePerturbation, RandomScale, Rotate
from .sampling import FarthestPointSample, RandomPointDropout, RandomSample, ShufflePoints
from .step import Compose, ToTensor
from .voxels import VoxelSample

__all__ = [
    "Center",
    "Compose",
    "FarthestPointSample",
    "NormalizeColor",
    "NormalizeUnitSphere",
    "RandomBlockCrop",
    "RandomFlip",
    "RandomJitter",
    "RandomPointDropout",
    "RandomRotate",
    "RandomRotatePerturbation",
    "RandomSample",
    "RandomScale",
    "RandomShift",
    "RandomSphereCrop",
    "Rotate",
    "ShufflePoints",
    "ToTensor",
    "VoxelSample",
]

publish(__name__, globals())
