"""The class of torchvision that each of ours stands in for, and subclasses written for that."""

import inspect
import warnings
from collections.abc import Mapping
from typing import Any

from .._compat.pytorch import V1_POLICY_NAMES, V2_OLD_HOOKS, V2_POLICY_DATA, V2_POLICY_HOOKS
from .._transforms.values import is_numeric_array, is_tensor

# Every public name of torchvision.transforms and of its v2, apart from modules.
NAMES = """
    AugMix AutoAugment AutoAugmentPolicy CenterCrop ClampBoundingBoxes ClampKeyPoints ColorJitter
    Compose ConvertBoundingBoxFormat ConvertImageDtype CutMix ElasticTransform FiveCrop GaussianBlur
    GaussianNoise Grayscale Identity InterpolationMode JPEG Lambda LinearTransformation MixUp
    Normalize PILToTensor Pad RGB RandAugment RandomAdjustSharpness RandomAffine RandomApply
    RandomAutocontrast RandomChannelPermutation RandomChoice RandomCrop RandomEqualize RandomErasing
    RandomGrayscale RandomHorizontalFlip RandomInvert RandomIoUCrop RandomOrder RandomPerspective
    RandomPhotometricDistort RandomPosterize RandomResize RandomResizedCrop RandomRotation
    RandomShortestSize RandomSolarize RandomVerticalFlip RandomZoomOut Resize SanitizeBoundingBoxes
    SanitizeKeyPoints ScaleJitter SetClampingMode TenCrop ToDtype ToImage ToPILImage ToPureTensor
    ToTensor Transform TrivialAugmentWide UniformTemporalSubsample check_type get_bounding_boxes
    get_keypoints has_all has_any query_chw query_size
""".split()  # noqa: SIM905
# How many parameters these have in v2, with `self`. Ours have more.
_V2_COUNTS = {"make_params": 2, "transform": 3}
_V1_HOOKS = ("get_params", *V1_POLICY_NAMES)


def twin_class(name: str) -> Any:
    from torchvision.transforms import v2

    return getattr(v2, name)


def build_twin(name: str, arguments: Mapping[str, Any]) -> Any:
    """v2's step of that name, with those of `arguments` that it takes."""
    cls = twin_class(name)
    taken = {}
    for key, parameter in inspect.signature(cls).parameters.items():
        if key in arguments:
            value = _plain(arguments[key])
            # TorchScript tells a list from a tuple.
            is_tuple = isinstance(parameter.default, tuple) and isinstance(value, list)
            taken[key] = tuple(value) if is_tuple else value
    if isinstance(taken.get("interpolation"), str):
        taken["interpolation"] = twin_class("InterpolationMode")(taken["interpolation"])
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*ToTensor.*deprecated")
        return cls(**taken)


def _plain(value: Any) -> Any:
    if is_numeric_array(value):
        return value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return [item.item() if is_tensor(item) else _plain(item) for item in value]
    return value


def _is_in_v2s_form(name: str, method: Any) -> bool:
    return inspect.isfunction(method) and method.__code__.co_argcount == _V2_COUNTS.get(name)


def _has_v2s_hooks(members: Mapping[str, Any]) -> bool:
    has_new = any(_is_in_v2s_form(name, members.get(name)) for name in _V2_COUNTS)
    others = ["check_inputs", *V2_OLD_HOOKS, *V2_POLICY_DATA, *V2_POLICY_HOOKS]
    return has_new or not members.keys().isdisjoint(others)


def is_written_for_torchvision(members: Mapping[str, Any]) -> bool:
    """Whether a subclass overrides something that only torchvision's class would call."""
    return _has_v2s_hooks(members) or not members.keys().isdisjoint(
        ["__init__", "forward", *_V1_HOOKS]
    )


def torchvisions_base(name: str, members: Mapping[str, Any]) -> type:
    """The class that such a subclass was written for. Only v1's calls `get_params`."""
    from torchvision import transforms

    forward = members.get("forward")
    takes_any_inputs = inspect.isfunction(forward) and inspect.getfullargspec(forward).varargs
    has_v1s_hooks = not members.keys().isdisjoint(_V1_HOOKS)
    is_v1 = has_v1s_hooks or name == "ToTensor" or (forward and not takes_any_inputs)
    if is_v1 and hasattr(transforms, name) and not _has_v2s_hooks(members):
        return getattr(transforms, name)
    return twin_class(name)
