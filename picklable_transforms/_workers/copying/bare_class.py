"""Making a class without the hooks of its metaclass and bases: what they did is copied too."""

import abc
import contextlib
from collections.abc import Iterator

from ..._compat.cpython import set_up_abc
from ..program.objects import compiled_base, is_compiled, set_attribute


def new_class(
    metaclass: type, name: str, bases: tuple[type, ...], namespace: dict[str, object]
) -> type:
    maker = compiled_base(metaclass)
    with _subclass_hooks_off(bases):
        cls = maker.__new__(metaclass, name, bases, namespace)
        maker.__init__(cls, name, bases, namespace)
    if issubclass(metaclass, abc.ABCMeta):
        set_up_abc(cls)
    return cls


@contextlib.contextmanager
def _subclass_hooks_off(bases: tuple[type, ...]) -> Iterator[None]:
    name = "__init_subclass__"
    owners = {id(cls): cls for base in bases for cls in base.__mro__ if name in vars(cls)}
    hooks = [(cls, vars(cls)[name]) for cls in owners.values() if not is_compiled(cls)]
    for cls, _ in hooks:
        set_attribute(cls, name, classmethod(lambda cls: None))
    try:
        yield
    finally:
        for cls, hook in hooks:
            set_attribute(cls, name, hook)
