"""The steps for classifiers against torchvision v2. For one seed, both draw the same parameters."""

import pickle
from collections import Counter

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from torchvision import transforms as v1
from torchvision import tv_tensors
from torchvision.transforms import v2

from picklable_transforms import augment as T

from ...helpers import noise, seeded
from ...loading import needs_torchscript
from ..scenes import painted

BILINEAR = v2.InterpolationMode.BILINEAR
PIXELS = pytest.importorskip("skimage.data").coffee()[::5, ::5][:75, :100] // 5 * 4 + 20
BYTES = torch.from_numpy(PIXELS).permute(2, 0, 1).contiguous()
IMAGES = {
    "RGB": Image.fromarray(PIXELS),
    "L": Image.fromarray(PIXELS[..., 1]),
    "small": Image.fromarray(PIXELS[20:52, 30:62]),
    "bytes": BYTES,
    "one channel": BYTES[:1],
    "Image": tv_tensors.Image(BYTES),
    "floats": BYTES / 255,
    "batch": torch.stack([BYTES, BYTES.flip(1)]),
}


def levels(image):
    """C x H x W, from 0 to 255."""
    tensor = image if torch.is_tensor(image) else v2.functional.pil_to_tensor(image)
    return tensor.double().numpy() * (255 if tensor.is_floating_point() else 1)


def differences(ours, theirs, image, seed):
    """Alone and in a Compose, which may run the step in another way."""
    torch.manual_seed(seed)
    expected, next_draw = theirs(image), torch.rand(1)
    for step in (ours, T.Compose([ours])):
        torch.manual_seed(seed)
        result = step(image)
        assert torch.rand(1) == next_draw
        assert type(result) is type(expected)
        for name in ["dtype", "shape"] if torch.is_tensor(result) else ["mode", "size"]:
            assert getattr(result, name) == getattr(expected, name)
        yield abs(levels(result) - levels(expected))


# The last number is the greatest difference, in grey levels.
STEPS = [
    ("Grayscale", [], 1),
    ("Grayscale", [3], 1),
    ("RandomGrayscale", [0.6], 1),
    ("GaussianBlur", [23], 1),
    ("GaussianBlur", [(3, 9), (2, 5)], 1),
    ("GaussianBlur", [1, 0.1], 0),
    ("RandomAdjustSharpness", [0], 1),
    ("RandomAdjustSharpness", [1.7, 1], 1),
    ("RandomAdjustSharpness", [8, 1], 1),
    ("RandomAutocontrast", [], 1),
    ("RandomEqualize", [], 0),
    ("RandomInvert", [], 0),
    *(("RandomPosterize", [bits], 0) for bits in (1, 3, 8)),
    *(("RandomSolarize", [threshold], 0) for threshold in (0, 0.5, 100, 100.5, 255)),
    ("RandomErasing", [], 0),
    ("RandomErasing", [1, (0.3, 0.9), (0.1, 9), 7], 0),
    ("RandomErasing", [1, (1, 1)], 0),
    ("ToImage", [], 0),
    ("PILToTensor", [], 0),
    ("ToDtype", [torch.float32, True], 0),
    ("ToDtype", [torch.int16], 0),
]


@pytest.mark.parametrize("kind", IMAGES)
@pytest.mark.parametrize(("name", "arguments", "tolerance"), STEPS, ids=str)
def test_values(name, arguments, tolerance, kind):
    ours, theirs = (getattr(home, name)(*arguments) for home in (T, v2))
    if kind == "floats" and name == "RandomSolarize" and arguments[0] > 1:
        with pytest.raises(TypeError, match="Threshold"):
            T.RandomSolarize(*arguments, p=1)(IMAGES[kind])
        return
    for seed in range(5):
        for difference in differences(ours, theirs, IMAGES[kind], seed):
            assert difference.max() <= (min(tolerance, 0.001) if kind == "floats" else tolerance)


@pytest.mark.parametrize("name", ["RandomEqualize", "RandomAutocontrast"])
@pytest.mark.parametrize("shape", [(1, 1), (15, 17), (16, 17), (90, 80)], ids=str)
def test_histograms_that_are_flat_or_sparse(name, shape):
    for count in (1, 2, 5, 256):
        image = torch.from_numpy(seeded(0).integers(256 - count, 256, (3, *shape), np.uint8))
        for difference in differences(getattr(T, name)(1), getattr(v2, name)(1), image, 0):
            assert difference.max() <= (1 if name == "RandomAutocontrast" else 0)


@pytest.mark.parametrize("value", ["random", (0.1, 0.2, 0.3)])
def test_the_recipe_as_v2_has_it(value):
    def recipe(home):
        start = [home.ToImage(), home.RandomResizedCrop(40), home.RandomHorizontalFlip()]
        floats = [home.ToDtype(torch.float32, scale=True), home.Normalize([0.5], [2])]
        return home.Compose([*start, *floats, home.RandomErasing(0.7, value=value)])

    for seed in range(8):
        for difference in differences(recipe(T), recipe(v2), IMAGES["RGB"], seed):
            assert difference.max() <= 0.51


