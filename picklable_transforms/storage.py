"""Storing transforms without storing code: JSON configs, and checkpoints that load safely."""

import importlib
import inspect
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from .core.transform import Transform, arguments
from .core.values import NUMERIC_KINDS, describe, is_numeric_array, is_tensor

CONFIG_VERSION = 1

_CATALOGUES = ("detection", "augment", "points", "vision", "workers")


def to_config(transform: Transform) -> dict[str, Any]:
    """`transform` as plain data for `json.dump`. It may hold transforms, but no other code."""
    if not isinstance(transform, Transform):
        raise TypeError(f"to_config: expected a Transform, got {describe(transform)}")
    return {"version": CONFIG_VERSION, **_encode(transform, type(transform).__name__)}


def from_config(config: Mapping[str, Any], classes: Iterable[type[Transform]] = ()) -> Any:
    """The transform that `config` describes, built from the catalogue and your own `classes`.

    Nothing that the config names is imported or evaluated.
    """
    if not isinstance(config, Mapping):
        raise TypeError(f"from_config: expected a dict, got {describe(config)}")
    body = dict(config)
    if (version := body.pop("version", None)) != CONFIG_VERSION:
        raise ValueError(f"from_config: expected format version {CONFIG_VERSION}, got {version!r}")
    if "transform" not in body:
        raise ValueError(f"from_config: expected the key 'transform', got {list(body)}")
    known: dict[str, type[Transform]] = {}
    for cls in (*catalogue(), *classes):
        if known.setdefault(_config_name(cls), cls) is not cls:
            raise ValueError(f"from_config: expected distinct names, got two of {cls.__name__}")
    return _decode(body, known)


def safe_globals() -> list[type[Transform]]:
    """The classes to give `torch.serialization.safe_globals`: the catalogue, without Lambda."""
    return [cls for cls in catalogue() if cls.__name__ != "Lambda"]


def catalogue() -> list[type[Transform]]:
    modules = [importlib.import_module(f".{name}", __package__) for name in _CATALOGUES]
    exported = [getattr(module, name) for module in modules for name in module.__all__]
    classes = [cls for cls in exported if isinstance(cls, type) and issubclass(cls, Transform)]
    return [cls for cls in classes if not inspect.isabstract(cls)]


def _config_name(cls: type) -> str:
    """Your classes go without their module, which changes when a script becomes a library."""
    ours = cls.__module__.partition(".")[0] == __package__
    return f"{cls.__module__}.{cls.__name__}" if ours else cls.__name__


def _encode(value: Any, path: str) -> Any:
    if isinstance(value, Transform):
        encoded = {name: _encode(item, f"{path}.{name}") for name, item in arguments(value).items()}
        return {"transform": _config_name(type(value)), "arguments": encoded}
    if is_tensor(value):
        return {"tensor": _encode(value.numpy(), path)}
    if is_numeric_array(value):
        kind = "array" if isinstance(value, np.ndarray) else "scalar"
        return {kind: value.tolist(), "dtype": value.dtype.name}
    if isinstance(value, tuple | list):
        return [_encode(item, f"{path}[{index}]") for index, item in enumerate(value)]
    if isinstance(value, dict):
        return {"dict": [_encode(item, path) for item in value.items()]}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    raise TypeError(f"to_config: expected {path} to be a Transform or plain data, got {value!r}")


def _decode(data: Any, known: dict[str, type[Transform]]) -> Any:
    match data:
        case {"transform": str(name), "arguments": dict(given)}:
            if name not in known:
                raise ValueError(
                    f"from_config: unknown transform {name!r}; if it is yours, pass it in classes="
                )
            return known[name](**{key: _decode(item, known) for key, item in given.items()})
        case {"tensor": array}:
            import torch

            return torch.as_tensor(_decode(array, known))
        case {"array": values, "dtype": str(dtype)} if np.dtype(dtype).kind in NUMERIC_KINDS:
            return np.array(values, dtype)
        case {"scalar": value, "dtype": str(dtype)} if np.dtype(dtype).kind in NUMERIC_KINDS:
            return np.dtype(dtype).type(value)
        case {"dict": list(items)}:
            return dict(_decode(item, known) for item in items)
        case dict():
            raise ValueError(f"from_config: cannot read an entry with the keys {list(data)}")
        case list():
            return tuple(_decode(item, known) for item in data)
    return data
