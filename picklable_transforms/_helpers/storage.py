"""Storing transforms without storing code: JSON configs, and checkpoints that load safely."""

import importlib
import inspect
import reprlib
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from .._compat import is_instance
from .._transforms.checks import blame
from .._transforms.transform import Transform, given_arguments
from .._transforms.values import (
    NUMERIC_KINDS,
    Array,
    as_torch_dtype,
    describe,
    is_list,
    is_numeric_array,
    is_tensor,
)

CONFIG_VERSION = 1

_PACKAGE = __name__.partition(".")[0]
_CATALOGUES = ("detection", "augment", "points", "vision", "_helpers")

_Classes: TypeAlias = dict[str, type[Transform]]


def to_config(transform: Transform) -> dict[str, Any]:
    """`transform` as plain data for `json.dump`. It may hold transforms, but no other code.

    Args:
        transform: Any `Transform`. The data names its class, its arguments and the format's
            version.
    """
    if not isinstance(transform, Transform):
        raise TypeError(f"to_config: expected a Transform, got {describe(transform)}")
    return {"version": CONFIG_VERSION, **_encode(transform, type(transform).__name__)}


def from_config(config: Mapping[str, Any], classes: Iterable[type[Transform]] = ()) -> Any:
    """The transform that `config` describes, built from the catalogue and your own `classes`.

    Nothing that it names is imported or evaluated, and bad data raises TypeError or ValueError.

    Args:
        config: What `to_config` gave, as any mapping, such as Hydra's DictConfig.
        classes: Your own subclasses of `Transform` that it may name.
    """
    try:
        return _read(config, _by_name(classes))
    except (TypeError, ValueError) as error:
        blame(error, "from_config")
        raise
    except RecursionError:
        raise ValueError("from_config: the data is nested too deeply, or contains itself") from None
    except Exception as error:  # A number too large for its dtype, say, or OmegaConf's `???`.
        raise ValueError(f"from_config: {type(error).__name__}: {error}") from error


def safe_globals() -> list[type[Transform]]:
    """The classes to give `torch.serialization.safe_globals`: the catalogue, without Lambda."""
    return [cls for cls in catalogue() if cls.__name__ != "Lambda"]


def catalogue() -> list[type[Transform]]:
    modules = [importlib.import_module(f"{_PACKAGE}.{name}") for name in _CATALOGUES]
    exported = [value for module in modules for value in vars(module).values()]
    classes = [cls for cls in exported if isinstance(cls, type) and issubclass(cls, Transform)]
    return [cls for cls in classes if not inspect.isabstract(cls)]


def _config_name(cls: type) -> str:
    """A user's class is named without its module, which changes when its code is moved."""
    ours = cls.__module__.partition(".")[0] == _PACKAGE
    return f"{cls.__module__}.{cls.__name__}" if ours else cls.__name__


def _encode(value: Any, path: str) -> Any:
    if isinstance(value, Transform):
        given = given_arguments(value)
        encoded = {name: _encode(item, f"{path}.{name}") for name, item in given.items()}
        return {"transform": _config_name(type(value)), "arguments": encoded}
    if is_tensor(value):
        return {"tensor": _encode(value.numpy(), path)}
    if is_instance(value, "torch", "dtype"):
        return {"torch_dtype": str(value).removeprefix("torch.")}
    if is_numeric_array(value):
        kind = "array" if isinstance(value, np.ndarray) else "scalar"
        return {kind: value.tolist(), "dtype": value.dtype.name}
    if isinstance(value, tuple) or is_list(value):
        return [_encode(item, f"{path}[{index}]") for index, item in enumerate(value)]
    if isinstance(value, Mapping):
        return {"dict": [_encode(item, path) for item in value.items()]}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    raise TypeError(f"to_config: expected {path} to be a Transform or plain data, got {value!r}")


def _by_name(classes: Iterable[type[Transform]]) -> _Classes:
    known: _Classes = {}
    for cls in (*catalogue(), *classes):
        if not (isinstance(cls, type) and issubclass(cls, Transform)):
            raise TypeError(f"expected classes to be subclasses of Transform, got {cls!r}")
        if known.setdefault(_config_name(cls), cls) is not cls:
            raise ValueError(f"expected distinct names, got two of {cls.__name__}")
    return known


def _read(config: Mapping[str, Any], known: _Classes) -> Transform:
    if not isinstance(config, Mapping):
        raise TypeError(f"expected a dict, got {describe(config)}")
    body = dict(config)
    if (version := body.pop("version", None)) != CONFIG_VERSION:
        raise ValueError(f"expected format version {CONFIG_VERSION}, got {version!r}")
    if "transform" not in body:
        raise ValueError(f"expected the key 'transform', got {list(body)}")
    return _decode(body, known)


def _decode(data: Any, known: _Classes) -> Any:
    if is_list(data) or type(data) is tuple:
        return tuple(_decode(item, known) for item in data)
    if not isinstance(data, Mapping):
        return data
    match dict(data):
        case {"transform": str(name), "arguments": Mapping() as given}:
            if name not in known:
                raise ValueError(f"unknown transform {name!r}; if it is yours, pass it in classes=")
            return known[name](**{key: _decode(item, known) for key, item in given.items()})
        case {"transform": _}:
            raise ValueError(
                f"cannot read an entry with the keys {list(data)}: expected 'transform' to be a "
                "name, and 'arguments' a dict"
            )
        case {"tensor": array}:
            import torch

            return torch.as_tensor(_as_numbers(_decode(array, known)))
        case {"torch_dtype": str(name)}:
            return as_torch_dtype(name)
        case {"array": values, "dtype": str(dtype)}:
            return _as_numbers(_decode(values, known), dtype)
        case {"scalar": value, "dtype": str(dtype)} if np.isscalar(value):
            return _as_numbers(value, dtype)[()]
        case {"dict": items}:
            return _as_dict(_decode(items, known))
    raise ValueError(f"cannot read an entry with the keys {list(data)}")


def _as_numbers(values: Any, dtype: str | None = None) -> Array:
    if np.array(values).dtype.kind not in NUMERIC_KINDS:
        raise ValueError(f"expected a regular array of numbers, got {reprlib.repr(values)}")
    array = np.array(values, dtype)
    if array.dtype.kind not in NUMERIC_KINDS:
        raise ValueError(f"expected a dtype of numbers, got {dtype!r}")
    if array.dtype.kind != "f" and not np.array_equal(array, values):
        raise ValueError(f"expected values that fit in {dtype}, got {reprlib.repr(values)}")
    return array


def _as_dict(pairs: Any) -> dict[Any, Any]:
    if type(pairs) is not tuple or any(type(pair) is not tuple or len(pair) != 2 for pair in pairs):
        raise ValueError(f"expected 'dict' to be a list of pairs, got {reprlib.repr(pairs)}")
    return dict(pairs)
