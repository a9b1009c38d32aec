"""Arguments and an input for every public transform. The pickle matrix fails without them."""

import io

import numpy as np
import torch
from PIL import Image
from torchvision.transforms import AutoAugmentPolicy, InterpolationMode

import picklable_transforms as pt
from picklable_transforms import augment, points, vision

from .helpers import noise, seeded

PRIORS = torch.tensor([[0.25, 0.25, 0.5, 0.5], [0.5, 0.5, 1, 1], [0.75, 0.75, 0.5, 0.25]])
MEAN = np.array([123, 117, 104])
BILINEAR = InterpolationMode.BILINEAR

ARGUMENTS = {
    pt.Compose: [([pt.RandomMirror(), pt.Resize(9)],), ([pt.Compose([pt.Expand(3)])], False)],
    pt.ConvertColor: [("RGB", "HSV"), ("BGR", "RGB")],
    pt.ConvertFromInts: [()],
    pt.Expand: [(MEAN,), (7,)],
    pt.Lambda: [(pt.RandomMirror(),)],
    pt.MatchPrior: [(PRIORS, 0.1, 0.2, 0.5), (PRIORS.tolist(), 0.2, 0.1, 0.25)],
    pt.NormalizeStd: [(128,), ([58.0, 57.0, 56.5],)],
    pt.PhotometricDistort: [()],
    pt.PredictionTransform: [(12,), (12, MEAN, 128.0)],
    pt.RandomBrightness: [(), (10,)],
    pt.RandomContrast: [(), (0.9, 1.1)],
    pt.RandomHue: [(), (90.0,)],
    pt.RandomLightingNoise: [()],
    pt.RandomMirror: [()],
    pt.RandomSampleCrop: [(), (True,)],
    pt.RandomSaturation: [(), (0.9, 1.1)],
    pt.Resize: [(), ((7, 11),)],
    pt.ScaleStd: [(128.0,), (np.float32(3),), (np.float32([1, 2, 4]),)],
    pt.SubtractMeans: [(MEAN,), ((1.5, 2, 3),)],
    pt.SwapChannels: [((2, 0, 1),)],
    pt.TestTransform: [(12,), (12, MEAN, 128.0)],
    pt.ToAbsoluteCoords: [()],
    pt.ToCV2Image: [()],
    pt.ToPercentCoords: [()],
    pt.ToTensor: [()],
    pt.TrainAugmentation: [(12,), ((10, 12), MEAN, (58, 57, 56))],
    augment.AutoAugment: [(), (AutoAugmentPolicy.CIFAR10, BILINEAR, 9)],
    augment.CenterCrop: [(9,), ((35, 20),)],
    augment.ColorJitter: [(), (0.3, (0.5, 1.2), 0.4, 0.1)],
    augment.Compose: [
        ([augment.RandomRotation(20), augment.ToTensor()],),
        ([augment.Compose([augment.Pad(3)])], "xywh", "yolo", ["labels"], False, 255),
        {
            "transforms": [],
            "output_format": "xyxy",
            "mask_fill": 0,
            "additional_targets": {"a": None},
        },
    ],
    augment.GaussianBlur: [(5,), ((3, 7), 1.5)],
    augment.Grayscale: [(), (3,)],
    augment.Letterbox: [(24,), ((20, 50), (1, 2, 3))],
    augment.Normalize: [(0.5, 2), (MEAN, [58, 57, 56], True)],
    augment.PILToTensor: [()],
    augment.Pad: [(2,), ((1, 2, 3, -4), MEAN), (3, 0, "edge")],
    augment.RandAugment: [(), (3, 4, 10, BILINEAR, (1, 2, 3))],
    augment.RandomAdjustSharpness: [(2,), (0.5, 0.9)],
    augment.RandomAffine: [(10,), ((0, 40), (0.1, 0.2), (0.5, 2), 5, BILINEAR, 9, (3, 4))],
    augment.RandomApply: [([augment.Pad(1)],), ([augment.RandomCrop(9)], 0.9)],
    augment.RandomAutocontrast: [(), (0.9,)],
    augment.RandomChoice: [([augment.Pad(1)],), ([augment.Pad(1), augment.Pad(2)], [1, 3])],
    augment.RandomCrop: [(9,), ((50, 12), 2, True, 7), (9, 4, False, 0, "edge")],
    augment.RandomEqualize: [(), (0.9,)],
    augment.RandomErasing: [(), (0.9, (0.1, 0.2), (1, 2), "random", True), {"value": MEAN}],
    augment.RandomGrayscale: [(), (0.9,)],
    augment.RandomHorizontalFlip: [(), (0.9, [(0, 1)])],
    augment.RandomInvert: [(), (0.9,)],
    augment.RandomIoUCrop: [(), (0.5, 0.9, 0.8, 1.5, [0.1, 0.3], 5)],
    augment.RandomOrder: [([augment.Pad(1), augment.RandomCrop(9)],)],
    augment.RandomPerspective: [(), (0.3, 0.9, "nearest", 9)],
    augment.RandomPosterize: [(3,), (1, 0.9)],
    augment.RandomResizedCrop: [(9,), ((8, 50), (0.5, 1), (1, 2), "bicubic", False)],
    augment.RandomRotation: [(10,), ((20, 90), BILINEAR, True, (3, 4), 9)],
    augment.RandomSolarize: [(128,), (0.5, 0.9)],
    augment.RandomVerticalFlip: [(), (0.9, [(0, 1)])],
    augment.RandomZoomOut: [(), (MEAN, (1.5, 2), 0.9)],
    augment.Resize: [((9, 12),), (20, Image.Resampling.NEAREST, 22, False)],
    augment.SanitizeBoundingBoxes: [
        (),
        {"min_size": 20, "min_area": 9, "min_visibility": 0.5},
        (1, 1, None),
    ],
    augment.ScaleJitter: [((20, 30),), ((20, 30), (0.5, 1), "nearest", False)],
    augment.ToDtype: [(torch.float32, True), ("int32",)],
    augment.ToImage: [()],
    augment.ToTensor: [()],
    augment.TrivialAugmentWide: [(), (10, BILINEAR, 9)],
    points.Compose: [([points.RandomScale(), points.ShufflePoints()],)],
    points.Center: [(), ("min", "z")],
    points.FarthestPointSample: [(5,), (5, "bucket"), {"n": 5, "start": 3}],
    points.NormalizeColor: [(), (0.5, (1, 2, 3), (5, 4, 3))],
    points.RandomBlockCrop: [(), (0.7, 3, "y", True, True)],
    points.RandomFlip: [(), {"axis": "y", "p": 0.9, "normals": (3, 4, 5)}],
    points.RandomSphereCrop: [(0.5,), (None, 8, 2, True)],
    points.VoxelSample: [(0.5,), ((0.5, 1, 0.2), "first")],
    points.NormalizeUnitSphere: [()],
    points.RandomJitter: [(), (0.1, 0.2)],
    points.RandomPointDropout: [(), (0.5,)],
    points.RandomRotate: [(), {"axis": "z", "normals": True}, {"angle_range": (-1, 0.5)}],
    points.RandomRotatePerturbation: [(), {"angle_sigma": 0.1, "angle_clip": 1, "normals": True}],
    points.RandomSample: [(5,)],
    points.RandomScale: [(), (1, 2), {"scale_low": (0, 1, 1), "per_axis": True, "normals": True}],
    points.RandomShift: [(), (3.0,), ((1, 2, 0),)],
    points.Rotate: [(1.0,), {"angle": -2, "axis": "x", "normals": True}],
    points.ShufflePoints: [()],
    points.ToTensor: [(), {"channels_first": True}],
    vision.Add: [(-0.5,)],
    vision.Binarize: [(0.5,)],
    vision.Cast: [("int16",), (torch.float64,)],
    vision.ConvertMode: [(), ("L", False)],
    vision.Divide: [(255,)],
    vision.Expand: [((3, -1, -1),)],
    vision.Multiply: [(255,)],
    vision.MultiplyAdd: [(2, -1)],
    vision.OpenImage: [(), ("L",)],
    vision.Repeat: [((3, 1, 1),)],
    vision.RepeatIfGray: [()],
    vision.Slice: [(), (1, 3, -1)],
    vision.StackCrops: [(vision.Add(1),)],
    vision.Unsqueeze: [(), (2,)],
    vision.View: [((-1,),)],
    pt.CollateDetection: [()],
    pt.CollateFirst: [()],
    pt.CollateZip: [()],
    pt.SeedWorker: [(), (3, None), {"rank": 0, "stored_generators": True}],
}


