"""File formats that an import and a call have registered, in a script with no guard."""

import h5py
import hdf5plugin
import numpy as np
import pillow_heif
from PIL import Image
from torch.utils.data import DataLoader

pillow_heif.register_heif_opener()
Image.new("RGB", (64, 48)).save("photo.heic")
with h5py.File("packed.h5", "w") as file:
    file.create_dataset("x", data=np.ones(999), **hdf5plugin.Zstd())

read = lambda _: [Image.open("photo.heic").size, h5py.File("packed.h5")["x"][:].sum()]
print("result:", list(DataLoader([0], num_workers=1, collate_fn=read)))
