"""v2's classes that hold a function, made to pickle with any. Importing this loads torchvision."""

from collections.abc import Callable
from typing import Any

from torchvision.transforms import v2

from .._compat.pytorch import V2_LABELS_FUNCTION
from .._workers.lambdas.from_lambda import wrap_function
from .parts.kinds import is_tv_tensor


class _HoldsFunctions:
    def __getstate__(self) -> dict[str, Any]:
        state = dict(vars(self))
        for name in state.keys() & {"lambd", "labels_getter", V2_LABELS_FUNCTION}:
            state[name] = wrap_function(state[name])
        return state


class Lambda(_HoldsFunctions, v2.Lambda):  # type: ignore[misc]
    """Call `lambd` on the input, as v1 does, even if that is the tuple of a `TenCrop`.

    With `types`, several inputs or any tv_tensor, it is called on each value among them, as in v2.
    """

    def __init__(self, lambd: Callable[[Any], Any], *types: type) -> None:
        if not callable(lambd):
            raise TypeError(f"Lambda: expected a callable, got {lambd!r}")
        super().__init__(lambd, *types)

    def forward(self, *inputs: Any) -> Any:
        if len(inputs) == 1 and self.types == (object,) and not _holds_tv_tensors(inputs[0]):
            return self.lambd(inputs[0])
        return super().forward(*inputs)


def _holds_tv_tensors(value: object) -> bool:
    if not isinstance(value, dict | list | tuple):
        return False
    items = value.values() if isinstance(value, dict) else value
    return any(is_tv_tensor(item) or _holds_tv_tensors(item) for item in items)


CLASSES: dict[str, type] = {"Lambda": Lambda}
for _name in {"CutMix", "MixUp", "SanitizeKeyPoints"} & {*dir(v2)}:
    _base = getattr(v2, _name)
    CLASSES[_name] = type(_name, (_HoldsFunctions, _base), {"__doc__": _base.__doc__})
for _class in CLASSES.values():
    _class.__module__ = __name__.rpartition(".")[0]
