"""Tensors in and out, torchvision's datasets and models, previews and workers."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from torch.utils.data import DataLoader
from torchvision import datasets, tv_tensors
from torchvision.models import detection
from torchvision.transforms import v2

import picklable_transforms as pt
from picklable_transforms import augment

from ..helpers import QUICK_METHODS, assert_same, noise, seeded, write
from .scenes import Invert, Tilt, chain, painted, smooth

FLIP = augment.RandomHorizontalFlip(1)


@pytest.mark.parametrize("seed", range(20))
def test_every_kind_of_image_gives_the_same(seed):
    steps = [*chain(seeded(seed)), augment.ColorJitter(0.3, 0.3, 0.3, 0.1)]
    array, pipeline = smooth(), augment.Compose(steps)
    expected = torch.from_numpy(pipeline(array, rng=seeded(seed))).permute(2, 0, 1)
    tensor = torch.from_numpy(array).permute(2, 0, 1)
    for image in (tensor, tensor.contiguous(), tv_tensors.Image(tensor)):
        result = pipeline(image, rng=seeded(seed))
        assert type(result) is type(image) and result.is_contiguous()
        assert torch.equal(result, expected)
    for image in (array, tensor, Image.fromarray(array)):
        result = augment.Compose([*steps, augment.ToTensor()])(image, rng=seeded(seed))
        assert_same(result, expected / 255)


@pytest.mark.parametrize("seed", range(20))
def test_steps_after_to_tensor_and_normalize(seed):
    steps = [augment.Pad(5, 200), augment.ToTensor(), augment.Normalize(0.4, [0.2, 0.3, 0.4])]
    steps += [augment.RandomAffine(30, scale=(0.5, 2), fill=-3), augment.RandomZoomOut(2.5), FLIP]
    fused, unfused = (
        augment.Compose(steps, fuse=fuse)(noise(), rng=seeded(seed)) for fuse in (True, False)
    )
    assert_allclose(fused, unfused, atol=1e-6)


def test_to_tensor_gives_the_dtypes_that_models_take():
    image, given = painted()
    given.update(masks=given["masks"] > 0, labels=given["labels"].astype(float).tolist())
    target = augment.Compose([augment.ToTensor()], per_object=["names"])(image, given)[1]
    assert {key: value.dtype for key, value in target.items() if torch.is_tensor(value)} == {
        **dict.fromkeys(["boxes", "keypoints", "area"], torch.float32),
        **dict.fromkeys(["labels", "iscrowd", "semantic_mask"], torch.int64),
        "masks": torch.uint8,
    }
    assert target["names"] == given["names"] and target["image_id"] == 7
    assert_same(
        augment.ToTensor()(np.uint16([[0, 60000]])),
        torch.tensor([[[0, 60000]]], dtype=torch.uint16),
    )


@pytest.mark.skipif(not hasattr(tv_tensors, "KeyPoints"), reason="needs a newer torchvision")
@pytest.mark.parametrize("box_format", ["XYXY", "XYWH", "CXCYWH"])
def test_tv_tensors_stay_true(box_format):
    image, given = painted()
    boxes = tv_tensors.BoundingBoxes(given["boxes"], format="XYXY", canvas_size=(90, 120))
    target = {
        "boxes": v2.ConvertBoundingBoxFormat(box_format)(boxes),
        "masks": tv_tensors.Mask(given["masks"]),
        "keypoints": tv_tensors.KeyPoints(given["keypoints"][..., :2], canvas_size=(90, 120)),
    }
    # torchvision's own step comes between two of ours, and must find its classes as it left them.
    steps = [augment.Pad(3), v2.Pad(4), augment.Pad(5), augment.ToTensor()]
    assert augment.Compose(steps)(image, target)[1]["boxes"].format.value == box_format
    result = augment.Compose(steps, output_format="xyxy")(Image.fromarray(image), target)[1]
    expected = v2.Pad(12)(Image.fromarray(image), {**target, "boxes": boxes})[1]
    for key, value in expected.items():
        assert type(result[key]) is type(value)
        assert_allclose(result[key], value)
    assert result["boxes"].format.value == "XYXY"
    assert result["boxes"].canvas_size == result["keypoints"].canvas_size == (114, 144)


@pytest.mark.parametrize("kind", [np.asarray, Image.fromarray])
@pytest.mark.parametrize(
    "step",
    [
        v2.GaussianBlur(9, 3),
        v2.RandomSolarize(0.5, 1),
        v2.Compose([v2.RandomInvert(1), v2.ToImage(), v2.ToDtype(torch.float32, scale=True)]),
        v2.RandomApply(torch.nn.ModuleList([v2.RandomPosterize(2, 1)]), 1),
    ],
    ids=["blur", "solarize", "to float", "container"],
)
def test_a_colour_step_of_torchvision_changes_the_image_and_no_plain_target(step, kind):
    image, given = painted()
    expected = step(Image.fromarray(image))
    tensors = {"boxes": torch.from_numpy(given["boxes"]), "labels": torch.arange(6)}
    for target in (given, tensors, Image.fromarray(given["semantic_mask"]), np.array([0, 1])):
        result, after = augment.Compose([step])(kind(image), target)
        assert_allclose(np.asarray(result), np.asarray(expected), atol=1)
        if isinstance(target, Image.Image):  # ToImage makes it a tensor.
            after, target = np.squeeze(np.asarray(after)), np.asarray(target)
        assert_same(after, augment.Compose([])(image, target)[1])
    assert_allclose(np.asarray(augment.Compose([step])(kind(image))), np.asarray(expected), atol=1)


def test_a_step_of_torchvision_that_cannot_move_a_target_says_so():
    pipeline = augment.Compose([v2.RandAugment()])
    with pytest.raises(TypeError, match=r"step 0 .*not supported by RandAugment"):
        pipeline(noise(), {"boxes": [[1, 1, 5, 5]]})
    for target in (3, {"boxes": []}):
        assert pipeline(noise(), target)[0].shape == noise().shape


def test_a_step_of_torchvision_may_change_the_channels_and_may_hold_ours():
    assert augment.Compose([v2.RGB()])(noise()[..., 0]).shape == (30, 40, 3)
    assert_same(augment.Compose([v2.RandomApply([FLIP], 1)])(*painted()), FLIP(*painted()))


def test_a_step_of_torchvision_moves_tv_tensors_under_any_key():
    mask = tv_tensors.Mask(noise()[..., 0])
    image, target = augment.Compose([v2.RandomHorizontalFlip(1)])(noise(), {"depth": mask})
    assert_array_equal(image, noise()[:, ::-1])
    assert_array_equal(target["depth"], image[..., 0])


def test_a_mask_of_bytes_can_be_filled_with_the_class_that_cross_entropy_ignores():
    pipeline = augment.Compose([augment.Pad(1), augment.ToTensor()], mask_fill=-100)
    assert pipeline(noise(), np.ones((30, 40), "u1"))[1].unique().tolist() == [-100, 1]


def test_a_colour_step_comes_before_an_antialiased_shrink_averages_the_pixels():
    steps = [augment.RandomRotation((1, 1)), augment.ColorJitter((2, 2)), augment.Resize(9)]
    image = (noise(90, 120) > 127) * np.uint8(255)
    assert_same(*(augment.Compose(steps, fuse=fuse)(image) for fuse in (True, False)))


@pytest.mark.parametrize(
    ("image", "target", "message"),
    [
        (torch.zeros(30, 40, 3), None, "channels-last"),
        (torch.zeros(3, 30, 40), torch.zeros(3, 30, 40), "could be an image or a mask"),
        (
            noise(),
            {"boxes": tv_tensors.BoundingBoxes([0] * 4, format="XYXY", canvas_size=(9, 9))},
            "canvas_size",
        ),
    ],
)
def test_wrong_tensors(image, target, message):
    with pytest.raises((TypeError, ValueError), match=message):
        FLIP(image, target)


def test_voc_segmentation_through_torchvisions_dataset(tmp_path):
    image, given = painted()
    root = tmp_path / "VOCdevkit" / "VOC2012"
    write(root / "ImageSets" / "Segmentation" / "train.txt", "a\n")
    for folder, name, pixels in [
        ("JPEGImages", "a.jpg", image),
        ("SegmentationClass", "a.png", given["semantic_mask"]),
    ]:
        (root / folder).mkdir()
        Image.fromarray(pixels).save(root / folder / name)
    pipeline = augment.Compose([FLIP, augment.Pad(1), augment.ToTensor()], mask_fill=255)
    dataset = datasets.VOCSegmentation(tmp_path, transforms=pipeline)
    expected = np.pad(given["semantic_mask"][:, ::-1], 1, constant_values=255)
    assert_same(dataset[0][1], torch.from_numpy(expected).long())
    assert_array_equal(datasets.wrap_dataset_for_transforms_v2(dataset)[0][1][0], expected)


def test_keypoint_rcnn_takes_the_result_and_restore_takes_its_prediction():
    torch.manual_seed(0)
    options = {"min_size": 64, "max_size": 64, "box_detections_per_img": 3, "box_score_thresh": 0}
    options |= {"box_batch_size_per_image": 8, "rpn_post_nms_top_n_test": 8}
    model = detection.keypointrcnn_resnet50_fpn(weights_backbone=None, num_keypoints=3, **options)
    pipeline = augment.Compose([augment.Letterbox(64), augment.ToTensor()])
    image, given = painted()
    rows = given["keypoints"].reshape(6, 9).tolist()
    given = {"boxes": given["boxes"].tolist(), "labels": [1] * 6, "keypoints": rows}
    tensor, target, trace = augment.trace(pipeline, image, given)
    with torch.no_grad():
        assert all(loss.isfinite() for loss in model([tensor], [target]).values())
        (prediction,) = model.eval()([tensor])
    restored = trace.restore(prediction)
    expected = (prediction["keypoints"][..., :2] - torch.tensor([0, 8])) * 120 / 64
    assert len(expected)
    assert_allclose(restored["keypoints"][..., :2], expected, atol=1e-3)


def test_an_image_without_objects_from_the_coco_wrapper():
    pipeline = augment.Compose(
        [augment.RandomIoUCrop(), augment.SanitizeBoundingBoxes(), augment.ToTensor()]
    )
    target = pipeline(noise(), {"image_id": 4})[1]
    assert target["boxes"].shape == (0, 4) and target["masks"].shape == (0, 30, 40)
    assert target["labels"].dtype == torch.int64


def test_preview_draws_boxes_masks_and_visible_keypoints():
    mask = np.zeros((1, 150, 300), bool)
    mask[0, 50:100, 100:200] = True
    target = {"boxes": [[20, 10, 80, 60]], "masks": mask}
    target["keypoints"] = [[[250, 30, 2], [250, 120, 0]]]
    pipeline = augment.Compose([augment.ToTensor()], output_format="yolo")
    picture = np.asarray(pt.preview(pipeline, np.zeros((150, 300), "u1"), target, draws=1))[75:225]

    def bounds(color):
        rows, columns = np.nonzero((picture == color).all(axis=2))
        return [columns.min(), rows.min(), columns.max(), rows.max()]

    assert_allclose(bounds((0, 255, 0)), [20, 10, 80, 60], atol=1)
    assert bounds((255, 255, 0)) == [248, 28, 252, 32]
    assert bounds(picture[70, 150]) == [100, 50, 199, 99]


@pytest.mark.parametrize(
    "target", [None, 3, painted()[1], painted()[1]["semantic_mask"], {"boxes": [], "masks": []}]
)
def test_preview_takes_every_kind_of_target(target):
    pipeline = augment.Compose([Tilt(), augment.ToTensor(), augment.Normalize(0.5, 0.2)])
    assert pt.preview(pipeline, painted()[0], target).size == (1210, 606)


def test_preview_takes_a_prediction():
    target = {"boxes": torch.ones(1, 4, requires_grad=True) * torch.tensor([1, 2, 9, 9])}
    target["keypoints"] = torch.tensor([[[torch.nan, torch.nan], [5, 5]]])
    assert pt.preview(FLIP, noise(), target=target, draws=1).size == (300, 300)


class Augmented:
    def __init__(self):
        steps = [Tilt(), Invert(), lambda image, target: (image // 2, target), *chain(seeded(3))]
        self.transform = augment.Compose([*steps, augment.ToTensor()])

    def __len__(self):
        return 4

    def __getitem__(self, index):
        image, target = self.transform(*painted())
        return image.numpy().tobytes() + target["masks"].numpy().tobytes()


@pytest.mark.slow
def test_workers_give_the_same_batches_however_they_start():
    epochs = []
    for method in QUICK_METHODS:
        torch.manual_seed(0)
        epochs.append(
            [*DataLoader(Augmented(), None, num_workers=2, multiprocessing_context=method)]
        )
    assert len(set(epochs[0])) == 4
    assert all(epoch == epochs[0] for epoch in epochs)
