"""What the copy of a global costs: the time to an epoch's first batch, beside plain forkserver's.

Each case runs in a process of its own, since a plain worker imports what its script does.
"""

import os
import statistics
import subprocess
import sys
import time

import numpy as np
from timing import report
from torch.utils.data import DataLoader

from picklable_transforms import worker_context

CASES = {
    "a small config": lambda: {"size": 224},
    "an array of 40 MB": lambda: np.arange(5_000_000),
    "an array of 400 MB": lambda: np.arange(50_000_000),
    "a list of a million paths": lambda: [f"images/{n}.jpg" for n in range(1_000_000)],
}
TABLE = CASES[os.environ["CASE"]]() if "CASE" in os.environ else None


class ReadsGlobal:
    def __len__(self):
        return 4

    def __getitem__(self, index):
        return len(TABLE)


def first_batches(context):
    start = time.perf_counter()
    batches = iter(DataLoader(ReadsGlobal(), num_workers=2, multiprocessing_context=context))
    next(batches), next(batches)
    return time.perf_counter() - start


if __name__ == "__main__" and TABLE is None:
    for case in CASES:
        subprocess.run([sys.executable, __file__], env={**os.environ, "CASE": case}, check=True)
elif __name__ == "__main__":
    contexts = {"forkserver": "forkserver", "worker_context()": worker_context()}
    _, *epochs = ([first_batches(context) for context in contexts.values()] for _ in range(8))
    medians = map(statistics.median, zip(*epochs, strict=True))
    report(os.environ["CASE"], dict(zip(contexts, medians, strict=True)))
