"""Every input that v2 takes gives what v2 gives."""

from collections import namedtuple

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from PIL import Image
from torch.utils._pytree import tree_flatten
from torchvision import tv_tensors
from torchvision.transforms import v2

from picklable_transforms import augment as T

from ...helpers import seeded
from ..scenes import Tilt, smooth

SIZE = 90, 120
PHOTO = Image.fromarray(smooth())
BYTES = v2.functional.pil_to_tensor(PHOTO)
FLOATS = BYTES / 255
STEPS = [
    "T.RandomHorizontalFlip()",
    "T.RandomVerticalFlip(1)",
    "T.RandomCrop(100, 3, pad_if_needed=True, fill=1)",
    "T.CenterCrop((40, 50))",
    "T.Pad((1, 2, 3, 4), 1)",
    "T.RandomZoomOut(p=0.9)",
    "T.Resize((180, 240))",
    "T.ScaleJitter((240, 180), (1, 1))",
    "T.RandomResizedCrop((180, 240), (1, 1), (4 / 3, 4 / 3))",
    "T.RandomRotation((90, 90), expand=True)",
    "T.RandomAffine(0, (0.2, 0.2))",
    "T.ColorJitter(0.3, 0.3)",
]


def boxes(rows=((10.0, 12, 60, 70), (70, 5, 119, 80)), box_format="XYXY", **options):
    return tv_tensors.BoundingBoxes(rows, format=box_format, canvas_size=SIZE, **options)


MASKS = tv_tensors.Mask((BYTES[:2] > 128).byte())
HAS_POINTS = hasattr(tv_tensors, "KeyPoints")  # Older ones lack other inputs too.
POINTS = tv_tensors.KeyPoints([[[30.0, 40]], [[50, 45]]], canvas_size=SIZE) if HAS_POINTS else None
INPUTS = {
    "batch": (torch.stack([FLOATS, 1 - FLOATS]), torch.eye(2)),
    "clip": (tv_tensors.Video(BYTES.expand(2, 3, -1, -1, -1)),),
    "a mask alone": (MASKS,),
    "boxes alone": (boxes(),),
    "side by side": (PHOTO, boxes(), MASKS, POINTS, torch.arange(2), "name"),
    "one tuple": (
        (BYTES, {"boxes": boxes([[5.0, 5, 20, 30]] * 2, "XYWH"), "area": torch.ones(2)}, None),
    ),
    "nested": ({"views": [PHOTO, tv_tensors.Image(BYTES)], "in": {"shapes": MASKS, "at": POINTS}},),
    "named": (
        namedtuple("Pair", "image mask")(tv_tensors.Image(FLOATS), tv_tensors.Mask(MASKS[0])),
    ),
    "two images": (tv_tensors.Image(BYTES), tv_tensors.Image(FLOATS[:1].expand(3, -1, -1))),
    "integers": (BYTES, {"boxes": boxes([[10, 12, 60, 70]])}),
    "inverted": (BYTES, {"boxes": boxes([[50.0, 50, 10, 10]])}),
    "a PIL mask": (PHOTO, Image.fromarray(MASKS[0].numpy())),
}
if HAS_POINTS:
    INPUTS["bfloat16"] = (FLOATS.bfloat16(),)
    INPUTS["not clamped"] = BYTES, {"boxes": boxes(clamping_mode=None)}
    INPUTS["rotated"] = BYTES, {"boxes": boxes([[50.0, 40, 20, 10, 30]], "CXCYWHR")}


def both(source, *inputs, seed=0):
    results = []
    for home in (T, v2):
        torch.manual_seed(seed)
        results.append(eval(source, {"T": home, "torch": torch, "Image": Image})(*inputs))
    return results


def assert_agree(ours, theirs, levels=1.0):
    (ours, structure), (theirs, expected) = tree_flatten(ours), tree_flatten(theirs)
    assert structure == expected
    for one, other in zip(ours, theirs, strict=True):
        assert type(one) is type(other)
        if isinstance(one, Image.Image):
            assert one.mode == other.mode
            one, other = (torch.from_numpy(np.array(it, np.float64)) for it in (one, other))
            assert (one - other).abs().mean() <= levels
        elif torch.is_tensor(one):
            assert (one.dtype, one.shape) == (other.dtype, other.shape)
            for name in ("format", "clamping_mode"):
                assert getattr(one, name, None) == getattr(other, name, None)
            is_coarse = one.dtype is torch.uint8 and not isinstance(one, tv_tensors.Mask)
            difference = (one.double() - other.double()).abs().sum() / max(one.numel(), 1)
            assert difference <= (levels if is_coarse else 0.02)
        else:
            assert one is other


