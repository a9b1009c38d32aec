"""The nearest equivalents of TrainAugmentation and MatchPrior in other libraries."""

import os

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"

import albumentations as A
import torch
from albumentations.pytorch import ToTensorV2
from torchvision import tv_tensors
from torchvision.transforms import v2


def albumentations_pipeline(image, boxes, labels, size, mean, std):
    height, width = image.shape[:2]
    pads = [
        A.PadIfNeeded(int(height * ratio), int(width * ratio), position="random", fill=mean)
        for ratio in (1.5, 2.5, 3.5)
    ]
    pipeline = A.Compose(
        [
            A.ColorJitter(brightness=0.125, contrast=0.5, saturation=0.5, hue=0.05),
            A.ChannelShuffle(),
            A.OneOf(pads, p=0.5),
            A.BBoxSafeRandomCrop(),
            A.HorizontalFlip(),
            A.Resize(size, size),
            A.Normalize(mean, (std,) * 3, max_pixel_value=1),
            ToTensorV2(),
        ],
        bbox_params=A.BboxParams("pascal_voc", label_fields=["labels"]),
    )
    return lambda: pipeline(image=image, bboxes=boxes, labels=labels)


def torchvision_pipeline(image, boxes, labels, size, mean, std):
    pipeline = v2.Compose(
        [
            v2.RandomPhotometricDistort(),
            v2.RandomZoomOut(fill={tv_tensors.Image: mean, "others": 0}),
            v2.RandomIoUCrop(),
            v2.RandomHorizontalFlip(),
            v2.SanitizeBoundingBoxes(),
            v2.Resize((size, size), antialias=False),
            v2.ToDtype(torch.float32),
            v2.Normalize(mean, (std,) * 3),
        ]
    )
    tensor = tv_tensors.Image(torch.from_numpy(image).permute(2, 0, 1).contiguous())
    target = {
        "boxes": tv_tensors.BoundingBoxes(boxes, format="XYXY", canvas_size=image.shape[:2]),
        "labels": torch.from_numpy(labels),
    }
    return lambda: pipeline(tensor, target)


def broadcast_matcher(priors, center_variance, size_variance, threshold):
    """Prior matching as it is usually written, on P x N x 2 tensors."""
    starts, ends = priors[:, :2] - priors[:, 2:] / 2, priors[:, :2] + priors[:, 2:] / 2

    def area(low, high):
        sides = (high - low).clamp(min=0)
        return sides[..., 0] * sides[..., 1]

    def match(boxes, labels):
        boxes, labels = torch.from_numpy(boxes), torch.from_numpy(labels)
        low, high = boxes[:, :2], boxes[:, 2:]
        overlap = area(torch.max(starts[:, None], low), torch.min(ends[:, None], high))
        iou = overlap / (area(starts, ends)[:, None] + area(low, high) - overlap + 1e-5)
        best_iou, best_box = iou.max(1)
        claimed = iou.argmax(0)
        best_box[claimed], best_iou[claimed] = torch.arange(len(boxes)), 2
        low, high = low[best_box], high[best_box]
        offsets = ((low + high) / 2 - priors[:, :2]) / priors[:, 2:] / center_variance
        sizes = torch.log((high - low) / priors[:, 2:]) / size_variance
        return torch.cat([offsets, sizes], 1), labels[best_box] * (best_iou >= threshold)

    return match
