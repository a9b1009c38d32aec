"""Steps that draw from a set of operations, each of which is another step of ours."""

import math
from collections.abc import Iterator
from enum import Enum
from functools import cached_property, lru_cache, partial
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from .._transforms.checks import check_choice, check_integer, check_number
from .._transforms.imaging.color.adjust import white
from .._transforms.imaging.pixels import Size
from .._transforms.values import Array
from . import twins
from .affine import RandomAffine, RandomRotation
from .arguments import Fill, Interpolation, as_interpolation, check_fill
from .builtin import Builtin
from .builtin_move import BuiltinMove
from .colors import ColorJitter
from .draws import Source, below
from .filters import RandomAdjustSharpness
from .levels import (
    RandomAutocontrast,
    RandomEqualize,
    RandomInvert,
    RandomPosterize,
    RandomSolarize,
)
from .parts.picture import Picture
from .pixel_step import PixelStep
from .plans import Form, Planned
from .sample import Sample
from .step import Params

PolicyName: TypeAlias = Literal["imagenet", "cifar10", "svhn"]

_MOVES = ("ShearX", "ShearY", "TranslateX", "TranslateY", "Rotate")
_JITTERS = {"Brightness": "brightness", "Color": "saturation", "Contrast": "contrast"}
_SIGNED = (*_MOVES, *_JITTERS, "Sharpness")
_WITH_STRENGTH = (*_SIGNED, "Posterize", "Solarize")
_FIXED = {"AutoContrast": RandomAutocontrast, "Equalize": RandomEqualize, "Invert": RandomInvert}
# In v2's order, so that a seed chooses the same.
_CHOICES = ("Identity", *_WITH_STRENGTH, "AutoContrast", "Equalize")
_POLICY_BINS = 10


class _Policy(Builtin):
    """Its moves are not joined with any other, since their jagged edges are part of the method."""

    # At the greatest strength: the shear, the degrees, the change of a factor, and the bits lost.
    _greatest = 0.3, 30.0, 0.9, 4

    def validate(self) -> None:
        super().validate()
        check_fill(vars(self)["fill"])
        vars(self)["interpolation"] = as_interpolation(vars(self)["interpolation"])

    def _choose(self, source: Source) -> Iterator[tuple[str, int, int]]:
        """The name of each operation to run, its strength, and how many strengths there are."""
        raise NotImplementedError

    def _greatest_shift(self, side: int) -> float:
        return 150 / 331 * side

    def _draw(self, size: Size, source: Source) -> list[tuple[str, float]]:
        drawn = []
        for name, strength, bins in self._choose(source):
            amount = self._amount(name, strength, bins, size) if name in _WITH_STRENGTH else 0
            drawn.append((name, -amount if name in _SIGNED and source.random() <= 0.5 else amount))
        return drawn

    def _amount(self, name: str, strength: int, bins: int, size: Size) -> float:
        shear, degrees, change, bits = self._greatest
        match name:
            case "Posterize":
                return round(8 - strength / ((bins - 1) / bits))
            case "Solarize":
                return _evenly(1, 0, bins)[strength]
            case "ShearX" | "ShearY":
                greatest = shear
            case "TranslateX":
                greatest = self._greatest_shift(size[1])
            case "TranslateY":
                greatest = self._greatest_shift(size[0])
            case "Rotate":
                greatest = degrees
            case _:
                greatest = change
        return _evenly(0, greatest, bins)[strength]

    @cached_property
    def _movers(self) -> tuple[RandomAffine, RandomRotation]:
        shared = {name: vars(self)[name] for name in ("interpolation", "fill")}
        return RandomAffine(0, center=(0, 0), **shared), RandomRotation(0, **shared)

    def _as_move(self, name: str, amount: float) -> tuple[BuiltinMove, Params]:
        affine, rotation = self._movers
        if name == "Rotate":
            return rotation, {"angle": amount}
        if name.startswith("Shear"):
            key, value = "shear", math.degrees(math.atan(amount))
        else:
            key, value = "translate", int(amount)
        still = {"angle": 0.0, "translate": (0, 0), "scale": 1.0, "shear": (0.0, 0.0)}
        return affine, still | {key: (value, 0) if name.endswith("X") else (0, value)}

    def _edit(self, sample: Sample, source: Source) -> None:
        scene = sample.scene
        scene.read_pictures()
        scene.check_before_moving()
        drawn = self._draw(scene.size, source)
        self._record(sample, {"operations": tuple(drawn)})
        for name, amount in drawn:
            scene.end_run()
            if name in _MOVES:
                step, params = self._as_move(name, amount)
                step._move(sample, params)
            elif name != "Identity":
                for picture in scene.pictures:
                    change, params = _as_change(name, amount, _white(picture), picture.is_tensor)
                    # ColorJitter's own way would make RGB of a palette, but only when it is drawn.
                    PixelStep._apply_to(change, picture, params)
        scene.end_run()

    def _plan(self, form: Form) -> Planned | None:
        if not self._movers[0]._plan(form._replace(has_resampled=False)):
            return None
        return partial(self._draw_and_run, form.is_tensor), form

    def _draw_and_run(self, is_tensor: bool, pixels: Array, source: Source) -> Array:
        for name, amount in self._draw(pixels.shape[:2], source):
            if name in _MOVES:
                step, params = self._as_move(name, amount)
                pixels = step._moved(params, pixels)
            elif name != "Identity":
                change, params = _as_change(name, amount, 255, is_tensor)
                pixels = change._changed(params, pixels)
        return pixels


