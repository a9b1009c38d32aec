"""The parent's stage of a diagnosis against pickle.dumps."""

import pickle
from dataclasses import dataclass

import numpy as np
from timing import race, report

from picklable_transforms.diagnosis.search import find_culprits


@dataclass
class Entry:
    path: str
    label: int


def search(entries):
    return lambda: find_culprits({"dataset": entries}, by_value=False)


def compare(title, make):
    healthy = [make(f"images/{index}.jpg", index % 1000) for index in range(1_000_000)]
    contenders = {
        "pickle.dumps": lambda: pickle.dumps(healthy),
        "healthy": search(healthy),
        "one culprit, a tenth of the entries": search([*healthy[:100_000], lambda: 0]),
        "one culprit": search([*healthy, lambda: 0]),
    }
    report(f"A million {title}", race(contenders, calls=1, rounds=3))


if __name__ == "__main__":
    compare("tuples", lambda path, label: (path, label))
    compare("instances", Entry)
    compare("arrays", lambda path, label: np.full(4, label))
