"""Seeding and collation for DataLoader workers. Import them from `picklable_transforms`."""

from ..core.publishing import publish
from ..transport.pickling.from_lambda import from_lambda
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