@lru_cache(maxsize=256)
def _evenly(first: float, last: float, count: int) -> list[float]:
    """By torch, since its rounding decides a whole pixel of a shift."""
    import torch

    return torch.linspace(first, last, count, device="cpu").tolist()


@lru_cache(maxsize=512)
def _as_change(name: str, amount: float, white: int, is_tensor: bool) -> tuple[PixelStep, Params]:
    if name in _JITTERS:
        return ColorJitter(), {_JITTERS[name]: 1 + amount}
    if name == "Sharpness":
        return RandomAdjustSharpness(1 + amount), {}
    if name == "Posterize":
        return RandomPosterize(int(amount)), {}
    if name == "Solarize":  # torch compares in float32, which can decide a whole level.
        threshold = white * amount
        return RandomSolarize(
            min(float(np.float32(threshold)), white) if is_tensor else threshold
        ), {}
    return _FIXED[name](), {}


def _white(picture: Picture) -> int:
    if picture.mode:
        return 255
    if picture.is_served:
        return white(picture.fused.dtype)
    import torch

    return 1 if picture.has_floats else torch.iinfo(picture.given.dtype).max


class RandAugment(_Policy):
    """Run a few random operations at one strength. Targets follow the shears, shifts and turns.

    Args:
        num_ops: How many. Each is one of the 14 that torchvision has.
        magnitude: The strength, from 0 to `num_magnitude_bins` - 1.
        num_magnitude_bins: How many strengths there are.
        interpolation: An `InterpolationMode`, or its name, such as "nearest" or "bicubic".
        fill: The colour outside the image: a number or one per channel, in the image's own units.
    """

    num_ops: int = 2
    magnitude: int = 9
    num_magnitude_bins: int = 31
    interpolation: Interpolation = "nearest"
    fill: Fill = None

    def validate(self) -> None:
        super().validate()
        check_integer("num_ops", self.num_ops, 0)
        check_integer("num_magnitude_bins", self.num_magnitude_bins, 2)
        check_integer("magnitude", self.magnitude)
        check_number("magnitude", self.magnitude, 0, self.num_magnitude_bins - 1)

    def _choose(self, source: Source) -> Iterator[tuple[str, int, int]]:
        for _ in range(self.num_ops):
            yield _CHOICES[below(source, len(_CHOICES))], self.magnitude, self.num_magnitude_bins


class TrivialAugmentWide(_Policy):
    """Run one random operation at a random strength. Targets follow a shear, a shift or a turn.

    Args:
        num_magnitude_bins: How many strengths there are.
        interpolation: An `InterpolationMode`, or its name, such as "nearest" or "bicubic".
        fill: The colour outside the image: a number or one per channel, in the image's own units.
    """

    num_magnitude_bins: int = 31
    interpolation: Interpolation = "nearest"
    fill: Fill = None

    _greatest = 0.99, 135.0, 0.99, 6

    def validate(self) -> None:
        super().validate()
        check_integer("num_magnitude_bins", self.num_magnitude_bins, 2)

    def _greatest_shift(self, side: int) -> float:
        return 32

    def _choose(self, source: Source) -> Iterator[tuple[str, int, int]]:
        name, bins = _CHOICES[below(source, len(_CHOICES))], self.num_magnitude_bins
        yield name, below(source, bins) if name in _WITH_STRENGTH else 0, bins


class AutoAugment(_Policy):
    """Run one of 25 learned pairs of operations. Targets follow the shears, shifts and turns.

    Args:
        policy: The dataset that they were learned on: an `AutoAugmentPolicy`, or "imagenet",
            "cifar10" or "svhn".
        interpolation: An `InterpolationMode`, or its name, such as "nearest" or "bicubic".
        fill: The colour outside the image: a number or one per channel, in the image's own units.
    """

    policy: PolicyName | Enum = "imagenet"
    interpolation: Interpolation = "nearest"
    fill: Fill = None

    def validate(self) -> None:
        super().validate()
        vars(self)["policy"] = getattr(self.policy, "value", self.policy)
        check_choice("policy", self.policy, get_args(PolicyName))

    @cached_property
    def policies(self) -> Any:
        """The pairs, each of (name, probability, strength), as in torchvision's v1."""
        from torchvision import transforms

        # A tuple, since a list that was changed in place would not reach a worker.
        return tuple(transforms.AutoAugment(transforms.AutoAugmentPolicy(self.policy)).policies)

    def _twins_arguments(self) -> dict[str, Any]:
        policy = twins.twin_class("AutoAugmentPolicy")(self.policy)
        return super()._twins_arguments() | {"policy": policy}

    def _choose(self, source: Source) -> Iterator[tuple[str, int, int]]:
        for name, probability, strength in self.policies[below(source, len(self.policies))]:
            if source.random() <= probability:
                yield name, strength, _POLICY_BINS
