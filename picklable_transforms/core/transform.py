"""The base of every transform: its fields give it a constructor, repr, == and a pickle."""

import dataclasses
from typing import TYPE_CHECKING, Any

from .checks import blame
from .values import freeze, pack, same, show, unpack

if TYPE_CHECKING:
    from typing_extensions import dataclass_transform
else:

    def dataclass_transform(**options):
        return lambda cls: cls


@dataclass_transform(eq_default=False, frozen_default=True, field_specifiers=(dataclasses.field,))
class Transform:
    """An immutable callable whose whole state is its constructor arguments.

    Declare the arguments as annotated class attributes, as in a dataclass, check them in
    `validate`, and write `__call__`. Lists are stored as tuples and arrays as read-only copies.
    """

    def __init_subclass__(cls) -> None:
        if "__init__" in vars(cls):
            raise TypeError(
                f"{cls.__name__} defines __init__, but a Transform declares its arguments as "
                "annotated class attributes (`factor: float = 1.0`) and checks them in validate()"
            )
        dataclasses.dataclass(cls, eq=False, repr=False, frozen=True)

    def __post_init__(self) -> None:
        vars(self).update({name: freeze(value) for name, value in arguments(self).items()})
        try:
            self.validate()
        except (TypeError, ValueError) as error:
            blame(error, type(self).__name__)
            raise

    def validate(self) -> None:
        """Raise TypeError or ValueError if the arguments are wrong."""

    def __repr__(self) -> str:
        shown = (f"{name}={show(value)}" for name, value in arguments(self).items())
        return f"{type(self).__name__}({', '.join(shown)})"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Transform) or type(other) is not type(self):
            return NotImplemented
        return same(arguments(self), arguments(other))

    def __hash__(self) -> int:
        return hash(type(self))  # An array equals a tuple of its values, but has no hash.

    def __getstate__(self) -> dict[str, Any]:
        return {name: pack(value) for name, value in arguments(self).items()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Through the constructor, so that stored arguments are checked and new ones get defaults.
        type(self).__init__(self, **{name: unpack(value) for name, value in state.items()})


def arguments(transform: Transform) -> dict[str, Any]:
    fields = dataclasses.fields(transform)  # type: ignore[arg-type]
    return {field.name: getattr(transform, field.name) for field in fields if field.init}


def publish(module: str, namespace: dict[str, Any]) -> None:
    """Make what `namespace` exports pickle under its public name, so that our files can move."""
    for name in namespace["__all__"]:
        namespace[name].__module__ = module