@pytest.mark.parametrize("mode", ["P", "RGBA", "LA", "CMYK", "1", "I", "F"])
def test_other_modes_do_as_in_v2(mode):
    image = IMAGES["small"].convert(mode)

    def outcome(step, seed):
        torch.manual_seed(seed)
        try:
            result = step(image)
        except (OSError, RuntimeError, TypeError, ValueError) as error:
            return type(error)
        return result.shape if torch.is_tensor(result) else (result.mode, result.size)

    for name, arguments, _ in [*STEPS, ("RandAugment", [], 0), ("RandomPerspective", [], 0)]:
        ours, theirs = (getattr(home, name)(*arguments) for home in (T, v2))
        for seed in range(12):
            if not isinstance(expected := outcome(theirs, seed), type):
                assert outcome(ours, seed) == expected, (name, seed)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@needs_torchscript
def test_scripting_and_vmap():
    batch = IMAGES["batch"] / 255
    assert (torch.jit.script(T.RandomErasing(1.0))(batch) == 0).any()
    blur = T.GaussianBlur(3, 1)
    assert_allclose(torch.vmap(blur, randomness="same")(batch), blur(batch), atol=1e-6)


def test_erasing_changes_its_input_only_on_request():
    image = BYTES.clone()
    for step in (T.RandomErasing(1), T.Compose([T.RandomHorizontalFlip(0), T.RandomErasing(1)])):
        assert not torch.equal(step(image), BYTES) and torch.equal(image, BYTES)
    assert T.RandomErasing(1, inplace=True)(image) is image and not torch.equal(image, BYTES)


@pytest.mark.parametrize("kind", IMAGES)
@pytest.mark.parametrize("options", [{}, {"interpolation": Image.NEAREST, "fill": 1}], ids=str)
def test_perspective(options, kind):
    for seed, scale in enumerate([0, 0.2, 0.5, 0.5, 0.5, 0.9, 0.9]):
        steps = (home.RandomPerspective(scale, 0.8, **options) for home in (T, v2))
        for difference in differences(*steps, IMAGES[kind], seed):
            assert (difference > 1).mean() < 0.1 and difference.mean() < 2.5  # Along the fill.


def test_perspective_moves_boxes_as_v2_does():
    boxes = tv_tensors.BoundingBoxes([[10.0, 20, 60, 50]], format="XYXY", canvas_size=(75, 100))
    for seed in range(10):
        moved = []
        for home in (T, v2):
            torch.manual_seed(seed)
            moved.append(home.RandomPerspective()(BYTES, boxes)[1])
        assert_allclose(*moved, atol=0.01)


@pytest.mark.parametrize("shape", [(1, 1), (2, 2), (3, 9), (40, 40)], ids=str)
def test_a_perspective_that_folds_or_collapses(shape):
    image, rng = np.full((*shape, 3), 200, np.uint8), seeded(0)
    for _ in range(60):
        assert T.RandomPerspective(1, 1)(image, rng=rng).shape == image.shape


POLICIES = [
    ("RandAugment", {"num_ops": 1}),
    ("RandAugment", {"num_ops": 1, "magnitude": 6, "interpolation": BILINEAR, "fill": 1}),
    ("TrivialAugmentWide", {}),
    ("TrivialAugmentWide", {"num_magnitude_bins": 9, "interpolation": BILINEAR}),
]
MOVES = {"ShearX", "ShearY", "Rotate"}


def operations(step, image, **options):
    return T.trace(step, image, **options)[2].steps[0][1]["operations"]


@pytest.mark.parametrize("kind", IMAGES)
@pytest.mark.parametrize(("name", "options"), POLICIES, ids=str)
def test_each_operation_of_a_policy(name, options, kind):
    ours, theirs = (getattr(home, name)(**options) for home in (T, v2))
    seen = set()
    for seed in range(70):
        torch.manual_seed(seed)
        ((operation, _),) = operations(ours, IMAGES[kind])
        seen.add(operation)
        for difference in differences(ours, theirs, IMAGES[kind], seed):
            if operation in MOVES:  # They differ along the fill, and where two pixels are as near.
                assert (difference > 1.001).mean() < 0.12 and difference.mean() < 2.5, operation
            else:
                assert difference.max() <= (2 if operation == "Color" else 1.001), operation
    assert len(seen) == 14


def drawn_by_v2(step, count):
    """The oracle is the class itself, with the method that runs an operation replaced."""
    drawn = []

    def note(image, name, amount, **options):
        drawn.append((name, amount))
        return image

    step._apply_image_or_video_transform = note
    torch.manual_seed(0)
    for _ in range(count):
        step(BYTES)
    return drawn


DRAWING = [
    ("RandAugment", [3, 17]),
    ("TrivialAugmentWide", []),
    *(("AutoAugment", [policy]) for policy in v2.AutoAugmentPolicy),
]


