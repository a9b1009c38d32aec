"""The types that describe a value's way through a program: places, layers and steps."""

import ast
from enum import Enum, auto
from typing import Any, NamedTuple

from ..syntax.nodes import Function
from ..syntax.scopes import Variable

_MAX_LAYERS = 4  # A loop such as `steps = [steps]` would add them without end.


class Kind(Enum):
    """How a layer holds the value."""

    ITEM = auto()  # In a list, tuple or dict.
    FIELD = auto()  # In an attribute.
    TRANSFORM = auto()  # In a Compose or the like.
    HIDDEN = auto()  # Somewhere inside, as in a partial.
    LOADER = auto()  # Somewhere inside a loader.
    RESULT = auto()  # Not inside at all, but in what a call returns.

    __hash__ = object.__hash__  # Enum's own is written in Python, and slow.


class Layer(NamedTuple):
    kind: Kind
    key: object = None  # The index, key or attribute, if it is known.


# What lies around the value, outermost first. In `{"a": [f]}` it is item "a", and then any item.
Layers = tuple[Layer, ...]

ITEM, TRANSFORM, HIDDEN, RESULT = map(Layer, (Kind.ITEM, Kind.TRANSFORM, Kind.HIDDEN, Kind.RESULT))
LOADER = Layer(Kind.LOADER)


class Place(NamedTuple):
    """A point on a value's way: the value may be in `at`, inside `layers`.

    `at` is an expression, a definition, a Variable, a SelfOf or a CapturedFrom.
    """

    at: Any
    layers: Layers = ()
    # The function that got the value as an argument. A return goes back only to that same call.
    frame: Function | None = None

    def moved(self, at: Any, layers: Layers | None = None) -> "Place":
        return Place(at, self.layers if layers is None else layers, self.frame)


class SelfOf(NamedTuple):
    """The `self` of every method that may run on an instance of the class."""

    cls: ast.ClassDef


class CapturedFrom(NamedTuple):
    """Every closure that uses the variable."""

    variable: Variable


class Pickling(NamedTuple):
    """The value is likely to be sent to workers."""

    site: ast.AST
    layers: Layers
    is_stored: bool = False  # The project's own code puts it on a dataset or a transform.
    is_sure: bool = False  # `site` makes a loader or a process, and is no guess from a name.
    is_idle: bool = False  # It would be, if its loader had workers.


class Escape(NamedTuple):
    """The value is given to code that is out of sight, and might do anything with it."""

    layers: Layers


class Entry(NamedTuple):
    """`call` passes the value to a function of the project."""

    parameter: Place
    call: ast.Call
    stays_here: bool = False  # The call makes a dataset that no worker gets.


class Exit(NamedTuple):
    """A function hands its argument back: in its result, or else in its `self`."""

    layers: Layers
    is_returned: bool


Event = Place | Pickling | Escape
Step = Event | Entry | Exit


def within(outer: Layer, layers: Layers) -> Layers:
    """`layers` with `outer` put around them, simplified so that their number stays bounded."""
    if (
        layers[1:] in ((HIDDEN,), (LOADER,))
        and RESULT not in (outer, layers[0])
        and not is_transform(layers)
    ):
        return outer, layers[1]  # A hidden value is never taken out, so the layers between can go.
    if len(layers) < _MAX_LAYERS:
        return (outer, *layers)
    inner = (TRANSFORM,) if is_transform(layers) else hidden(layers)
    return (outer, *inner) if is_held(layers) else (RESULT,)


def hidden(layers: Layers) -> Layers:
    """The layers once the value is somewhere inside an object that we cannot look into."""
    if not is_held(layers):
        return (RESULT,)
    return (LOADER,) if LOADER in layers else (HIDDEN,)


def taken(layers: Layers, kind: Kind, key: object = None) -> Layers | None:
    """The layers around the value in that item or attribute, or None if it is not in there."""
    if not layers:
        return None
    outer = layers[0]
    if key is not None and outer.key == key:  # Many configs offer their keys as attributes too.
        return layers[1:]
    if kind is Kind.FIELD and key is not None:
        return None  # Otherwise, what `setattr(self, name, value)` stores is in every attribute.
    return layers[1:] if outer.kind is kind and None in (key, outer.key) else None


def is_held(layers: Layers) -> bool:
    """Whether pickling the outermost object would pickle the value."""
    return RESULT not in layers


def is_transform(layers: Layers) -> bool:
    """Whether the outermost object is a transform, a collection of them, or a maker of one."""
    inner = (layer for layer in layers if layer.kind not in (Kind.ITEM, Kind.RESULT))
    return next(inner, None) == TRANSFORM


def is_in_plain_sight(layers: Layers) -> bool:
    """Whether only items and attributes lie around the value, so that it surely is there.

    A library's object, by contrast, may have used up what it was given.
    """
    return all(layer.kind in (Kind.ITEM, Kind.FIELD) for layer in layers)
