"""TrainAugmentation and MatchPrior against their rivals, on one thread."""

import cv2
import numpy as np
import rivals
import skimage.data
import torch
from timing import peak_megabytes, race, report

import picklable_transforms as pt

SIZE, MEAN, STD = 300, (123, 117, 104), 128.0
FRACTIONS = np.float32(
    [[0.28, 0.04, 0.69, 0.77], [0.12, 0.17, 0.8, 0.97], [0.54, 0.16, 0.71, 0.82]]
)
LABELS = np.array([1, 2, 3])


def photo(width, height):
    boxes = FRACTIONS * np.float32([width, height, width, height])
    return cv2.resize(skimage.data.coffee(), (width, height)), boxes, LABELS


def augmentation():
    small, large = photo(500, 375), photo(1581, 1186)
    ours = pt.TrainAugmentation(SIZE, MEAN, STD)
    steps = ours.transform.transforms
    unfused = pt.Compose(steps, fuse=False)
    strict = pt.Compose(
        [pt.RandomSampleCrop(True) if step == pt.RandomSampleCrop() else step for step in steps]
    )
    contenders = {
        "TrainAugmentation": lambda: ours(*small),
        "with enforce_iou=True": lambda: strict(*small),
        "with fuse=False": lambda: unfused(*small),
        "with ten times the pixels": lambda: ours(*large),
        "floor: cv2.resize and a cast": lambda: cv2.resize(small[0], (SIZE, SIZE)).astype("f4"),
        "albumentations": rivals.albumentations_pipeline(*small, SIZE, MEAN, STD),
        "torchvision v2": rivals.torchvision_pipeline(*small, SIZE, MEAN, STD),
    }
    report(f"500x375 to 300x300, OpenCV {cv2.__version__}", race(contenders, calls=150))
    for name, transform in {"fused": ours, "unfused": unfused}.items():
        peak = peak_megabytes(lambda transform=transform: transform(*large), calls=100)
        print(f"Peak memory at ten times the pixels, {name}: {peak:.0f} MB")


def matching():
    arguments = torch.rand(8732, 4) * 0.9 + 0.05, 0.1, 0.2, 0.5
    ours, usual = pt.MatchPrior(*arguments), rivals.broadcast_matcher(*arguments)
    for our_result, their_result in zip(
        ours(FRACTIONS, LABELS), usual(FRACTIONS, LABELS), strict=True
    ):
        torch.testing.assert_close(our_result, their_result, atol=1e-4, rtol=1e-4)
    contenders = {
        "MatchPrior": lambda: ours(FRACTIONS, LABELS),
        "broadcast in torch": lambda: usual(FRACTIONS, LABELS),
    }
    report("8,732 priors, three boxes", race(contenders, calls=100))


if __name__ == "__main__":
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    torch.manual_seed(0)
    np.random.seed(0)
    augmentation()
    matching()
