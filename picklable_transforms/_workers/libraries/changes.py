"""The calls that give a worker's libraries the parent's changes."""

from collections.abc import Callable, Iterator
from types import FunctionType, MethodType
from typing import Any

from ..._compat.pytorch import TORCH_COMPILER
from ..parts import Call
from ..program.modules import is_compiled_module, is_library
from ..program.objects import ATOMS, container_base, contents_of, set_contents
from .abstract_classes import label_of_registration, register, registrations
from .comparison import Comparison
from .entries import delete_entry, set_entry
from .exempt import is_host
from .hidden_state import set_hidden_state

_PATCHERS = (
    "picklable_transforms._diagnosis.script",
    "picklable_transforms._workers.installation",
    *TORCH_COMPILER,
)


def calls_for(comparison: Comparison, is_sendable: Callable[[object], bool]) -> Iterator[Call]:
    """A library makes its pools and handles on first use, and keeps them in private or in a table.

    If such a thing cannot be sent it is left out, so that the worker's library makes its own.
    """

    def can_be_made_again(value: object) -> bool:
        return type(value) not in ATOMS and is_library(_maker_of(value)) and not is_sendable(value)

    for holder, values, added, removed in comparison.changes():
        for name, value in values.items():
            if not isinstance(name, str) or _is_a_tools(value) or _is_a_note(holder, name, value):
                continue
            is_internal = name.startswith("_") or name in added
            if not (is_internal and can_be_made_again(value)):
                yield Call(set_entry, holder, name, value)
        for name in removed:
            if isinstance(name, str):
                yield Call(delete_entry, holder, name)
        cls = type(holder)
        base = container_base(cls)
        if base and not all(isinstance(key, str) for key in (*values, *removed)):
            contents = contents_of(holder)
            if not is_sendable(contents):
                parts_of = tuple if issubclass(base, dict) else lambda member: [member]
                contents = [
                    item for item in contents if not any(map(can_be_made_again, parts_of(item)))
                ]
            yield Call(set_contents, holder, contents)
    for obj, state in comparison.hidden_changes():
        yield Call(set_hidden_state, obj, state)
    for pair in registrations():
        is_new = label_of_registration(pair) not in comparison.survey.registrations
        if is_new and not any(map(_is_a_tools, pair)) and is_sendable(pair):
            yield Call(register, *pair)


def _is_a_note(holder: object, name: str, value: object) -> bool:
    """A compiled module's private flag says what its code has done, which a worker's has not."""
    return type(value) is bool and name.startswith("_") and is_compiled_module(holder)


def _is_a_tools(value: object) -> bool:
    """Whether this is a patch of a kernel's, a debugger's, torch's compiler's or our own."""
    maker = _maker_of(value)
    return is_host(maker) or maker.startswith(_PATCHERS)


def _maker_of(value: Any) -> str:
    """The module whose code `value` is, or is an object of."""
    if type(value) is property:
        return _maker_of(value.fget)
    if type(value) is MethodType:
        return _maker_of(value.__func__)
    if type(value) is FunctionType:
        return str(value.__globals__.get("__name__"))
    return str((value if issubclass(type(value), type) else type(value)).__module__)
