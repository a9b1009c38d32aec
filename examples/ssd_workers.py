"""Real photos through TrainAugmentation and MatchPrior, in spawned DataLoader workers.

The photos come with scikit-image: Eileen Collins by NASA (public domain), the coffee by Rachel
Michetti (CC0) and the cat by Stefan van der Walt (CC0). Their boxes are model-labelled.
"""

import itertools
import math
import time

import numpy as np
import skimage.data
import torch
from torch.utils.data import DataLoader, Dataset

from picklable_transforms import MatchPrior, SeedWorker, TrainAugmentation, preview

CLASSES = ["background", "person", "helmet", "shuttle", "cup", "saucer", "spoon", "cat"]
PHOTOS = {
    "astronaut": {
        "person": (20, 15, 365, 511),
        "helmet": (278, 343, 505, 511),
        "shuttle": (355, 0, 470, 285),
    },
    "coffee": {
        "cup": (170, 17, 412, 308),
        "saucer": (76, 68, 480, 390),
        "spoon": (324, 66, 425, 326),
    },
    "chelsea": {"cat": (0, 0, 400, 299)},
}


def ssd300_priors():
    """The 8,732 default boxes of SSD300, as centre x, y, width, height."""
    priors, sides = [], [0.1, 0.2, 0.37, 0.54, 0.71, 0.88, 1.05]
    for cells, (side, next_side) in zip(
        [38, 19, 10, 5, 3, 1], itertools.pairwise(sides), strict=True
    ):
        ratios = [1, 2, 1 / 2, 3, 1 / 3] if cells in (19, 10, 5) else [1, 2, 1 / 2]
        shapes = [(side * ratio**0.5, side / ratio**0.5) for ratio in ratios]
        shapes.append((math.sqrt(side * next_side),) * 2)
        centres = (np.arange(cells) + 0.5) / cells
        priors += [(x, y, *shape) for y, x, shape in itertools.product(centres, centres, shapes)]
    return torch.tensor(priors, dtype=torch.float32).clamp(0, 1)


class Photos(Dataset):
    def __init__(self, transform, target_transform):
        self.transform, self.target_transform = transform, target_transform
        self.samples = [
            (getattr(skimage.data, name)(), [*objects.values()], [*map(CLASSES.index, objects)])
            for name, objects in PHOTOS.items()
        ]

    def __len__(self):
        return 1024

    def __getitem__(self, index):
        image, boxes, labels = self.transform(*self.samples[index % len(self.samples)])
        return image, *self.target_transform(boxes, labels)


def main():
    transform = TrainAugmentation(300, mean=(123, 117, 104), std=128.0)
    dataset = Photos(transform, MatchPrior(ssd300_priors(), 0.1, 0.2, 0.5))
    loader = DataLoader(
        dataset,
        batch_size=16,
        num_workers=2,
        worker_init_fn=SeedWorker(),
        multiprocessing_context="spawn",
        persistent_workers=True,
    )
    for epoch in ("Epoch 1, with the start of the workers", "Epoch 2"):
        start = time.perf_counter()
        count = sum(len(images) for images, _, _ in loader)
        print(f"{epoch}: {count / (time.perf_counter() - start):.0f} samples/s")

    image, boxes, labels = dataset.samples[0]
    names = [CLASSES[label] for label in labels]
    preview(transform, image, boxes, names, rng=np.random.default_rng(3)).save("preview.jpg")
    print("Saved preview.jpg")


if __name__ == "__main__":
    main()
