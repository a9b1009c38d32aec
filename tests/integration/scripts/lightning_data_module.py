"""A DataModule with an HDF5 file and a lambda, in a script with no guard."""

import random

import h5py
import lightning
import torch
from torch.utils.data import DataLoader

lightning.seed_everything(0, workers=True)
with h5py.File("rows.h5", "w") as file:
    file["x"] = torch.rand(8, 2).numpy()


class Rows:
    def __init__(self, transform):
        self.rows, self.transform = h5py.File("rows.h5")["x"], transform

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, index):
        return self.transform(self.rows[index])


class Data(lightning.LightningDataModule):
    def train_dataloader(self):
        return DataLoader(Rows(lambda row: row * random.random()), 2, shuffle=True, num_workers=2)


class Net(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(2, 1)

    def training_step(self, rows):
        return self.layer(rows).square().mean()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


net = Net()
options = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
lightning.Trainer(max_epochs=2, accelerator="cpu", **options).fit(net, datamodule=Data())
print("result:", net.layer.weight.tolist())