def build(cls, arguments):
    return cls(**arguments) if isinstance(arguments, dict) else cls(*arguments)


def inputs_for(transform):
    cls, image = type(transform), noise()
    boxes, labels = np.float32([[2, 3, 20, 25], [15, 5, 38, 29]]), np.array([1, 2])
    file = io.BytesIO()
    Image.fromarray(image).save(file, "PNG")
    special = {
        pt.MatchPrior: (boxes / 40, labels),
        pt.PredictionTransform: (image,),
        pt.ToCV2Image: (torch.from_numpy(image).permute(2, 0, 1), boxes, labels),
        pt.SeedWorker: (0,),
        vision.ConvertMode: (Image.fromarray(image),),
        vision.OpenImage: (file,),
    }
    if cls in special:
        return special[cls]
    if cls.__name__.startswith("Collate"):
        return ([(image, boxes, labels), (image, boxes[:1], labels[:1])],)
    if cls.__module__ == augment.__name__:
        target = {"boxes": boxes, "labels": labels, "masks": image.transpose(2, 0, 1)[:2] > 99}
        target["keypoints"] = boxes.reshape(2, 2, 2)
        return image.astype("f4") if cls is augment.Normalize else image, target
    if cls.__module__ == points.__name__:
        return seeded(0).random((20, 6)), np.arange(20)
    if cls.__module__ == vision.__name__:
        return (torch.arange(20.0).view(1, 4, 5) / 7,)
    return image, boxes, labels


# Arguments for the classes of `augment` that are torchvision's, where they need any.
BORROWED = {
    "ConvertBoundingBoxFormat": ("CXCYWH",),
    "CutMix": {"num_classes": 3, "labels_getter": lambda batch: batch[1]},
    "FiveCrop": (9,),
    "JPEG": ((5, 50),),
    "Lambda": (lambda image: image // 2,),
    "LinearTransformation": (torch.eye(3 * 12 * 16), torch.ones(3 * 12 * 16)),
    "MixUp": {"num_classes": 3, "labels_getter": lambda batch: batch[1]},
    "RandomResize": (5, 20),
    "RandomShortestSize": ([8, 9],),
    "ElasticTransform": (5.0, 1.0),
    "SetClampingMode": ("hard",),
    "TenCrop": (9,),
    "UniformTemporalSubsample": (2,),
}
