"""The base of our own steps, which makes each behave as torchvision's class of its name does.

Each is an `nn.Module` whose arguments can be set again, and has a twin in v2 for all that our
engine does not serve.
"""

import dataclasses
import sys
from abc import ABCMeta
from collections.abc import Callable
from functools import cached_property, wraps
from types import SimpleNamespace
from typing import Any, ClassVar

from .._compat.pytorch import (
    V1_POLICY_NAMES,
    V2_POLICY_DATA,
    has_hooks,
    has_module_state,
    set_children,
    v2_kernel,
)
from .._transforms.randomness import Rng
from .._transforms.transform import Transform, arguments
from .._transforms.values import is_tensor
from . import twins
from .parts.part import Part
from .plans import Form, Planned
from .step import Params, Step

_PACKAGE = __name__.rpartition(".")[0]
_ADDED = "added attributes"  # The names of those that the user has set. No argument has this name.
HOOKS = ("make_params", "transform")
_OPTIONAL_ARGUMENTS = ("antialias", "fill", "interpolation")  # GeometricStep looks for these.
# How often any step has been changed. A plan that is older than a change is made again.
EDITS = SimpleNamespace(count=0)


def is_ours(defined: Any) -> bool:
    return bool(defined.__module__.startswith(_PACKAGE))


class _BuiltinType(ABCMeta):
    """Gives a subclass that was written for torchvision the base that it expects."""

    def __new__(
        cls, name: str, bases: tuple[type, ...], members: dict[str, Any], **more: Any
    ) -> Any:
        if str(members.get("__module__")).startswith(_PACKAGE):
            return super().__new__(cls, name, bases, _with_v2s_forms(members), **more)
        mixins = [base for base in bases if not issubclass(base, Transform)]
        inherited = (vars(ancestor) for base in mixins for ancestor in base.__mro__[:-1])
        defined = {
            key: value for namespace in (*inherited, members) for key, value in namespace.items()
        }
        ours = [base for base in bases if isinstance(base, _BuiltinType)]
        if not twins.is_written_for_torchvision(defined) or not hasattr(ours[0], "_twin_name"):
            return super().__new__(cls, name, bases, members, **more)
        if not is_ours(ours[0]):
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

    hooks = {name: either(members[name]) for name in HOOKS if name in members}
    return members | hooks


class _NoModuleYet:
    """CPython can replace a base only with one of the same layout, which `object` has not."""


class _Module(_NoModuleYet):
    """Becomes an `nn.Module` once the program has loaded torch, which we never load for that."""


def _become_modules() -> None:
    if _Module.__base__ is _NoModuleYet and "torch.nn" in sys.modules:
        _Module.__bases__ = (sys.modules["torch.nn"].Module,)


def _refuse_internals(step: object, name: str) -> None:
    if name in (*V1_POLICY_NAMES, *V2_POLICY_DATA):
        raise AttributeError(
            f"{name} is private to torchvision, and changing it would do nothing here. Use "
            f"torchvision's {type(step).__name__}, which can go in our Compose"
        )


class _Editable:
    def __setattr__(self, name: str, value: object) -> None:
        step: Any = self
        fields, state = arguments(step), vars(self)
        _refuse_internals(self, name)
        EDITS.count += 1
        if name in fields:
            edited = vars(dataclasses.replace(step, **{name: value}))  # This checks the value.
            for key in state.keys() - state.get(_ADDED, ()):
                if isinstance(getattr(type(self), key, None), cached_property):
                    del state[key]
            state.update({key: edited[key] for key in edited if key == name or key not in fields})
        elif name == "training" or name.startswith("_"):  # `nn.Module` sets these.
            state[name] = value
        else:
            state[name], state[_ADDED] = value, {*state.get(_ADDED, ()), name}


class Builtin(_Editable, Step, _Module, metaclass=_BuiltinType):
    _twin_name: ClassVar[str]  # Letterbox has none.

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if is_ours(cls) and cls.__name__ in twins.NAMES:
            cls._twin_name = cls.__name__

    def validate(self) -> None:
        super().validate()
        _become_modules()

    def forward(self, *inputs: Any) -> Any:
        return super()._call(inputs, None)

    def _call(self, inputs: tuple[Any, ...], rng: Rng | None) -> Any:
        if rng is None and has_hooks(self):
            return sys.modules["torch.nn"].Module.__call__(self, *inputs)
        return super()._call(inputs, rng)

    def register_forward_hook(self, *args: Any, **options: Any) -> Any:
        EDITS.count += 1
        return super().register_forward_hook(*args, **options)  # type: ignore[misc]

    def register_forward_pre_hook(self, *args: Any, **options: Any) -> Any:
        EDITS.count += 1
        return super().register_forward_pre_hook(*args, **options)  # type: ignore[misc]

    def _plan(self, form: Form) -> Planned | None:
        """What the step does to a lone image of this form, if it needs no engine for that."""
        return None

    def __getstate__(self) -> dict[str, Any]:
        added = {name: vars(self)[name] for name in vars(self).get(_ADDED, ())}
        return super().__getstate__() | ({_ADDED: added} if added else {})

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({name: value for name, value in state.items() if name != _ADDED})
        for name, value in state.get(_ADDED, {}).items():
            setattr(self, name, value)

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
        _refuse_internals(self, name)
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
