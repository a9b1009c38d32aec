"""The base of every transform: its fields give it a constructor, repr, == and a pickle."""

import dataclasses
import inspect
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from .._compat.cpython import hide_from_is_dataclass
from .._workers.lambdas.from_lambda import wrap_function
from .checks import blame
from .values import Unset, freeze, map_leaves, pack, same, show, unpack

if TYPE_CHECKING:
    from typing_extensions import dataclass_transform
else:

    def dataclass_transform(**options):
        return lambda cls: cls


@dataclass_transform(eq_default=False, frozen_default=True, field_specifiers=(dataclasses.field,))
class Transform:
    """An immutable callable whose whole state is its constructor arguments.

    Declare the arguments as annotated class attributes, as in a dataclass, check them in
    `validate`, and write `__call__`. Lists are stored as tuples, arrays as read-only copies, and
    lambdas in a form that pickles. Make a derived value a `functools.cached_property`.

    A `__post_init__` of your own runs before `validate`, unless it calls the inherited one itself.
    """

    if TYPE_CHECKING:  # So that a list of transforms is a list of callables.

        def __call__(self, *args: Any, **kwargs: Any) -> Any: ...

    def __init_subclass__(cls) -> None:
        if "__init__" in vars(cls):
            raise TypeError(
                f"{cls.__name__} defines __init__, but a Transform declares its arguments as "
                "annotated class attributes (`factor: float = 1.0`) and checks them in validate()"
            )
        dataclasses.dataclass(cls, eq=False, repr=False, frozen=True)
        del cls.__setattr__  # Our own, below, has a more helpful error.
        hide_from_is_dataclass(cls)  # Hydra and Lightning would take it apart as a config.
        if cls.__post_init__ is not Transform.__post_init__:
            own = inspect.getattr_static(cls, "__post_init__")
            cls.__post_init__ = _ValidatedAfter(own)  # type: ignore[method-assign, assignment]

    def __post_init__(self) -> None:
        _replace_arguments(self, freeze)
        try:
            self.validate()
        except (TypeError, ValueError) as error:
            blame(error, type(self).__name__)
            raise
        _replace_arguments(self, lambda value: map_leaves(wrap_function, value))
        if type(self).__post_init__ is not Transform.__post_init__:
            vars(self)["_is_validated"] = True

    def validate(self) -> None:
        """Raise TypeError or ValueError if the arguments are wrong."""

    def __setattr__(self, name: str, value: object) -> None:
        raise dataclasses.FrozenInstanceError(
            f"cannot assign to field {name!r}: a {type(self).__name__} is immutable. Make a "
            "derived attribute a functools.cached_property, and a variant with dataclasses.replace"
        )

    def __repr__(self) -> str:
        shown = (f"{name}={show(value)}" for name, value in given_arguments(self).items())
        return f"{type(self).__name__}({', '.join(shown)})"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Transform) or type(other) is not type(self):
            return NotImplemented
        return same(arguments(self), arguments(other))

    def __hash__(self) -> int:
        # Equal arguments need not hash alike, as an array and a tuple show, so none is used.
        return hash(type(self))

    def __getstate__(self) -> dict[str, Any]:
        return {name: pack(value) for name, value in given_arguments(self).items()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Through the constructor, so that stored arguments are checked and new ones get defaults.
        type(self).__init__(self, **{name: unpack(value) for name, value in state.items()})


def arguments(transform: Transform) -> dict[str, Any]:
    """The stored values themselves, even where the class hands out copies of them."""
    fields = dataclasses.fields(transform)  # type: ignore[arg-type]
    return {
        field.name: object.__getattribute__(transform, field.name) for field in fields if field.init
    }


def given_arguments(transform: Transform) -> dict[str, Any]:
    """The arguments to show and to store."""
    return {
        name: value for name, value in arguments(transform).items() if not isinstance(value, Unset)
    }


def _replace_arguments(transform: Transform, change: Callable[[Any], Any]) -> None:
    vars(transform).update({name: change(value) for name, value in arguments(transform).items()})


class _ValidatedAfter:
    """A subclass's own `__post_init__`, followed by ours unless it has called ours itself."""

    def __init__(self, post_init: Any) -> None:
        self._post_init = post_init

    def __get__(self, instance: Transform | None, owner: type | None = None) -> Callable[..., None]:
        return self._run if instance is None else partial(self._run, instance)

    def _run(self, transform: Transform, *init_vars: object) -> None:
        self._post_init.__get__(transform, type(transform))(*init_vars)
        # If a subclass has reached this by super(), its own hook will validate afterwards.
        is_outermost = vars(type(transform)).get("__post_init__") is self
        if is_outermost and "_is_validated" not in vars(transform):
            Transform.__post_init__(transform)
