"""Code that was written for torchvision's classes."""

import importlib
import inspect
import pickle

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision import transforms as v1
from torchvision.transforms import v2

from picklable_transforms import augment as T

from ...helpers import noise, run_python
from ...loading import needs_torchscript

PHOTO = Image.fromarray(noise())
FLOATS = v1.functional.to_tensor(PHOTO)

needs_public_hooks = pytest.mark.skipif(
    not hasattr(v2.Transform, "make_params"), reason="needs torchvision 0.21"
)


@pytest.mark.parametrize(
    "theirs", [v1, v2, v1.functional, v2.functional], ids=lambda it: it.__name__
)
def test_every_public_name_is_there(theirs):
    ours = T.functional if theirs.__name__.endswith("functional") else T
    names = {name for name in dir(theirs) if not name.startswith("_")}
    assert [name for name in names if not hasattr(ours, name)] == []
    if ours is T:
        assert {name for name in names if not inspect.ismodule(getattr(T, name))} <= {*T.__all__}


def test_a_star_gives_the_names_that_the_installed_torchvision_has():
    names = {}
    exec(f"from {T.__name__} import *", names)
    assert names["Letterbox"] is T.Letterbox and names["AugMix"] is v2.AugMix
    assert ("ClampKeyPoints" in names) == hasattr(v2, "ClampKeyPoints")


def test_the_other_ways_to_import():
    assert importlib.import_module(f"{T.__name__}.v2") is T.transforms is T
    assert T.ElasticTransform is v2.ElasticTransform and T.InterpolationMode is v1.InterpolationMode
    resize = pickle.loads(pickle.dumps(T.functional.resize))
    assert resize(img=PHOTO, size=[3, 4]).size == resize(inpt=PHOTO, size=[3, 4]).size == (4, 3)
    if hasattr(torch.jit, "script"):
        assert torch.jit.script(resize)(FLOATS, [3, 4]).shape == (3, 3, 4)


def test_get_params_takes_the_attributes():
    for home in (v2, T):
        crop, turn = home.RandomCrop(9), home.RandomAffine(10, shear=5)
        jitter = home.ColorJitter(0.2, hue=0.1)
        torch.manual_seed(0)
        drawn = repr(
            [
                crop.get_params(PHOTO, crop.size),
                type(turn).get_params(turn.degrees, None, None, turn.shear, [9, 9]),
                jitter.get_params(jitter.brightness, jitter.contrast, None, jitter.hue),
            ]
        )
        if home is v2:
            expected = drawn
    assert drawn == expected
    assert not hasattr(T.Resize, "get_params") and not hasattr(T.Letterbox(9), "get_params")


@needs_public_hooks
def test_make_params_and_transform_as_in_v2():
    crop = T.RandomCrop(9)
    params = crop.make_params([FLOATS])
    top, left = params["top"], params["left"]
    assert torch.equal(crop.transform(FLOATS, params), FLOATS[:, top : top + 9, left : left + 9])


def test_the_list_of_steps_can_be_edited():
    pipeline = T.Compose([T.CenterCrop(8)])
    pipeline(PHOTO)
    pipeline.transforms.insert(0, lambda image: image.convert("L"))
    pipeline.transforms[1] = T.CenterCrop(6)
    pipeline.transforms += [T.ToTensor()]
    assert pipeline(PHOTO).shape == pickle.loads(pickle.dumps(pipeline))(PHOTO).shape == (1, 6, 6)
    pipeline.transforms = pipeline.transforms[1:-1]
    assert pipeline == T.Compose([T.CenterCrop(6)])


def test_an_argument_can_be_set_again_and_is_checked():
    crop, normalize = T.RandomCrop(8), T.Normalize(0, 1)
    pipeline = T.Compose([crop, T.ToTensor(), normalize])
    assert pipeline(PHOTO).min() >= 0 and pipeline(FLOATS[None]).min() >= 0
    crop.size, normalize.mean = 5, 2
    for result in (pipeline(PHOTO), pipeline(FLOATS[None])[0]):
        assert result.shape == (3, 5, 5) and result.max() <= -1
    with pytest.raises(ValueError, match="size"):
        crop.size = 0
    assert crop == T.RandomCrop(5)


