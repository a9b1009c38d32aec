"""Train torchvision's Mask R-CNN for some steps on a COCO folder, from spawned workers.

The photos come with scikit-image: Eileen Collins by NASA (public domain), the coffee by Rachel
Michetti (CC0), the cat by Stefan van der Walt (CC0), and gravel from CC0 Textures, which has no
objects. Their boxes, outlines and keypoints are model-labelled.
"""

import json
import tempfile
from pathlib import Path

import numpy as np
import skimage.data
import torch
from PIL import Image
from torch.utils.data import DataLoader
from torchvision.datasets import CocoDetection, wrap_dataset_for_transforms_v2
from torchvision.models.detection import maskrcnn_resnet50_fpn

from picklable_transforms import CollateZip, augment, preview

ANNOTATIONS = Path(__file__).with_name("coco_annotations.json")
CLASSES = 7  # With the background.
SIZE = 256

# The model normalises the images itself.
TRANSFORM = augment.Compose(
    [
        augment.ScaleJitter((SIZE, SIZE), scale_range=(0.6, 1.6)),
        augment.RandomApply([augment.RandomRotation(20, "bilinear")]),
        augment.RandomCrop(SIZE, pad_if_needed=True),
        augment.RandomHorizontalFlip(keypoint_pairs=[(1, 2), (3, 4)]),  # The eyes and the ears.
        augment.ColorJitter(brightness=0.3, contrast=0.3, saturation=0.3, hue=0.02),
        augment.SanitizeBoundingBoxes(min_visibility=0.2),
        augment.ToTensor(),
    ]
)


def save_photos(folder):
    for photo in json.loads(ANNOTATIONS.read_bytes())["images"]:
        path = Path(folder, photo["file_name"])
        Image.fromarray(getattr(skimage.data, path.stem)()).save(path)


def read_coco(folder, transforms=None):
    dataset = CocoDetection(folder, ANNOTATIONS, transforms=transforms)
    return wrap_dataset_for_transforms_v2(dataset, target_keys=["boxes", "labels", "masks"])


def train(dataset, epochs=2):
    loader = DataLoader(
        dataset,
        batch_size=2,
        shuffle=True,
        num_workers=2,
        collate_fn=CollateZip(),
        multiprocessing_context="spawn",
        persistent_workers=True,
    )
    model = maskrcnn_resnet50_fpn(
        weights_backbone=None,
        num_classes=CLASSES,
        min_size=SIZE,
        box_batch_size_per_image=32,  # Few enough for a CPU.
    )
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)
    for epoch in range(1, epochs + 1):
        for images, targets in loader:
            loss = sum(model(images, targets).values())
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            print(f"Epoch {epoch}: loss {loss.item():.2f}")


def save_preview(dataset):
    image, target = dataset[0]
    # torchvision's wrapper leaves the keypoints out.
    target["keypoints"] = [each["keypoints"] for each in dataset.coco.imgToAnns[dataset.ids[0]]]
    target["labels"] = [dataset.coco.cats[label]["name"] for label in target["labels"].tolist()]
    preview(TRANSFORM, image, target, rng=np.random.default_rng(0)).save("coco_preview.jpg")
    print("Saved coco_preview.jpg")


if __name__ == "__main__":
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as folder:
        save_photos(folder)
        train(read_coco(folder, TRANSFORM))
        save_preview(read_coco(folder))
