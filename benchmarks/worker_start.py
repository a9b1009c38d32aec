"""The time from asking for an epoch to its first batch, from the second epoch on."""

import statistics
import time

from timing import report
from torch.utils.data import DataLoader

from picklable_transforms import worker_context


def first_batch(context):
    start = time.perf_counter()
    batches = iter(DataLoader(range(2), num_workers=2, multiprocessing_context=context))
    next(batches)
    return time.perf_counter() - start


if __name__ == "__main__":
    contexts = {"worker_context()": worker_context(), "spawn": "spawn"}
    _, *epochs = ([first_batch(context) for context in contexts.values()] for _ in range(6))
    report(
        "Two workers",
        dict(zip(contexts, map(statistics.median, zip(*epochs, strict=True)), strict=True)),
    )
