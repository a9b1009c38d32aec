"""Constructor arguments as values: frozen, compared, printed and packed for a pickle."""

import sys
from collections import UserList
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._compat import is_instance

Array: TypeAlias = NDArray[Any]

NUMERIC_KINDS = "biuf"


class Unset:
    """Marks a default that can be told from the same value given on purpose. It is never stored."""


def is_tensor(value: object) -> bool:
    # This is `is_instance` written out, as it runs many times for each sample.
    return issubclass(type(value), getattr(sys.modules.get("torch"), "Tensor", ()))


def is_storage(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and torch.is_storage(value)


def is_pil_image(value: object) -> bool:
    return issubclass(type(value), getattr(sys.modules.get("PIL.Image"), "Image", ()))


def as_torch_dtype(given: object) -> Any:
    import torch

    dtype = vars(torch).get(given.removeprefix("torch.")) if isinstance(given, str) else given
    if not isinstance(dtype, torch.dtype):
        raise ValueError(f"expected a dtype of torch, or its name, got {given!r}")
    return dtype


def is_numeric_array(value: object) -> bool:
    return isinstance(value, np.ndarray | np.generic) and value.dtype.kind in NUMERIC_KINDS


def is_list(value: object) -> bool:
    """Whether `value` is a list, or what a configuration library gives in place of one."""
    return isinstance(value, list | UserList) or is_instance(value, "omegaconf", "ListConfig")


def freeze(value: Any) -> Any:
    """A copy that later changes to `value` cannot reach. Other objects are kept as they are."""
    if type(value) in (tuple, range) or is_list(value):
        return tuple(map(freeze, value))
    if is_instance(value, "omegaconf", "DictConfig"):  # Not a dict: `value.name` must work.
        omega = sys.modules["omegaconf"].OmegaConf
        flags = {"allow_objects": True, "readonly": True}
        return omega.create(omega.to_container(value, resolve=True), flags=flags)
    if type(value) is dict:
        return {key: freeze(item) for key, item in value.items()}
    if isinstance(value, np.str_):
        return str(value)
    if isinstance(value, np.ndarray):
        value = value.copy()
        value.flags.writeable = False
    return value.detach().clone() if is_tensor(value) else value


def map_leaves(function: Callable[[Any], Any], value: Any) -> Any:
    """A frozen `value`, with `function` applied to all that its tuples and dicts hold."""
    if type(value) is tuple:
        return tuple(map_leaves(function, item) for item in value)
    if type(value) is dict:
        return {key: map_leaves(function, item) for key, item in value.items()}
    return function(value)


def same(left: Any, right: Any) -> bool:
    """`==` for frozen values, by which an array equals a tuple of the same numbers."""
    if isinstance(left, tuple | list) and isinstance(right, tuple | list):
        return len(left) == len(right) and all(map(same, left, right))
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(same(left[key], right[key]) for key in left)
    if any(isinstance(value, np.ndarray) or is_tensor(value) for value in (left, right)):
        return np.array_equal(left, right)
    return left is right or bool(left == right)


def show(value: Any) -> str:
    """Python source that gives an equal value. A large array is only described."""
    if is_numeric_array(value) or is_tensor(value):
        if np.prod(value.shape) > 64:
            return f"<{describe(value)}>"
        value = freeze(value.tolist())
    if type(value) in (tuple, list):
        return f"[{', '.join(map(show, value))}]"
    return repr(value)


def describe(value: Any) -> str:
    """What an error message calls `value`."""
    if isinstance(value, np.ndarray) or is_tensor(value):
        kind = "tensor" if is_tensor(value) else "array"
        return f"{value.dtype} {kind} of shape {tuple(value.shape)}"
    if is_pil_image(value):
        return "a PIL image"
    return "None" if value is None else type(value).__name__


def pack(value: Any) -> Any:
    """Spell out NumPy values: their own pickles name private modules that torch.load refuses."""
    if type(value) is tuple:
        return tuple(map(pack, value))
    if is_numeric_array(value) and value.size:
        shape = value.shape if isinstance(value, np.ndarray) else None
        return {"__numpy__": value.dtype.str, "shape": shape, "data": value.tobytes()}
    return value


def unpack(value: Any) -> Any:
    if type(value) is tuple:
        return tuple(map(unpack, value))
    if isinstance(value, dict) and "__numpy__" in value:
        flat = np.frombuffer(value["data"], value["__numpy__"])
        return flat[0] if value["shape"] is None else flat.reshape(value["shape"])
    return value
