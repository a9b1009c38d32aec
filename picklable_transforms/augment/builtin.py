"""The base of our own steps, which makes each behave as torchvision's class of its name does.

Each is an `nn.Module` whose arguments can be set again, and has a twin in v2 for all that our
engine does not serve.
"""

import dataclasses
import sys
from abc import ABCMeta
from collections.abc import Callable
from functools import cached_property, wraps
from typing import Any, ClassVar

import numpy as np

from .._compat.pytorch import has_module_state, set_children, v2_kernel
from .._transforms.imaging.geometry.move import INTERPOLATIONS, Move
from .._transforms.imaging.pixels import Size
from .._transforms.transform import Transform, arguments
from .._transforms.values import is_pil_image, is_tensor
from . import twins
from .draws import Source, as_generator
from .parts.kinds import is_tv_tensor
from .parts.masks import Mask
from .parts.part import KernelPart, Part
from .parts.picture import Picture
from .step import GeometricStep, Params, Step, check_same_size

_PACKAGE = __name__.rpartition(".")[0]
_HOOKS = ("make_params", "transform")
_OPTIONAL_ARGUMENTS = ("antialias", "fill", "interpolation")  # GeometricStep looks for these.


def _is_ours(defined: Any) -> bool:
    return bool(defined.__module__.startswith(_PACKAGE))


class _BuiltinType(ABCMeta):
    """Gives a subclass that was written for torchvision the base that it expects."""

    def __new__(
        cls, name: str, bases: tuple[type, ...], members: dict[str, Any], **more: Any
    ) -> Any:
        if str(members.get("__module__")).startswith(_PACKAGE):
            return super().__new__(cls, name, bases, _with_v2s_forms(members), **more)
        mixins = [base for base in bases if not issubclass(base, Transform)]
        inherited = (vars(each) for base in mixins for each in base.__mro__[:-1])
        defined = {key: value for each in (*inherited, members) for key, value in each.items()}
        ours = [base for base in bases if isinstance(base, _BuiltinType)]
        if not twins.is_written_for_torchvision(defined) or not hasattr(ours[0], "_twin_name"):
            return super().__new__(cls, name, bases, members, **more)
        if not _is_ours(ours[0]):
            raise TypeError(
                f"{name} is written for torchvision, so derive it from its class directly"
            )
        theirs = twins.torchvisions_base(ours[0].__name__, defined)
        bases = tuple(theirs if base is ours[0] else base for base in bases)
        return ours[0].register(type(name, bases, members, **more))

    def __getattr__(cls, name: str) -> Any:
        """`get_params` is torchvision's, and loads it."""
        if name != "get_params":
            raise AttributeError(f"type object {cls.__name__!r} has no attribute {name!r}")
        return twins.twin_class(cls._twin_name).get_params


