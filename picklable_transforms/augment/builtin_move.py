"""The base of our geometric steps, which chooses for each part between the engine and v2."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from .._transforms.imaging.fused_image import moved
from .._transforms.imaging.geometry.move import INTERPOLATIONS, Move
from .._transforms.imaging.pixels import BYTE, Size
from .._transforms.values import Array, is_pil_image
from .builtin import HOOKS, Builtin, is_ours
from .draws import Source, as_generator
from .parts.kinds import is_tv_tensor
from .parts.masks import Mask
from .parts.part import KernelPart, Part
from .parts.picture import Picture, color_if_valid
from .plans import Form, Planned
from .step import GeometricStep, Params, check_same_size

_ONLY_IN_KERNELS = ("lanczos", "box", "hamming")


class BuiltinMove(Builtin, GeometricStep):
    """A geometric step, which gives its draws to v2's kernels for any part that we do not serve."""

    _fits_any_size = False  # If set, the parts may differ in size, since no draw depends on it.

    def make_params(self, height: int, width: int, rng: Any) -> Params:
        return {}

    def _plan(self, form: Form) -> Planned | None:
        fill = self._plain_fill
        if form.functions or not (fill and color_if_valid(fill, form.channels, BYTE)):
            return None
        resamples = "interpolation" in vars(self)
        if resamples and form.has_resampled:  # The engine would join the two.
            return None
        return self._draw_and_move, form._replace(has_resampled=resamples or form.has_resampled)

    @cached_property
    def _plain_fill(self) -> tuple[float, ...]:
        """The fill, or () if an argument may call for v2's kernels."""
        fill, interpolation = vars(self).get("fill"), vars(self).get("interpolation")
        if isinstance(fill, Mapping) or interpolation in _ONLY_IN_KERNELS or self._picks_as_torch:
            return ()
        return (0,) if fill is None else tuple(np.ravel(fill).tolist())

    @property
    def _picks_as_torch(self) -> bool:
        """torch's "nearest" resize takes not the nearest pixel of a tensor, but the one before."""
        return vars(self).get("interpolation") == "nearest" and "antialias" in vars(self)

    def _draw_and_move(self, pixels: Array, source: Source) -> Array:
        height, width, _ = pixels.shape
        return self._moved(self.make_params(height, width, source), pixels)

    def _moved(self, params: Params, pixels: Array) -> Array:
        """What `_move` does, for bytes. A step may know a way that needs no matrix."""
        move = self._make_move(pixels.shape[:2], params)
        move.fill = self._color(pixels)
        return moved(pixels, move)

    def _color(self, pixels: Array) -> Any:
        return color_if_valid(self._plain_fill, pixels.shape[2], BYTE)

    def _rng_from(self, source: Source) -> Any:
        return as_generator(source) if "make_params" in self._overridden else source

    def _interpolation(self) -> str:
        name = vars(self).get("interpolation", "bilinear").removesuffix("-exact")
        return name if name in INTERPOLATIONS else "bilinear"  # The kernels get the real one.

    @cached_property
    def _overridden(self) -> list[str]:
        """The methods that a user's subclass has replaced."""
        return [name for name in HOOKS if not is_ours(getattr(type(self), name))]

    def _make_move(self, size: Size, params: Params) -> Move:
        if self._overridden:
            return super()._make_move(size, params)
        matrix, after = self.transform(*size, params)  # Ours need no checking.
        if min(after) < 1:
            raise ValueError(f"expected the size of the result to be at least 1, got {after}")
        return Move(np.asarray(matrix), size, after, (0,), *self._filter)

    def _move_part(self, part: Part, move: Move, params: Params) -> None:
        if "transform" in self._overridden:  # The twin would move otherwise.
            return super()._move_part(part, move, params)
        has_same_size = part.size == move.before
        if not (has_same_size or self._fits_any_size):
            check_same_size(part, move)
        if has_same_size and self._serves(part, move):
            self._move_served(part, move)
        elif (converted := self._kernels_params(move.before, params)) is not None:
            self._through_kernel(part, converted)

    def _move_served(self, part: Part, move: Move) -> None:
        part.move(move, self._fill_for(part))

    def _serves(self, part: Part, move: Move) -> bool:
        if isinstance(part, KernelPart):
            return part.keeps_our_rules and vars(self).get("padding_mode", "constant") == "constant"
        if not isinstance(part, Picture):
            return True
        if not part.is_served:
            return False
        if vars(self).get("interpolation") in _ONLY_IN_KERNELS:
            return False
        if part.mode in ("LA", "RGBA") and move.interpolation != "nearest":
            return False  # PIL weighs each colour by its alpha.
        if self._picks_as_torch and part.is_tensor and not move.is_exact:
            return False
        is_known_to_v2 = part.is_tensor or part.mode
        return not is_known_to_v2 or part.takes(self._fill_for(part))

    def _kernels_params(self, size: Size, params: Params) -> Params | None:
        """The draws as the twin takes them, or None if the step does nothing this time."""
        return params

    def _fill_for(self, part: Part) -> Any:
        """As in v2, a mask that is a tv_tensor or a PIL image gets the fill too."""
        fill: Any = vars(self).get("fill")
        if fill is None or (type(fill) is int and not fill):
            return 0
        is_for_masks = is_tv_tensor(part.given) or is_pil_image(part.given)
        if isinstance(fill, dict):
            from torchvision.tv_tensors import Mask as TvMask

            if part.kind == "semantic_mask" and TvMask in fill:
                fill, is_for_masks = fill[TvMask], True
            else:
                fill = fill.get(part.type_now(), fill.get("others"))
        if not isinstance(part, Mask):
            return fill
        is_one_number = np.size(fill) == 1 and fill is not None
        return np.ravel(fill)[0] if is_for_masks and is_one_number and not part.has_own_fill else 0