def test_steps_are_modules():
    dropout = T.RandomApply(torch.nn.ModuleList([torch.nn.Dropout()]), 1)
    model = torch.nn.Sequential(
        T.CenterCrop(8), dropout, T.Normalize(0, 2), torch.nn.Conv2d(3, 1, 8)
    )
    model = pickle.loads(pickle.dumps(model.double())).eval()
    model.load_state_dict(model.state_dict())
    assert list(model.state_dict()) == ["3.weight", "3.bias"]
    batch = FLOATS[None].double()
    assert torch.equal(model(batch), model[3](batch[..., 11:19, 16:24] / 2))


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning")
@needs_torchscript
def test_scripting_and_tracing():
    steps = torch.nn.Sequential(T.RandomHorizontalFlip(1), T.Normalize([0.5], [0.5]))
    expected = steps(1 - FLOATS)
    for compiled in (torch.jit.trace(steps, FLOATS), torch.jit.script(steps)):
        assert torch.equal(compiled(1 - FLOATS), expected)


def test_torch_may_be_imported_after_augment():
    run_python(
        "-c",
        "from picklable_transforms import augment as T; first = T.Pad(1); import torch\n"
        "both = torch.nn.Sequential(first, T.Pad(2)).eval()\n"
        "assert both(torch.ones(1, 2, 2)).shape == (1, 8, 8)",
    )


class TopLeft(T.RandomResizedCrop):
    @staticmethod
    def get_params(img, scale, ratio):
        return 0, 0, 4, 4


class PadTo(T.Pad):
    def __init__(self, side):
        super().__init__(0)
        self.side = side

    def transform(self, inpt, params):
        return T.functional.pad(inpt, [0, 0, self.side - 40, self.side - 30], self.fill)


class FlipWithLabel(T.RandomHorizontalFlip):
    def forward(self, image, label):
        return super().forward(image), -label


class Counted(T.CenterCrop):
    def __call__(self, image):
        return super().__call__(image), self.size


@needs_public_hooks
def test_a_subclass_gets_the_base_that_it_was_written_for():
    assert np.array_equal(TopLeft(4)(PHOTO), noise()[:4, :4])
    assert T.Compose([PadTo(50)])(noise()).shape == (50, 50, 3)
    assert T.Compose([FlipWithLabel(1)])(PHOTO, 1)[1] == -1
    assert Counted(3)(noise())[1] == (3, 3)
    assert isinstance(pickle.loads(pickle.dumps(PadTo(50))), T.Pad)


def test_lambda_is_v1s_for_one_input_and_v2s_for_types():
    stack = T.Lambda(lambda crops: torch.stack([T.ToTensor()(crop) for crop in crops]))
    pipeline = pickle.loads(pickle.dumps(T.Compose([T.TenCrop(8), stack, T.Normalize(0, 1)])))
    assert pipeline(PHOTO).shape == (10, 3, 8, 8)
    assert T.Compose([T.Lambda(abs, int)])("name", -1) == ("name", 1)


def test_a_forward_hook_runs():
    step = T.CenterCrop(8)
    step.register_forward_hook(lambda module, inputs, result: result.shape)
    assert torch.nn.Sequential(step)(FLOATS) == (3, 8, 8)


def test_a_subclass_that_moves_leaves_no_key_behind():
    with pytest.raises(TypeError, match="gt_boxes"):
        T.Compose([PadTo(50)])(PHOTO, {"gt_boxes": [[0, 0, 5, 5]]})


def test_no_method_of_ours_hides_one_of_a_module():
    ours = [cls for cls in vars(T).values() if inspect.isclass(cls) and hasattr(cls, "_plan")]
    assert T.ColorJitter in ours
    hidden = {
        name
        for cls in ours
        for base in cls.__mro__
        for name in vars(base)
        if base.__module__.startswith(T.__name__) and hasattr(torch.nn.Module, name)
    }
    meant = {"forward", "register_forward_hook", "register_forward_pre_hook"}
    assert {name for name in hidden if not name.startswith("__")} == meant
    assert torch.nn.Sequential(T.ColorJitter(), T.RandomErasing()).to("cpu")(FLOATS).shape
