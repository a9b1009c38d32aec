import torch
from torch.utils.data import DataLoader
from torchvision import datasets, transforms


def make_dataset(mean):
    steps = transforms.Compose([transforms.ToTensor(), lambda image: image - mean])
    return datasets.FakeData(64, (3, 32, 32), transform=steps)


torch.manual_seed(0)
for images, labels in DataLoader(make_dataset(0.5), 32, shuffle=True, num_workers=2):
    print(images.shape, labels[:4])
