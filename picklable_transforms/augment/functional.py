"""torchvision's functions: those of v2, which also take the keywords of v1, such as `img=`."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any

from torchvision.transforms import functional as v1
from torchvision.transforms.v2 import functional as v2

_ONLY_FOR_V1 = ("get_image_size", "to_tensor")  # v2's are the same, but warn.


def _either(old: Callable[..., Any], new: Callable[..., Any]) -> Callable[..., Any]:
    old_keywords = inspect.signature(old).parameters.keys() - inspect.signature(new).parameters
    if not old_keywords:
        return new

    @wraps(new, ("__name__", "__qualname__", "__doc__"))
    def function(*args: Any, **options: Any) -> Any:
        return (new if old_keywords.isdisjoint(options) else old)(*args, **options)

    vars(function)["__prepare_scriptable__"] = lambda: new  # TorchScript compiles this instead.
    return function


def _public(module: object) -> dict[str, Any]:
    members = vars(module).items()
    return {
        name: member for name, member in members if name[0] != "_" and not inspect.ismodule(member)
    }


def _merged() -> dict[str, Any]:
    old, new = _public(v1), _public(v2)
    both = (name for name in old.keys() & new.keys() if inspect.isfunction(new[name]))
    either = {name: _either(old[name], new[name]) for name in both}
    for name, function in either.items():
        if function is not new[name]:
            function.__name__ = function.__qualname__ = name  # So that it pickles.
    return old | new | either | {name: old[name] for name in _ONLY_FOR_V1}


globals().update(_merged())


def __getattr__(name: str) -> Any:
    """What torchvision keeps private, some code uses all the same."""
    for module in (v2, v1):
        if not name.startswith("__") and hasattr(module, name):
            return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
