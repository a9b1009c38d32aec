"""One-argument transforms, `t(x) -> x`, for torchvision's Compose, v1 or v2.

Each gives bit for bit what its lambda gives, and like it may return a view of its input.
"""

from ..core.publishing import publish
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
