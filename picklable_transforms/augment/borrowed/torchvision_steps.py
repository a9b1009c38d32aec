"""Running a step of torchvision on values that it would misread.

Called directly, such a step ignores a NumPy image, and changes the colours of a PIL mask. It leaves
boxes that are not tv_tensors where they are, or mistakes them for the image.
"""

import re
import sys
from contextlib import nullcontext
from typing import Any

import numpy as np

from ..._compat import is_instance
from ..._compat.pytorch import V2_PIXEL_MODULES
from ..._transforms.values import is_tensor
from ..draws import Source, torch_following
from ..objects import SanitizeBoundingBoxes
from ..parts.instances import may_turn
from ..parts.kinds import is_image, is_tv_tensor
from ..parts.part import Part
from ..parts.scene import Scene
from ..sample import Sample
from ..twins import build_twin

_V1, _V2 = "torchvision.transforms.", "torchvision.transforms.v2."
_AUGMENT = __name__.rsplit(".", 2)[0]
_CONTAINERS = ("Compose", "RandomApply", "RandomChoice", "RandomOrder")
_CONVERTERS = ("PILToTensor", "ToImage", "ToPILImage", "ToTensor")
# These look at labels, or at every tensor, and so get the inputs whole.
_OF_WHOLE_INPUTS = re.compile("CutMix|MixUp|Sanitize|ToPureTensor|Lambda")
_OF_BOXES = re.compile("ClampBounding|ClampKey|ConvertBounding|SetClamping")
# These use up no draw, so a mask's pipeline without them still pairs with the image's.
_FIXED = re.compile(
    "To|PILTo|Convert|Clamp|Set|Center|Resize|Pad|Normalize|Gray|RGB|Identity|Lambda"
)


def _is_torchvisions(defined: Any) -> bool:
    return bool(str(getattr(defined, "__module__", "")).startswith(_V1))


def is_step(step: object) -> bool:
    """Also true for a subclass of v2's Transform that leaves the calling to torchvision."""
    cls = type(step)
    if _is_torchvisions(cls):
        return True
    if not is_instance(step, _V2[:-1], "Transform"):
        return False
    if cls.__module__ == _AUGMENT:  # Our Lambda, say, which only adds pickling.
        return True
    return _is_torchvisions(cls.forward) and cls.__call__.__module__.startswith("torch.")  # type: ignore[attr-defined]


def container_name(step: object) -> str | None:
    cls = type(step)
    if cls.__name__ == "Sequential" and cls.__module__.startswith("torch.nn."):
        return "Compose"
    return cls.__name__ if cls.__name__ in _CONTAINERS and _is_torchvisions(cls) else None


def run(step: Any, sample: Sample, source: Source) -> None:
    is_unchanged = _is_torchvisions(type(step)) or type(step).__module__ == _AUGMENT
    name = type(step).__name__ if is_unchanged else ""
    with nullcontext() if _FIXED.match(name) else torch_following(source):
        if name == "SanitizeBoundingBoxes" and _has_plain_parts(sample.scene):
            ours = SanitizeBoundingBoxes(step.min_size, step.min_area, step.labels_getter)
            ours._edit(sample, source)
        elif not sample.has_parts:
            sample.pass_to(step)
        elif name in _CONVERTERS:
            _convert(step, sample.scene)
        elif is_instance(step, _V2[:-1], "Transform"):
            _run_v2(step, name, sample)
        elif len(sample.values) == 1 and (name == "Lambda" or not _has_plain_parts(sample.scene)):
            sample.pass_to(step)
        elif name == "Lambda":
            for picture in sample.scene.pictures:
                picture.start_from(step(picture.write()))
        else:  # A step of v1 takes one image, and v2's has the same arguments.
            _run_v2(build_twin(name, vars(step)), name, sample)


def _convert(step: Any, scene: Scene) -> None:
    for picture in scene.pictures:
        picture.start_from(step(picture.write()))
    if type(step).__name__ != "ToPILImage":
        scene.make_tensors_of_pil_masks()


def _run_v2(step: Any, name: str, sample: Sample) -> None:
    if _OF_WHOLE_INPUTS.match(name) or isinstance(getattr(step, "dtype", None), dict):
        sample.pass_to(step, may_write=name == "Lambda")
        return
    scene = sample.scene
    if name and _is_of_pixels(type(step)):
        _lend([*scene.pictures], step)
        return
    bases = [cls for cls in type(step).__mro__ if _is_torchvisions(cls)]
    is_own_work = bases[0].__name__ == "Transform"  # Then we cannot know what it does.
    if not (is_own_work or _is_of_pixels(bases[0]) or _OF_BOXES.match(bases[0].__name__)):
        scene.check_before_moving()
        sample.history.has_unknown_move = True
    needs_tightening = may_turn(name) and scene.annotations and scene.instances.masks
    if not (_has_plain_parts(scene) or needs_tightening):
        sample.pass_to(step, may_write=not name)
        return
    with scene.instances.moved_elsewhere([name]):
        # Empty ones need no step, and RandAugment would refuse them.
        _lend([part for part in scene.parts.values() if not _has_no_points(part)], step)
    for part in filter(_has_no_points, scene.annotations):
        part.size = scene.size
    if not all(is_image(picture.given) for picture in scene.pictures):  # FiveCrop gives a tuple.
        sample.pass_to(lambda *values: values if len(values) > 1 else values[0], may_write=False)


def _is_of_pixels(cls: type) -> bool:
    return cls.__module__.removeprefix(_V2) in V2_PIXEL_MODULES


def _has_no_points(part: Part) -> bool:
    return part.kind in ("boxes", "keypoints") and not part.count() and not is_tv_tensor(part.given)


def _has_plain_parts(scene: Scene) -> bool:
    """Whether v2 would misread any part. Of several images, it moves no plain tensor."""
    images = [picture.given for picture in scene.pictures if not picture.as_tensor]
    has_array = any(isinstance(image, np.ndarray) for image in images)
    is_plain = (not is_tv_tensor(part.given) for part in scene.annotations)
    return has_array or len(scene.pictures) > 1 or any(is_plain)


def _lend(parts: list[Part], step: Any) -> None:
    from torchvision import tv_tensors

    values = [part.to_v2() for part in parts]
    if len(parts) == 1:
        parts[0].from_v2(step(values[0]))
        return
    is_plain = [is_tensor(value) and not is_tv_tensor(value) for value in values]
    lent = [
        tv_tensors.Image(value) if plain else value
        for value, plain in zip(values, is_plain, strict=True)
    ]
    for part, given, result, plain in zip(parts, lent, step(lent), is_plain, strict=True):
        if result is not given:
            part.from_v2(result.as_subclass(sys.modules["torch"].Tensor) if plain else result)