@pytest.mark.parametrize("source", STEPS)
@pytest.mark.parametrize("inputs", INPUTS.values(), ids=INPUTS)
def test_structures(inputs, source):
    if "Jitter(0" in source and inputs is INPUTS["a PIL mask"]:
        inputs = (PHOTO,)  # v2 would jitter the mask.
    for seed in (0, 1):
        assert_agree(*both(source, *inputs, seed=seed))


@pytest.mark.parametrize("mode", "1 L LA P RGB RGBA CMYK HSV LAB YCbCr I F".split())  # noqa: SIM905
@pytest.mark.parametrize(
    "source",
    [*STEPS[:9], "T.Resize(40, Image.LANCZOS)", "T.ToTensor()", "T.Pad(3, padding_mode='edge')"],
)
@pytest.mark.filterwarnings("ignore:The transform `ToTensor")
def test_colour_modes(mode, source):
    image = PHOTO.convert(mode)
    if "A" in mode.replace("LAB", ""):
        image.putalpha(Image.fromarray(smooth()[::-1, :, 0]))
    assert_agree(*both(source, image), levels=0.5)


@pytest.mark.parametrize("mode", ["edge", "reflect", "symmetric"])
def test_padding_modes(mode):
    for inputs in [(PHOTO,), (BYTES, MASKS), INPUTS["batch"]]:
        assert_agree(*both(f"T.RandomCrop((90, 120), 9, padding_mode={mode!r})", *inputs), levels=0)


@pytest.mark.parametrize("source", STEPS)
def test_a_tensor_without_channels(source):
    step = eval(source)
    assert_agree(step(FLOATS[0], rng=seeded(0)), step(FLOATS[:1], rng=seeded(0))[0])


def test_images_of_two_sizes():
    images = [PHOTO, PHOTO.resize((40, 30))]
    assert_agree(*both("T.Compose([T.Resize((20, 20)), T.RandomCrop(9)])", images))
    with pytest.raises(ValueError, match=r"size, \(90, 120\), of every input"):
        T.RandomCrop(9)(images)


@pytest.mark.parametrize("getter", ["'default'", "None", "lambda x: x[1]['ids']"])
@pytest.mark.parametrize("first", [[-5.0, 0, 50, 30], [9.0, 9, 9, 30], [50.0, 50, 10, 10]])
def test_sanitize(first, getter):
    target = {"boxes": boxes([first, [1, 1, 9, 9]]), "shapes": MASKS, "ids": torch.arange(2)}
    target |= {} if "ids" in getter else {"gt_label": torch.arange(2)}
    source = f"T.SanitizeBoundingBoxes(labels_getter={getter})"
    assert_agree(*both(source, BYTES, target))


def test_sanitize_finds_labels_anywhere():
    inputs = BYTES, boxes([[9.0, 9, 9, 30], [1, 1, 9, 9]]), torch.arange(2)
    assert_agree(*both("T.SanitizeBoundingBoxes(labels_getter=lambda x: x[2])", *inputs))


def test_an_iou_crop_of_a_batch_moves_its_boxes():
    for seed in range(10):
        results = []
        for image, given in [(BYTES, boxes()), (BYTES[None], boxes().requires_grad_())]:
            torch.manual_seed(seed)
            results.append(T.RandomIoUCrop()(image, given))
        assert torch.equal(results[0][0], results[1][0][0])
        assert_allclose(results[0][1], results[1][1].detach())


@pytest.mark.parametrize("source", [*STEPS, "T.Normalize([0.5], [0.25])"])
def test_gradients_flow(source):
    gradients = []
    for home in (T, v2):
        image = FLOATS.clone().requires_grad_()
        torch.manual_seed(0)
        home.Compose([eval(source, {"T": home}), lambda x: x * x])(image).sum().backward()
        gradients.append(image.grad)
    assert gradients[0].any()
    assert_allclose(*gradients, atol=1e-4)


def test_gradients_flow_through_a_plain_target():
    target = {"boxes": torch.tensor([[1.0, 2, 9, 9]]), "semantic_mask": FLOATS[0].clone()}
    moved = T.RandomHorizontalFlip(1)(
        BYTES, {key: it.requires_grad_() for key, it in target.items()}
    )[1]
    (moved["boxes"].sum() + moved["semantic_mask"].sum()).backward()
    assert target["boxes"].grad.tolist() == [[-1, 1, -1, 1]] and target["semantic_mask"].grad.all()


@pytest.mark.parametrize("step", [T.Letterbox(64, 0.5), Tilt()], ids=repr)
def test_a_step_without_a_twin_takes_batches_and_gradients(step):
    batch = torch.stack([FLOATS, FLOATS]).requires_grad_()
    torch.manual_seed(0)
    result, target = step(batch, {"boxes": [[10, 10, 50, 50]]})
    torch.manual_seed(0)
    expected, moved = step(FLOATS, {"boxes": [[10, 10, 50, 50]]})
    assert result.requires_grad and (result[1] - expected).abs().mean() < 0.002
    assert_allclose(target["boxes"], moved["boxes"])


