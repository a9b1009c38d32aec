"""Input as people have it, and input that is wrong. Nothing here needs torch."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from picklable_transforms import augment

from ..helpers import assert_same, noise, seeded
from .scenes import ANTIALIAS, Invert, chain, painted, smooth

FLIP = augment.RandomHorizontalFlip(1)
BOXES = {
    "xyxy": [[4, 3, 20, 27]],
    "xywh": [[4, 3, 16, 24]],
    "cxcywh": [[12, 15, 16, 24]],
    "yolo": [[0.3, 0.5, 0.4, 0.8]],
}


def busy(**options):
    steps = [
        augment.RandomZoomOut(),
        augment.RandomIoUCrop(),
        augment.RandomAffine(20, interpolation="bilinear"),
        augment.RandomHorizontalFlip(keypoint_pairs=[(1, 2)]),
        augment.Letterbox(32),
        augment.SanitizeBoundingBoxes(),
    ]
    return augment.Compose(steps, **options)


@pytest.mark.parametrize("output_format", BOXES)
@pytest.mark.parametrize("box_format", BOXES)
def test_box_formats(box_format, output_format):
    seen = []

    def look(image, target):
        seen.append(target["boxes"])
        return image, target

    for steps in ([], [look], [FLIP, FLIP, look, look, FLIP, FLIP]):
        pipeline = augment.Compose(steps, box_format, output_format)
        boxes = pipeline(noise(), {"boxes": BOXES[box_format]})[1]["boxes"]
        assert boxes.dtype == np.float32
        assert_allclose(boxes, BOXES[output_format], rtol=1e-6)
    assert_allclose(seen, [BOXES["xyxy"]] * 3, rtol=1e-6)


@pytest.mark.parametrize("empty", [[], (), np.array([]), np.zeros((0, 0)), None], ids=repr)
def test_no_objects(empty):
    shapes = {"boxes": (0, 4), "masks": (0, 30, 40), "keypoints": (0, 3, 3), "labels": (0,)}
    given = {key: np.zeros(shape) if empty is None else empty for key, shape in shapes.items()}
    for seed in range(5):
        target = busy()(noise(), {**given, "area": [], "iscrowd": []}, rng=seeded(seed))[1]
        assert target["boxes"].shape == (0, 4) and target["masks"].shape == (0, 32, 32)
        assert not any(map(len, target.values()))


def test_every_object_can_be_lost():
    steps = [augment.Pad((0, 0, -118, 0)), augment.SanitizeBoundingBoxes(), busy()]
    target = augment.Compose(steps, per_object=["names"])(*painted())[1]
    assert target["masks"].shape == (0, 32, 32) and target["names"] == []


def test_lists_integers_and_booleans_give_what_arrays_give():
    image, given = painted()
    expected = busy()(image, given, rng=seeded(1))[1]
    casual = {
        "boxes": given["boxes"].astype(np.int16),
        "labels": given["labels"].tolist(),
        "masks": list(given["masks"].astype(bool)),
        "keypoints": given["keypoints"].reshape(6, 9).tolist(),
    }
    target = busy()(image, casual, rng=seeded(1))[1]
    assert target["labels"] == expected["labels"].tolist()
    assert_same(target["masks"], expected["masks"].astype(bool))
    assert_same(target["boxes"], expected["boxes"].astype("f4"))
    assert_same(target["keypoints"], expected["keypoints"].astype("f4").reshape(-1, 9))


@pytest.mark.parametrize("dtype", [bool, "i1", "u2", "i4", "i8", "f4", "f8"])
@pytest.mark.parametrize("seed", range(6))
def test_masks_of_any_dtype_and_memory_order(dtype, seed):
    image, given = painted()
    pipeline = augment.Compose(chain(seeded(seed)))
    masks = {"masks": given["masks"], "semantic_mask": given["semantic_mask"] // 2}
    expected = pipeline(image, masks, rng=seeded(seed))[1]
    converted = {key: np.asfortranarray(mask, dtype) for key, mask in masks.items()}
    result = pipeline(image, converted, rng=seeded(seed))[1]
    assert_same(result, {key: expected[key].astype(dtype) for key in masks})


def test_boxes_partly_outside_are_clipped_and_not_lost():
    target = {"boxes": [[-5, -2, 10, 10], [30, 20, 44, 31], [50, 0, 60, 10]], "labels": [1, 2, 3]}
    result = augment.Compose([FLIP, augment.SanitizeBoundingBoxes()])(noise(), target)[1]
    assert result["boxes"].tolist() == [[30, 0, 40, 10], [0, 20, 10, 30]]
    assert result["labels"] == [1, 2]


def test_a_palette_mask_keeps_its_indices_and_its_palette():
    image, given = painted()
    mask = Image.fromarray(given["semantic_mask"])
    mask.putpalette(noise(1, 256).tobytes())
    pipeline = augment.Compose([augment.RandomRotation(30, "bilinear")], mask_fill=255)
    result = pipeline(Image.fromarray(image), mask, rng=seeded(0))[1]
    assert result.mode == "P" and result.getpalette() == mask.getpalette()
    assert_same(np.asarray(result), pipeline(image, given["semantic_mask"], rng=seeded(0))[1])


@pytest.mark.parametrize("dtype", ["u1", "u2", ">u2", "i2", "i4", "f2", "f4", "f8"])
@pytest.mark.parametrize("channels", [1, 2, 4, 5, 13])
def test_each_band_moves_as_a_grey_image_does(channels, dtype):
    image = smooth(channels=channels)
    for seed in range(6):
        pipeline = augment.Compose(
            chain(seeded(seed), ["bilinear", "nearest", "bicubic"][seed % 3 * (len(ANTIALIAS) - 1)])
        )
        result = pipeline(image.astype(dtype), rng=seeded(seed))
        assert result.dtype == np.dtype(dtype).newbyteorder("=")
        for band in (0, channels - 1):
            expected = pipeline(image[..., band], rng=seeded(seed))
            differences = np.abs(result[..., band].clip(0, 255) - expected.astype(float))
            assert differences.mean() < 0.6 and np.mean(differences > 2) < 0.01


@pytest.mark.parametrize("mode", ["L", "RGB", "I;16", "I", "F"])
def test_a_pil_image_keeps_its_mode(mode):
    image = Image.fromarray(smooth()).convert("L" if ";" in mode else mode)
    image = Image.fromarray(np.asarray(image).astype("u2") * 257) if ";" in mode else image
    pipeline = augment.Compose(
        [augment.CenterCrop(70), augment.RandomRotation(9, "bilinear"), FLIP]
    )
    result = pipeline(image, rng=seeded(0))
    assert result.mode == mode
    assert_same(np.asarray(result), pipeline(np.asarray(image), rng=seeded(0)))


@pytest.mark.parametrize(("mode", "becomes"), [("P", "RGB"), ("CMYK", "RGB"), ("1", "L")])
def test_a_users_colour_step_gets_colours(mode, becomes):
    image = Image.fromarray(smooth()).convert(mode)
    assert_same(np.asarray(Invert()(image)), 255 - np.asarray(image.convert(becomes)))


def test_a_palette_image_keeps_its_indices_as_it_may_be_a_mask():
    mask = Image.fromarray(painted()[1]["semantic_mask"])
    mask.putpalette(noise(1, 256).tobytes())
    result = augment.Compose([augment.Resize((37, 41)), augment.Pad(1, 255)])(mask)
    assert result.mode == "P" and result.getpalette() == mask.getpalette()
    expected = np.asarray(mask.resize((41, 37)))
    assert_same(np.asarray(result), np.pad(expected, 1, constant_values=255))
    assert augment.Pad(1, (255, 255, 255))(mask).getpixel((0, 0)) == (255, 255, 255)
    assert augment.Letterbox(120)(mask).getpixel((0, 0)) == (114, 114, 114)
    to_palette_again = augment.Compose([Invert(), lambda image: image.convert("P"), FLIP])
    assert to_palette_again(mask).mode == "P"


def test_a_subclass_of_pils_image():
    mask = Image.fromarray(noise()[..., 0])
    mask.__class__ = type("Mine", (Image.Image,), {})
    assert [part.size for part in augment.CenterCrop((6, 8))(mask, mask)] == [(8, 6), (8, 6)]


def test_jitter_spares_alpha_and_knows_the_white_of_16_bits():
    jitter, image = augment.ColorJitter(0.5, 0.5, 0.5, 0.3), smooth(channels=4)
    for seed in range(5):
        expected = jitter(image[..., :3], rng=seeded(seed))
        assert_same(jitter(image, rng=seeded(seed)), np.dstack([expected, image[..., 3]]))
        deep = jitter(image[..., :3] * np.uint16(257), rng=seeded(seed))
        assert deep.dtype == np.uint16
        assert np.abs(deep / 257 - expected).mean() < 3


@pytest.mark.parametrize("size", [(1, 1), (1, 7), (4, 1), (2, 2)])
def test_tiny_images(size):
    steps = [augment.ColorJitter(0.5, 0.5, 0.5, 0.3), busy(), augment.Resize(size, antialias=False)]
    for seed in range(10):
        target = {"boxes": [[0, 0, *size[::-1]]], "masks": np.ones((1, *size), bool)}
        image, target = augment.Compose(steps)(noise(*size), target, rng=seeded(seed))
        assert image.shape == (*size, 3) and target["masks"].shape[1:] == size


def test_an_image_that_is_moved_out_of_sight_is_all_fill():
    away = augment.RandomRotation((170, 170), "bilinear", center=(500, 500), fill=100)
    steps = [away, augment.ColorJitter((2, 2), (1.1, 1.1)), FLIP]
    image, target = augment.Compose(steps, mask_fill=255)(*painted())
    assert (image == 199).all() or (image == 200).all()
    assert (target["semantic_mask"] == 255).all() and not target["masks"].any()


@pytest.mark.parametrize(
    "label", [3, "cat", None, [1, 2], np.array([0, 1, 0]), ["a", "b"]], ids=repr
)
def test_a_label_passes_through(label):
    assert FLIP(noise(), label)[1] is label
    assert FLIP(noise(), {"labels": label})[1]["labels"] is label


def test_other_keys_pass_through_even_with_one_entry_per_object():
    target = {"boxes": [[0, 0, 0, 0], [1, 1, 9, 9]], "size": [30, 40], "ids": np.array([7, 8])}
    result = augment.Compose([augment.SanitizeBoundingBoxes()], per_object=["ids"])(noise(), target)
    assert result[1]["size"] == [30, 40] and result[1]["ids"].tolist() == [8]


def test_a_callable_may_load_the_image_and_may_work_in_place(tmp_path):
    def blacken(image, target):
        image[:] = target["masks"][:] = target["boxes"][:] = target["labels"][:] = 0
        return image, target

    given = painted()
    assert not augment.Compose([blacken])(*given)[0].any()
    assert_same(given, painted())
    np.save(tmp_path / "image.npy", noise())
    pipeline = augment.Compose([lambda path, target: (np.load(path), target), FLIP], "yolo")
    target = pipeline(tmp_path / "image.npy", {"boxes": BOXES["yolo"]})[1]
    assert_allclose(target["boxes"], [[20, 3, 36, 27]])


@pytest.mark.parametrize("first", [None, {"image_id": 1}, [{"bbox": BOXES["xywh"][0]}]], ids=repr)
def test_boxes_that_a_callable_adds_are_in_box_format(first):
    seen = []
    steps = [
        lambda image, _: (image, {"boxes": BOXES["xywh"]}),
        lambda image, target: seen.append(target["boxes"]) or (image, target),
        FLIP,
    ]
    target = augment.Compose(steps, "xywh")(noise(), first)[1]
    assert_allclose(seen, [BOXES["xyxy"]])
    assert_allclose(target["boxes"], [[20, 3, 36, 27]])


def test_a_callable_does_not_mix_up_the_visibility_of_boxes_that_became_equal():
    target = {"boxes": [[0, 0, 40, 30], [14, 9, 26, 21]], "labels": [1, 2]}
    sanitize = augment.SanitizeBoundingBoxes(min_visibility=0.3)
    pipeline = augment.Compose([augment.CenterCrop(10), lambda *both: both, sanitize])
    assert pipeline(noise(), target)[1]["labels"] == [2]


def test_a_column_of_areas():
    target = {"boxes": BOXES["xyxy"] * 2, "area": [[4], [8]]}
    assert_allclose(augment.Resize((60, 80))(noise(), target)[1]["area"], [[16], [32]])


@pytest.mark.parametrize("flip", [augment.RandomHorizontalFlip, augment.RandomVerticalFlip])
def test_both_mirrors_swap_keypoints(flip):
    target = {"keypoints": [[[20, 15, 1], [20, 15, 2]]]}
    assert flip(1, [(0, 1)])(noise(), target)[1]["keypoints"][0, :, 2].tolist() == [2, 1]


@pytest.mark.parametrize("before", [[], [FLIP]])
def test_a_callable_still_sees_the_exif_data(before):
    image = Image.fromarray(noise())
    image.info["exif"] = b"Exif"
    assert augment.Compose([*before, lambda image: image.info])(image) == {"exif": b"Exif"}


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        ({"boxes": [[20, 10, 5, 8]]}, {}, r'x1 <= x2.* as box 0.*box_format="xywh"'),
        ({"boxes": BOXES["xyxy"]}, {"box_format": "yolo"}, '"yolo" boxes in fractions'),
        ({"boxes": [[5, 5, -1, 2]]}, {"box_format": "xywh"}, "no negative width"),
        ({"boxes": [[0, 0, 1, np.nan]]}, {}, "finite boxes"),
        ({"boxes": [1, 2, 3, 4]}, {}, r"shape \(N, 4\)"),
        ({"boxes": [[1, 2, 3, 4], [1]]}, {}, "regular array"),
        ({"masks": np.zeros((1, 40, 30))}, {}, r"image's size, \(30, 40\), got \(40, 30\)"),
        ({"masks": np.zeros((30, 40))}, {}, "semantic_mask"),
        ({"masks": np.zeros((1, 30, 40))}, {}, 'expected "boxes"'),
        (np.zeros((15, 20)), {}, r"image's size, \(30, 40\), got .* \(15, 20\)"),
        (np.zeros((30, 40), "u1"), {"mask_fill": -1}, "mask_fill that fits in uint8"),
        ({"boxes": BOXES["xyxy"], "labels": [1, 2]}, {}, "1 in boxes, 2 in labels"),
        ({"boxes": BOXES["xyxy"], "ids": []}, {"per_object": ["ids"]}, "1 in boxes, 0 in ids"),
        ({"boxes": BOXES["xyxy"], "labels": 1}, {}, "labels to have an entry per object"),
        ({"boxes": BOXES["xyxy"], "keypoints": [[[1, 2]]]}, {}, "keypoint_pairs below 1"),
        ({"keypoints": np.zeros((1, 2, 4))}, {}, r"shape \(N, K, 2\)"),
        ([{"bbox": [1, 2, 3, 4]}], {}, "wrap_dataset_for_transforms_v2"),
        (BOXES["xyxy"], {}, "one mapping"),
        ((np.zeros((30, 40)), 1), {}, "one mapping"),
    ],
)
def test_a_wrong_target(target, options, message):
    for seed in range(4):
        with pytest.raises((TypeError, ValueError), match=f"^Compose: .*{message}"):
            busy(**options)(noise(), target, rng=seeded(seed))


@pytest.mark.parametrize(
    ("step", "image", "message"),
    [
        (FLIP, None, "cv2.imread"),
        (FLIP, noise().transpose(2, 0, 1), "channels-first"),
        (FLIP, noise()[:0], "non-empty"),
        (augment.RandomCrop(35), noise(), "pad_if_needed=True"),
        (augment.Pad(-20), noise(), "size of the result"),
        (augment.Pad(1, (1, 2)), noise(), "one per channel"),
        (augment.Pad(1, 300), noise(), "fits in the image's uint8"),
        (augment.Letterbox(9, 114 / 255), noise(), "units of the image's uint8"),
        (augment.RandomApply([FLIP], 0), None, "cv2.imread"),
        (augment.Normalize(0, 1), noise(), "put ToTensor first"),
        (augment.Normalize([0, 1], 1), noise() / 1, "one per channel"),
        (augment.ColorJitter(hue=0.1), noise(channels=6), "6 channels"),
    ],
)
def test_a_wrong_image(step, image, message):
    with pytest.raises((TypeError, ValueError), match=f"^{type(step).__name__}: .*{message}"):
        step(image)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("Pad(1, padding_mode='wrap')", "padding_mode"),
        ("RandomCrop(9, fill={'others': 'red'})", "fill"),
        ("RandomCrop(256, 256)", r"RandomCrop\(\(256, 256\)\)"),
        ("RandomCrop(640, 480)", "second argument is the padding"),
        ("Resize(256, 256)", r"a size is \(height, width\)"),
        ("Resize(9, 'area')", "interpolation"),
        ("Compose([], additional_targets={'depth': 'mask'})", "kind of 'depth'"),
        ("Resize(9, max_size=9)", "max_size"),
        ("Resize((9, 9), max_size=20)", "max_size"),
        ("Resize(None)", "max_size"),
        ("Resize(0.5)", "size to be an integer"),
        ("SanitizeBoundingBoxes(labels_getter='labels')", "labels_getter"),
        ("ColorJitter(hue=0.6)", "hue"),
        ("RandomAffine(0, translate=(2, 0))", "translate"),
        ("RandomHorizontalFlip(keypoint_pairs=[(1, 2), (2, 3)])", "each keypoint once"),
        ("RandomChoice([Pad(1)], [1, 2])", "p to be a sequence of 1"),
        ("Compose([], box_format='coco')", "box_format"),
        ("Compose([], per_object='ids')", "list of keys"),
        ("Compose([Compose([], 'yolo')], 'xywh')", "one box_format for the whole pipeline"),
        ("Compose([RandomApply([Compose([], output_format='yolo')])])", "one output_format"),
        ("Compose([ToTensor])", r"write ToTensor\(\.\.\.\)"),
    ],
)
def test_a_wrong_argument(source, message):
    with pytest.raises((TypeError, ValueError), match=message):
        eval(source, dict(vars(augment)))


@pytest.mark.parametrize(
    ("step", "inputs", "message"),
    [
        (busy(), (noise(), {"boxes": BOXES["xyxy"], "classes": [1]}), "name it in per_object"),
        (FLIP, (noise(), {"boxes": BOXES["yolo"]}), 'box_format="yolo"'),
        (FLIP, (noise(), {"keypoints": [[[0.3, 0.3, 2]]]}), "'keypoints' are read as pixels"),
        (busy(per_object=["name"]), painted(), r"\['name'\], which the target lacks"),
        (augment.Letterbox(9), (noise() / 255,), "before ToTensor"),
        (augment.ColorJitter(0.1), (noise() / 1,), "clips floats to 1"),
        (augment.ColorJitter(0.1), (noise() / 127.5 - 1,), "clips negative values"),
        (augment.ColorJitter(0.1), (noise().astype("i2") - 100,), "clips negative values"),
    ],
)
def test_a_likely_mistake_warns(step, inputs, message):
    with pytest.warns(UserWarning, match=message):
        step(*inputs)


@pytest.mark.filterwarnings("error")
def test_no_warning_where_nothing_can_go_wrong():
    convert = lambda image, target: (image, {"boxes": target["bboxes"], "label": 3})
    target = augment.Compose([convert, busy()])(noise(), {"bboxes": BOXES["xyxy"]})[1]
    assert target["label"] == 3
    assert augment.ColorJitter(0.2)(noise(), {"depth": noise()})[1].keys() == {"depth"}


def test_a_random_container_passes_on_the_box_format_of_any_of_its_pipelines():
    pipelines = [augment.Compose([], per_object=["boxes"]), augment.Compose([], "xywh")]
    for order in (pipelines, pipelines[::-1]):
        target = augment.RandomChoice(order)(noise(), {"boxes": BOXES["xywh"]})[1]
        assert_allclose(target["boxes"], BOXES["xyxy"])


def test_a_users_step_that_breaks_its_contract():
    class Moves(augment.GeometricStep):
        matrix: object

        def transform(self, height, width, params):
            return self.matrix, (height, width)

    class Greys(augment.ColorStep):
        def transform(self, pixels, params):
            return pixels.mean(axis=2)

    for step, message in [
        (Moves(np.eye(2, 3)), "3 x 3 matrix"),
        (Moves(np.zeros((3, 3))), "has an inverse"),
        (Moves([[1, 0, 0], [0, 1, 0], [-1, 0, 1]]), "last row"),
        (Greys(), r"Greys.transform to return an array of shape \(30, 40, 3\)"),
        (lambda image, target: image, r"step 0 \(<lambda>\): .*return \(image, target\)"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            augment.Compose([step])(noise(), 1)
    assert_array_equal(Moves(np.eye(3) * 2)(smooth()), smooth())
