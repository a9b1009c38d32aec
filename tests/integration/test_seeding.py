"""SeedWorker with the libraries that keep generators of their own."""

import numpy as np
import pytest

from ..helpers import needs_fork
from ..workers.test_stored_generators import two_epochs

pytestmark = [pytest.mark.slow, pytest.mark.exhaustive]


class Augmented:
    def __init__(self, transform):
        self.transform = transform

    def __len__(self):
        return 2

    def __getitem__(self, index):
        image = np.full((4, 4, 3), 0.5, np.float32)
        if type(self.transform).__module__.startswith("monai"):
            return float(self.transform(image).mean())
        return float(self.transform(image=image)["image"].mean())


def albumentations(module, seed=None):
    noise = module.OneOf([module.GaussNoise(), module.RandomGamma()], p=1)
    return module.Compose([noise, module.RandomBrightnessContrast(p=1)], seed=seed)


PIPELINES = {
    "albumentations": ("albumentations", albumentations),
    "seeded albumentations": ("albumentations", lambda module: albumentations(module, 7)),
    "monai": ("monai.transforms", lambda it: it.Compose([it.RandShiftIntensity(1, prob=1)])),
}


@needs_fork
@pytest.mark.parametrize(("package", "build"), PIPELINES.values(), ids=PIPELINES)
def test_draws_do_not_repeat_and_are_the_same_as_under_fork(needs, monkeypatch, package, build):
    monkeypatch.setenv("NO_ALBUMENTATIONS_UPDATE", "1")  # Or its import looks for a new version.
    forked, spawned = (two_epochs(Augmented(build(needs(package))), it) for it in ("fork", "spawn"))
    assert len(set(forked)) == 4
    assert (forked == spawned).all()
