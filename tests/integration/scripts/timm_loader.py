"""timm builds the loader and its augmentation, around a zip file and a lambda."""

import zipfile

import timm.data
import torch
from PIL import Image


class Photos(torch.utils.data.Dataset):
    def __init__(self, path, label):
        self.archive, self.label, self.transform = zipfile.ZipFile(path), label, None

    def __len__(self):
        return 4

    def __getitem__(self, index):
        return self.transform(Image.open(self.archive.open("0.png"))), self.label(index)


if __name__ == "__main__":
    with zipfile.ZipFile("photos.zip", "w") as archive, archive.open("0.png", "w") as file:
        Image.radial_gradient("L").convert("RGB").save(file, "png")
    torch.manual_seed(0)
    # One worker, since forked ones would share the zip file's position.
    options = {"is_training": True, "auto_augment": "rand-m9", "use_prefetcher": False}
    photos = Photos("photos.zip", lambda index: index % 2)
    loader = timm.data.create_loader(photos, (3, 32, 32), 2, num_workers=1, **options)
    print("result:", [(x.sum().item(), y.tolist()) for _ in range(2) for x, y in loader])
