"""Classes and functions that use much of the language, for rows that send them by value."""

import abc
import collections
import contextlib
import contextvars
import ctypes
import dataclasses
import enum
import functools
import threading
import typing
import weakref

made = []  # Each hook adds its name.
T = typing.TypeVar("T")


class Registering(abc.ABCMeta):
    def __init__(cls, *args):
        super().__init__(*args)
        made.append(f"metaclass {cls.__name__}")


class Field:
    def __set_name__(self, owner, name):
        made.append(f"field {name}")
        self.name = name

    def __get__(self, obj, owner):
        return self.name


class Plugin(metaclass=Registering):
    def __init_subclass__(cls):
        made.append(f"subclass {cls.__name__}")

    @abc.abstractmethod
    def run(self): ...


class Zoom(Plugin):
    size = Field()

    def run(self):
        return __class__.__name__, super().run()


class Blur(Plugin):
    pass


class Foreign:
    pass


class Color(enum.Enum):
    RED, GREEN = 1, 2
    CRIMSON = 1


class Access(enum.IntFlag):
    READ, WRITE = 1, 2


class Mode(str, enum.Enum):
    TRAIN = "train"


@dataclasses.dataclass(frozen=True, slots=True, order=True)
class Key:
    name: str
    color: Color = Color.RED


@dataclasses.dataclass
class Box(typing.Generic[T]):
    item: T
    others: list["Box[T]"] = dataclasses.field(default_factory=list)
    limit: typing.ClassVar[int] = 3


class Pair(typing.NamedTuple):
    left: int
    right: int = 2


class Options(typing.TypedDict, total=False):
    size: int


@typing.runtime_checkable
class Runs(typing.Protocol):
    def run(self): ...


class Point(ctypes.Structure):
    _fields_ = [("x", ctypes.c_int), ("y", ctypes.c_float)]


class Node:
    def __init__(self, name):
        self.name, self.neighbours, self.next = name, set(), None

    def __hash__(self):
        return hash(self.name)


class Frozen(collections.OrderedDict):
    def __setitem__(self, key, value):
        raise TypeError("frozen")


class Borg:
    shared = {}  # noqa: RUF012

    def __init__(self):
        self.__dict__ = self.shared


class Lazy:
    __slots__ = ("__dict__", "__secret", "unset")

    def __init__(self):
        self.__secret = 4

    @functools.cached_property
    def doubled(self):
        return self.__secret * 2

    @functools.singledispatchmethod
    def describe(self, value):
        return "anything"

    @describe.register
    def _(self, value: int):
        return "a number"


class Strength:
    def __init__(self, function):
        functools.update_wrapper(self, function)
        self.amount = 0

    def __call__(self, value):
        return self.__wrapped__(value, self.amount)


@Strength
def shift(value, amount):
    return value + amount


@functools.singledispatch
def encode(value):
    return "default"


@contextlib.contextmanager
def doubled(value):
    yield value * 2


draws = iter(range(100))


@functools.lru_cache(maxsize=3, typed=True)
def bounded(*args, **kwargs):
    return next(draws)


@functools.cache
def unbounded(*args, **kwargs):
    return next(draws)


BY_KEY = {Key("a"): 1, Key("b", Color.GREEN): 2}
DOOMED = 1
local, phase = threading.local(), contextvars.ContextVar("phase", default="none")
live = weakref.WeakValueDictionary()


def __getattr__(name):
    if name.startswith("computed_"):
        return name.upper()
    raise AttributeError(name)
