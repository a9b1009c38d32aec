"""Calling a step that the user wrote: whether it gets `rng`, and which inputs it may change."""

import copy
import inspect
import sys
from collections import UserDict
from collections.abc import Callable
from inspect import Parameter
from typing import Any, TypeGuard, TypeVar

import numpy as np

from .randomness import GlobalSource, Rng
from .transform import Transform
from .values import describe, is_pil_image, is_tensor

_Base = TypeVar("_Base", bound=Transform)


class Caller:
    """Calls `step`, and gives it the random source if it has a parameter named `rng`.

    A step with a default for it keeps that, unless the user gave a generator at the call. Even
    then it keeps a default which shows that `rng` means something else, such as a seed or a range.
    """

    def __init__(self, step: Callable[..., Any]) -> None:
        self._step = step
        self._needs_source = self._takes_generator = False
        if parameter := _rng_parameter(step):
            default = parameter.default
            self._needs_source = default is parameter.empty
            is_open = self._needs_source or default is None or default is np.random
            self._takes_generator = (
                is_open or isinstance(default, Rng) or isinstance(step, Transform)
            )

    def __call__(self, *inputs: object, rng: Rng) -> Any:
        if self.takes_rng(is_given=type(rng) is not GlobalSource):
            return self._step(*inputs, rng=rng)
        return self._step(*inputs)

    def takes_rng(self, is_given: bool) -> bool:
        return self._takes_generator if is_given else self._needs_source

    def has_room_for(self, count: int) -> bool:
        """False if the step's signature refuses so many inputs."""
        try:
            if signature := _signature_of(self._step):
                signature.bind_partial(*range(count))
        except TypeError:
            return False
        return True


def private_copy(value: Any) -> Any:
    """A copy that a step may change in place. An object of an unknown kind is not copied."""
    if isinstance(value, np.ndarray):
        # No step can change a read-only memory map, which may be too large to copy.
        is_safe = isinstance(value, np.memmap) and not value.flags.writeable
        return value if is_safe else value.copy(order="K")
    if is_tensor(value):
        return value.clone()
    if is_pil_image(value):  # A copy of an opened file would lose its frames and tags.
        return value.copy() if type(value) is sys.modules["PIL.Image"].Image else value
    if isinstance(value, dict | UserDict | list):
        container = copy.copy(value)
        for key, item in enumerate(value) if isinstance(value, list) else value.items():
            if type(item) not in (int, float, str):  # A shortcut for the long lists of polygons.
                container[key] = private_copy(item)
        return container
    if isinstance(value, tuple) and hasattr(value, "_make"):  # A namedtuple.
        return value._make(map(private_copy, value))
    return tuple(map(private_copy, value)) if type(value) is tuple else value


def keeps_call_of(step: object, base: type[_Base]) -> TypeGuard[_Base]:
    """False for a subclass with its own `__call__`, which a container calls like anyone's step."""
    return type(step).__call__ is base.__call__


def check_step(name: str, step: object) -> None:
    if isinstance(step, type) and issubclass(step, Transform):
        raise TypeError(f"expected {name} to be an instance: write {step.__name__}(...)")
    if not callable(step):
        raise TypeError(f"expected {name} to be callable, got {describe(step)}")


def _signature_of(
    step: Callable[..., Any], follow_wrapped: bool = True
) -> inspect.Signature | None:
    """None for a builtin that has no signature."""
    torch = sys.modules.get("torch")
    function = step.forward if torch and isinstance(step, torch.nn.Module) else step
    options: dict[str, Any] = {"follow_wrapped": follow_wrapped}
    if sys.version_info >= (3, 14):  # By default it evaluates annotations, which may fail.
        from annotationlib import Format

        options["annotation_format"] = Format.FORWARDREF
    try:
        return inspect.signature(function, **options)
    except (TypeError, ValueError):
        return None


def _rng_parameter(step: Callable[..., Any]) -> Parameter | None:
    """The parameter named `rng`. Under a decorator, it counts only if keywords are passed on."""
    for follow_wrapped in (False, True):
        signature = _signature_of(step, follow_wrapped)
        if signature is None:
            continue
        kinds = {name: parameter.kind for name, parameter in signature.parameters.items()}
        if kinds.get("rng") in (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY):
            return signature.parameters["rng"]
        if Parameter.VAR_KEYWORD not in kinds.values():
            break
    return None
