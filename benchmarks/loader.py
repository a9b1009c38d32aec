"""Images per second through a DataLoader over JPEG files, with a worker for each core.

Nothing is tuned: each library has the threads that it starts with. The first epoch is not timed.
"""

import os
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import skimage.data
from classification import crop_and_flip, imagenet, pipelines, simclr
from PIL import Image
from timing import race
from torch.utils.data import DataLoader
from torchvision.datasets import ImageFolder

FILES = 1024


def write_photos(folder):
    """Parts of three photos, at the size and about the bytes of an ImageNet file."""
    photos = [skimage.data.coffee(), skimage.data.astronaut(), skimage.data.chelsea()]
    folder.mkdir()
    for index, (top, left) in enumerate(np.random.default_rng(0).integers(60, size=(FILES, 2))):
        photo = Image.fromarray(photos[index % 3][top:, left:]).resize((500, 375))
        photo.save(folder / f"{index}.jpg", quality=95)


def epoch(loader):
    for _ in loader:
        pass


def rates(root, recipe):
    options = {"batch_size": 32, "num_workers": os.cpu_count(), "persistent_workers": True}
    loaders = {
        name: DataLoader(ImageFolder(root, pipeline), **options)
        for name, pipeline in pipelines(recipe).items()
    }
    times = race({name: partial(epoch, it) for name, it in loaders.items()}, calls=1, rounds=3)
    return {name: FILES / seconds for name, seconds in times.items()}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as root:
        write_photos(Path(root, "class"))
        columns = [rates(root, recipe) for recipe in (crop_and_flip, imagenet, simclr)]
    print("| Images per second | Crop and flip | ImageNet | SimCLR |\n|---|---|---|---|")
    for name in columns[0]:
        print(f"| {name} | {' | '.join(f'{column[name]:.0f}' for column in columns)} |")
