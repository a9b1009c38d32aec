"""Transforms that reach DataLoader workers, and tools for the code that does not.

Each name is imported on first use, because each new interpreter pays for every import.
"""

import importlib
from typing import TYPE_CHECKING, Any

from . import _stored_names  # noqa: F401

__version__ = "0.3.0"

if TYPE_CHECKING:
    from . import augment as augment
    from . import points as points
    from . import vision as vision
    from ._diagnosis.report import Finding as Finding
    from ._diagnosis.report import Report as Report
    from ._diagnosis.verdict import assert_picklable as assert_picklable
    from ._diagnosis.verdict import diagnose as diagnose
    from ._helpers import *  # noqa: F403
    from ._helpers.previewing import preview as preview
    from ._helpers.storage import from_config as from_config
    from ._helpers.storage import safe_globals as safe_globals
    from ._helpers.storage import to_config as to_config
    from ._transforms.randomness import random_source as random_source
    from ._transforms.transform import Transform as Transform
    from ._workers.context import worker_context as worker_context
    from ._workers.handles.table import register_handle as register_handle
    from ._workers.installation import install as install
    from .detection import *  # noqa: F403
else:
    _EXPORTS = {
        "_transforms.transform": "Transform",
        "_transforms.randomness": "random_source",
        "_helpers.storage": "from_config safe_globals to_config",
        "detection": """
            Compose ConvertColor ConvertFromInts Expand Lambda MatchPrior NormalizeStd
            PhotometricDistort PredictionTransform RandomBrightness RandomContrast RandomHue
            RandomLightingNoise RandomMirror RandomSampleCrop RandomSaturation Resize ScaleStd
            SubtractMeans SwapChannels TestTransform ToAbsoluteCoords ToCV2Image ToPercentCoords
            ToTensor TrainAugmentation
        """,
        "_helpers.previewing": "preview",
        "_helpers": "CollateDetection CollateFirst CollateZip PerProcess SeedWorker",
        "_workers.lambdas.from_lambda": "from_lambda",
        "_workers.context": "worker_context",
        "_workers.installation": "install",
        "_workers.handles.table": "register_handle",
        "_diagnosis.report": "Finding Report",
        "_diagnosis.verdict": "assert_picklable diagnose",
    }
    _HOMES = {name: module for module, names in _EXPORTS.items() for name in names.split()}
    _NAMESPACES = ("augment", "points", "vision")
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> Any:
        if name in _NAMESPACES:
            return importlib.import_module(f".{name}", __name__)
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return [*__all__, *_NAMESPACES]
