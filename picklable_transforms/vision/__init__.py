"""One-argument transforms, `t(x) -> x`, for torchvision's Compose, v1 or v2.

Each replaces a common lambda, and gives the same result bit for bit. Where the lambda returns a
view of its input, so does the transform.
"""

from .._transforms.publishing import publish
from .arithmetic import Add, Binarize, Cast, Divide, Multiply, MultiplyAdd
from .images import ConvertMode, OpenImage
from .shape import Expand, Repeat, RepeatIfGray, Slice, StackCrops, Unsqueeze, View

__all__ = [
    "Add",
    "Binarize",
    "Cast",
    "ConvertMode",
    "Divide",
    "Expand",
    "Multiply",
    "MultiplyAdd",
    "OpenImage",
    "Repeat",
    "RepeatIfGray",
    "Slice",
    "StackCrops",
    "Unsqueeze",
    "View",
]

publish(__name__, globals())
