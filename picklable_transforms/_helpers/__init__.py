"""Top-level names that build on the transforms: seeding, collation, `PerProcess` and configs."""

from .._transforms.publishing import publish
from .._workers.lambdas.from_lambda import from_lambda
from .collation import CollateDetection, CollateFirst, CollateZip
from .per_process import PerProcess
from .seeding import SeedWorker

__all__ = [
    "CollateDetection",
    "CollateFirst",
    "CollateZip",
    "PerProcess",
    "SeedWorker",
    "from_lambda",
]

publish("picklable_transforms", globals())