def test_the_device_is_kept():
    steps = [
        T.RandomResizedCrop(9),
        T.RandomHorizontalFlip(1),
        T.Normalize(0, 1),
        T.Letterbox(8, 0),
    ]
    assert T.Compose(steps)(FLOATS.to("meta")).device.type == "meta"


def test_normalize_in_place():
    image = FLOATS.clone()
    assert T.Compose([T.RandomHorizontalFlip(0), T.Normalize(0.5, 2, True)])(image) is image
    assert_allclose(image, (FLOATS - 0.5) / 2)


def test_sixteen_bits():
    deep, statistics = smooth().astype(np.uint16) * 257, ([0.5] * 3, [0.25] * 3)
    expected = v2.Normalize(*statistics)(FLOATS)
    for steps in ([T.ToTensor()], [T.ToImage(), T.ToDtype(torch.float32, scale=True)]):
        assert_allclose(T.Compose([*steps, T.Normalize(*statistics)])(deep), expected, atol=1e-5)
    in_own_units = T.Compose([T.ToTensor(), T.Normalize(65535 / 2, 65535 / 4)])
    assert_allclose(in_own_units(deep), expected, atol=1e-5)
    assert T.ToTensor()(Image.fromarray(deep[..., 0])).max() == deep[..., 0].max()


def test_a_palette_photo_is_not_normalised_as_if_it_were_grey():
    with pytest.raises(ValueError, match="palette"):
        T.Compose([T.ToTensor(), T.Normalize([0.5] * 3, [0.2] * 3)])(PHOTO.convert("P"))


def test_mask_fill_comes_before_the_fill_of_a_step():
    mask = tv_tensors.Mask(torch.ones(SIZE, dtype=torch.uint8))
    for options, expected in [({}, 7), ({"mask_fill": 0}, 0), ({"mask_fill": 255}, 255)]:
        assert T.Compose([T.Pad(1, 7)], **options)(BYTES, mask)[1][0, 0] == expected
    assert T.Pad(1, 7)(BYTES, mask.numpy())[1][0, 0] == 0
    assert T.Pad(1, {tv_tensors.Mask: 255, "others": 7})(BYTES, mask.numpy())[1][0, 0] == 255


@pytest.mark.parametrize("mask", [torch.ones(2, 1, *SIZE), torch.ones(SIZE).half()], ids=len)
def test_masks_for_the_kernels_get_mask_fill_too(mask):
    pipeline = T.Compose([T.Pad(1, 7)], mask_fill=255)
    assert pipeline(INPUTS["batch"][0], mask)[1].unique().tolist() == [1, 255]


def test_a_mask_of_classes_is_not_that_of_the_only_box():
    classes = torch.zeros(1, *SIZE, dtype=torch.uint8)
    classes[0, :5, :5] = 1
    target = {
        "boxes": boxes([[50.0, 40, 70, 50]]),
        "labels": torch.ones(1),
        "seg": tv_tensors.Mask(classes),
    }
    steps = "T.RandomRotation((1, 1)), T.CenterCrop(40), T.SanitizeBoundingBoxes()"
    assert_agree(*both(f"T.Compose([{steps}])", BYTES, target))


@pytest.mark.skipif(not HAS_POINTS, reason="needs a newer torchvision")
def test_keypoints_with_a_gradient_move_as_those_without():
    points = torch.tensor([[[5.0, 5], [20, 5]]])
    steps = T.Compose([T.RandomHorizontalFlip(1, [(0, 1)]), T.RandomRotation((9, 9))])
    plain, tracked = (
        steps(BYTES, {"keypoints": it})[1] for it in (points, points.clone().requires_grad_())
    )
    assert_allclose(tracked["keypoints"].detach(), plain["keypoints"], atol=1e-4)


@pytest.mark.filterwarnings("ignore:The transform `ToTensor")
def test_a_dict_of_fills_goes_by_the_type_that_the_step_gets():
    source = "T.Compose([T.ToTensor(), T.Pad(9, {torch.Tensor: 1, 'others': 0})])"
    assert_agree(*both(source, PHOTO))


def test_shapes_that_look_like_mistakes_but_are_none():
    assert_agree(*both("T.Resize((6, 6))", torch.rand(512, 3, 3), torch.eye(10)[:1]))
    assert_agree(*both("T.Normalize(torch.ones(3, 1, 1), torch.ones(3, 1, 1))", FLOATS))