def _with_v2s_forms(members: dict[str, Any]) -> dict[str, Any]:
    """Lets `make_params(inputs)` and `transform(input, params)` be called as in v2."""

    def either(ours: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(ours)
        def method(self: Any, *args: Any, **options: Any) -> Any:
            if len(args) + len(options) == 3:
                return ours(self, *args, **options)
            return getattr(self._twin, ours.__name__)(*args, **options)

        return method

    hooks = {name: either(members[name]) for name in _HOOKS if name in members}
    return members | hooks


class _NoModuleYet:
    """CPython can replace a base only with one of the same layout, which `object` has not."""


class _Module(_NoModuleYet):
    """Becomes an `nn.Module` once the program has loaded torch, which we never load for that."""


def _become_modules() -> None:
    if _Module.__base__ is _NoModuleYet and "torch.nn" in sys.modules:
        _Module.__bases__ = (sys.modules["torch.nn"].Module,)


class _Editable:
    def __setattr__(self, name: str, value: object) -> None:
        step: Any = self
        fields, state = arguments(step), vars(self)
        if name in fields:
            edited = vars(dataclasses.replace(step, **{name: value}))  # This checks the value.
            for key in [*state]:
                if isinstance(getattr(type(self), key, None), cached_property):
                    del state[key]
            state.update({key: edited[key] for key in edited if key == name or key not in fields})
        elif name == "training" or name.startswith("_"):  # `nn.Module` sets these.
            state[name] = value
        else:
            raise AttributeError(f"cannot set {name!r}: the arguments are {list(fields)}")


class Builtin(_Editable, Step, _Module, metaclass=_BuiltinType):
    _twin_name: ClassVar[str]  # Letterbox has none.

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if _is_ours(cls) and cls.__name__ in twins.NAMES:
            cls._twin_name = cls.__name__

    def validate(self) -> None:
        super().validate()
        _become_modules()

    def forward(self, *inputs: Any) -> Any:
        return Step.__call__(self, *inputs)

    @cached_property
    def _twin(self) -> Any:
        return twins.build_twin(self._twin_name, self._twins_arguments())

    def _twins_arguments(self) -> dict[str, Any]:
        return arguments(self)

    def _through_kernel(self, part: Part, params: Params) -> None:
        value = part.to_v2()
        if part.kind == "image" and is_tensor(value) and value.ndim == 2:  # Few kernels take that.
            part.from_v2(v2_kernel(self._twin)(value[None], params)[0])
        elif (result := v2_kernel(self._twin)(value, params)) is not value:
            part.from_v2(result)

    def __prepare_scriptable__(self) -> Any:
        """TorchScript compiles what this returns."""
        return self._twin.__prepare_scriptable__()

    def __getattr__(self, name: str) -> Any:
        """What `nn.Module` stores is made on first use. Anything else is looked up on the twin."""
        if name == "get_params":
            return type(self).get_params
        if not name.startswith(("__", "_twin")) and name not in _OPTIONAL_ARGUMENTS:
            if _Module.__base__ is not _NoModuleYet and not has_module_state(self):
                self._start_as_module()
                return getattr(self, name)
            if "torchvision.transforms.v2" in sys.modules and hasattr(self, "_twin_name"):
                try:
                    return getattr(self._twin, name)
                except (AttributeError, TypeError, ValueError):  # v2 may refuse our arguments.
                    pass
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def _start_as_module(self) -> None:
        module, training = sys.modules["torch.nn"].Module, vars(self).get("training", True)
        module.__init__(self)
        vars(self)["training"] = training
        fields = arguments(self).items()
        set_children(self, {name: value for name, value in fields if isinstance(value, module)})


class BuiltinMove(Builtin, GeometricStep):
    """A geometric step, which gives its draws to v2's kernels for any part that we do not serve."""

    _fits_any_size = False  # If set, the parts may differ in size, since no draw depends on it.

    def make_params(self, height: int, width: int, rng: Any) -> Params:
        return {}

    def _rng_from(self, source: Source) -> Any:
        return as_generator(source) if "make_params" in self._overridden else source

    def _interpolation(self) -> str:
        name = vars(self).get("interpolation", "bilinear").removesuffix("-exact")
        return name if name in INTERPOLATIONS else "bilinear"  # The kernels get the real one.

    @cached_property
    def _overridden(self) -> list[str]:
        """The methods that a user's subclass has replaced."""
        return [name for name in _HOOKS if not _is_ours(getattr(type(self), name))]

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
        if not isinstance(part, Picture):
            return not isinstance(part, KernelPart)
        if not part.is_served:
            return False
        interpolation = vars(self).get("interpolation")
        if interpolation in ("lanczos", "box", "hamming"):
            return False
        if part.mode in ("LA", "RGBA") and move.interpolation != "nearest":
            return False  # PIL weighs each colour by its alpha.
        is_tensor_now = part.as_tensor or is_tensor(part.given)
        is_resized = hasattr(type(self), "antialias") and not move.is_exact
        if is_tensor_now and is_resized and interpolation == "nearest":
            return False  # For a tensor, this is not the nearest pixel, but the one before.
        is_known_to_v2 = is_tensor_now or is_pil_image(part.given)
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
                fill = fill.get(type(part.given), fill.get("others"))
        if not isinstance(part, Mask):
            return fill
        is_one_number = np.size(fill) == 1 and fill is not None
        return np.ravel(fill)[0] if is_for_masks and is_one_number and not part.has_own_fill else 0
