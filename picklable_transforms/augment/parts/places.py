"""Finding the parts among the inputs, however these are nested, and putting results in their place.

A tv_tensor says by its class what it is, and anything else by its key. The image needs no key.
"""

import copy
from collections.abc import Iterator, Mapping
from numbers import Number
from typing import Any, TypeAlias

import numpy as np

from ..._transforms.values import describe, is_pil_image, is_tensor
from .kinds import is_image, is_plain_image, is_tv_tensor, size_of, tv_kind
from .settings import STANDARD_KEYS

# The indices and keys that lead from the tuple of inputs to one value.
Path: TypeAlias = tuple[Any, ...]

_LONG = 16  # A longer list that starts with a number is taken to hold nothing else.


class Places:
    """`found` has the kind and the value of each part, and `others` every other value."""

    def __init__(self, values: tuple[Any, ...], declared: Mapping[Any, Any]) -> None:
        self.found: dict[Path, tuple[str, Any]] = {}
        self.others: dict[Path, Any] = {}
        self._kinds = {**STANDARD_KEYS, **declared}
        # Our own form is (image, target). Any other is read as v2 reads it.
        self.is_pair = len(values) == 2 and is_plain_image(values[0])
        for index, value in enumerate(values):
            self._visit(value, (index,))
        self._find_plain_images(values)
        if self.is_pair and (1,) in self.others and _is_mask_for(values[0], values[1]):
            self.found[1,] = "semantic_mask", self.others.pop((1,))

    def _visit(self, value: Any, path: Path) -> None:
        if isinstance(value, Mapping):
            for key, item in value.items():
                if key not in self._kinds:
                    self._visit(item, (*path, key))
                elif self._kinds[key] and item is not None:
                    self.found[(*path, key)] = _kind_under_key(self._kinds[key], item), item
        elif isinstance(value, list | tuple) and not _holds_only_numbers(value):
            for index, item in enumerate(value):
                self._visit(item, (*path, index))
        elif is_tv_tensor(value):
            is_plural = str(path[-1]).endswith("masks")
            self.found[path] = _kind_under_key("masks" if is_plural else "", value), value
        else:
            self.others[path] = value

    def _find_plain_images(self, values: tuple[Any, ...]) -> None:
        if self.is_pair:
            paths: list[Path] = [(0,)] if (0,) in self.others else []
        else:
            paths = [path for path, value in self.others.items() if is_pil_image(value)]
            plain = [path for path, value in self.others.items() if _has_two_axes(value)]
            images = [value for kind, value in self.found.values() if kind == "image"]
            if not paths and not any(map(is_tv_tensor, images)):
                named = [path for path in plain if path[-1] in ("image", "img")]
                paths = (named if named or images else plain)[:1]
        self.found = {path: ("image", self.others.pop(path)) for path in paths} | self.found


def _kind_under_key(declared: str, value: Any) -> str:
    if not is_tv_tensor(value):
        return declared
    is_stack = declared == "masks" and is_tv_tensor(value, "Mask") and value.ndim == 3
    return "masks" if is_stack else tv_kind(value)


def _holds_only_numbers(values: list[Any] | tuple[Any, ...]) -> bool:
    """Also true of rows of numbers, as in a polygon or a list of boxes."""
    checked = values[:1] if len(values) > _LONG else values
    return all(
        isinstance(item, Number | str)
        or (type(item) in (list, tuple) and _holds_only_numbers(item))
        for item in checked
    )


def _has_two_axes(value: Any) -> bool:
    return is_image(value) and (is_pil_image(value) or value.ndim > 1)


def is_one_row(value: Any) -> bool:
    """As a one-hot label is. A row of four could be a box."""
    shape: Any = getattr(value, "shape", ())
    return len(shape) == 2 and shape[0] == 1 and shape[1] != 4


def _is_mask_for(image: Any, second: Any) -> bool:
    """Whether a bare second input is a mask. Beside a batch, a matrix may hold its labels."""
    if not _has_two_axes(second) or (is_one_row(second) and size_of(second) != size_of(image)):
        return False
    if is_tensor(image) and image.ndim > 3:
        return size_of(second) == size_of(image) and second.shape != image.shape
    if _may_be_a_photo(second):
        raise TypeError(
            f"the second input, {describe(second)}, could be an image or a mask. Pass "
            "{'semantic_mask': mask} for a mask. For an image, pass {'other': image} to "
            "Compose(..., additional_targets={'other': 'image'}), or make it a tv_tensors.Image"
        )
    return True


def _may_be_a_photo(value: Any) -> bool:
    if is_pil_image(value):
        return len(value.getbands()) > 1
    if value.ndim != 3 or str(value.dtype).endswith(("bool", "int32", "int64")):
        return False
    return value.shape[2 if isinstance(value, np.ndarray) else 0] in (3, 4)


def value_at(values: Any, path: Path) -> Any:
    for key in path:
        values = values[key]
    return values


def name_of(path: Path) -> str:
    keys = "".join(f"[{key!r}]" for key in path[1:])
    return f"the target's {path[1]!r}" if len(path) == 2 and path[0] else f"input {path[0]}{keys}"


def replaced(container: Any, changes: Mapping[Path, object]) -> Any:
    """A copy of `container` with new values at these paths. All else is shared with it."""
    result: Any
    if isinstance(container, Mapping):
        result = copy.copy(container) if isinstance(container, dict) else dict(container)
    else:
        result = list(container)
    for key, inner in _by_first_key(changes):
        result[key] = inner[()] if () in inner else replaced(result[key], inner)
    if isinstance(container, tuple):
        return getattr(container, "_make", tuple)(result)  # A named tuple stays one.
    return result


def _by_first_key(changes: Mapping[Path, object]) -> Iterator[tuple[Any, dict[Path, object]]]:
    groups: dict[Any, dict[Path, object]] = {}
    for path, value in changes.items():
        groups.setdefault(path[0], {})[path[1:]] = value
    return iter(groups.items())