@pytest.mark.parametrize(("name", "arguments"), DRAWING, ids=str)
def test_a_policy_draws_what_v2_draws(name, arguments):
    step, expected = getattr(T, name)(*arguments), drawn_by_v2(getattr(v2, name)(*arguments), 600)
    torch.manual_seed(0)
    assert [each for _ in range(600) for each in operations(step, BYTES)] == expected
    # From NumPy's generator the numbers are others, so only their distribution can agree.
    rng = seeded(0)
    drawn = [each for _ in range(600) for each in operations(step, BYTES, rng=rng)]
    ours, theirs = (Counter((op, np.sign(it)) for op, it in each) for each in (drawn, expected))
    assert sum((ours[key] - theirs[key]) ** 2 / n for key, n in (ours + theirs).items()) < 55


def statistics(name, image):
    changed = np.argwhere((image != BYTES).any(0).numpy())
    if name == "RandomErasing":
        return [*changed.min(0), *np.ptp(changed, axis=0)] if len(changed) else [-1] * 4
    return [len(changed), (image[:, :37].float() - BYTES[:, :37]).abs().mean()]


@pytest.mark.parametrize(
    ("name", "arguments"),
    [("RandomErasing", []), ("GaussianBlur", [9]), ("RandomPerspective", []), ("RandomInvert", [])],
)
def test_draws_from_numpy_have_v2s_distribution(name, arguments):
    ours, theirs = (getattr(home, name)(*arguments) for home in (T, v2))
    rng = seeded(0)
    torch.manual_seed(0)
    first = np.array([statistics(name, ours(BYTES, rng=rng)) for _ in range(400)])
    second = np.array([statistics(name, theirs(BYTES)) for _ in range(400)])
    for a, b in zip(first.T, second.T, strict=True):  # The test of Kolmogorov and Smirnov.
        assert max(abs((a <= x).mean() - (b <= x).mean()) for x in b) < 0.14


@pytest.mark.parametrize(
    "step",
    [T.RandAugment(3, 12), T.TrivialAugmentWide(), T.AutoAugment("svhn"), T.RandomPerspective(p=1)],
    ids=lambda step: type(step).__name__,
)
def test_targets_follow_the_moves(step):
    (image, target), moves = painted(), 0
    for seed in range(40):
        _, moved, trace = T.trace(step, image, target, rng=seeded(seed))
        moves += not np.allclose(trace.matrix, np.eye(3))
        for before, box, mask in zip(target["boxes"], moved["boxes"], moved["masks"], strict=True):
            x, y, depth = trace.matrix @ [*(before[:2] + before[2:]) / 2, 1]
            x, y = x / depth, y / depth
            if mask.sum() > 0.6 * np.prod(before[2:] - before[:2]):
                assert mask[int(y), int(x)] and box[0] < x < box[2] and box[1] < y < box[3]
    assert moves > 8


def test_a_mask_stays_on_its_pixels_under_a_policy():
    image, step, checked = noise(channels=1) % 2 * 255, T.RandAugment(1, 20), 0
    for seed in range(40):
        result, mask, trace = T.trace(step, image, image[..., 0], rng=seeded(seed))
        names = {name for name, _ in trace.steps[0][1]["operations"]}
        if names <= {*MOVES, "TranslateX", "TranslateY"}:
            assert (result[..., 0] == mask).all()
            checked += 1
    assert checked > 5


def test_a_policy_that_is_customised_as_for_torchvision():
    class OnlyInverts(T.RandAugment):
        _AUGMENTATION_SPACE = {"Invert": (lambda *_: None, False)}  # noqa: RUF012

    class OnlyInvertsInV1(T.RandAugment):
        def _augmentation_space(self, bins, size):
            return {"Invert": (torch.tensor(0.0), False)}

    assert issubclass(OnlyInvertsInV1, v1.RandAugment)
    auto = T.AutoAugment()
    auto.policies = [(("Invert", 1, None), ("Rotate", 0, 9))]
    for step in (OnlyInverts(1), OnlyInvertsInV1(1), auto, pickle.loads(pickle.dumps(auto))):
        assert_array_equal(T.Compose([step])(BYTES), 255 - BYTES)
    with pytest.raises(AttributeError, match="would do nothing here"):
        del T.RandAugment()._AUGMENTATION_SPACE["Rotate"]
    with pytest.raises(AttributeError, match="would do nothing here"):
        T.AutoAugment()._policies = []


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: T.GaussianBlur(4), "kernel_size to be odd"),
        (lambda: T.GaussianBlur(3, 0), "sigma to be above 0"),
        (lambda: T.Grayscale(2), "num_output_channels"),
        (lambda: T.RandomPosterize(9), "bits to be between 0 and 8"),
        (lambda: T.RandomInvert(2), "p to be between 0 and 1"),
        (lambda: T.RandomErasing(value="noise"), "value to be one of"),
        (lambda: T.RandomErasing(1, value=(1, 2))(BYTES), "value to have one value, or 3"),
        (lambda: T.RandAugment(magnitude=31), "magnitude to be between 0 and 30"),
        (lambda: T.AutoAugment("mnist"), "policy to be one of"),
        (lambda: T.ToDtype(np.float32), "a dtype of torch"),
    ],
)
def test_wrong_arguments(build, message):
    with pytest.raises(ValueError, match=message):
        build()
