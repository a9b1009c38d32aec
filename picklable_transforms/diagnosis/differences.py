"""The globals and class attributes that a dataset reads, and where a worker's values differ."""

import argparse
import inspect
import logging
import reprlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from types import CodeType, FunctionType, SimpleNamespace
from typing import Any, NamedTuple

from ..transport.memory.spawning import as_if_spawning
from ..transport.pickling.library_objects import is_generator
from ..transport.pickling.pickled import Pickled
from ..transport.program.by_name import goes_by_name, is_definition
from ..transport.program.modules import is_library
from ..transport.program.namespaces import CACHED_RESULT, Place
from ..transport.state.definitions import is_reserved
from ..transport.state.reach import Reach
from ..transport.state.state_pickler import SetSortingPickler, pickle_state

# A config is compared entry by entry, to this depth and up to this size.
_DEPTH, _ENTRIES = 4, 500
# A dict that lacks more entries than this gets one warning for them all.
_FEW = 3
# Code with one of these may read any attribute.
_READS_ANY = {"getattr", "vars", "__dict__", "asdict"}

_short = reprlib.Repr()
_short.maxstring = _short.maxother = 80


class Summary(NamedTuple):
    """What one process can tell another of a value."""

    text: str
    checksum: object
    entries: "dict[str, Summary] | None" = None  # By what is added to the path, as ".size".


MISSING = Summary("not set", None)


class History(NamedTuple):
    """A value in a worker: as it was imported, after worker_init_fn, and after the first batch."""

    imported: Summary
    initialised: Summary
    fetched: Summary

    def of_entry(self, step: str) -> "History":
        return History(*((each.entries or {}).get(step, MISSING) for each in self))


def globals_read(roots: Mapping[str, Any]) -> tuple[list[Place], frozenset[str]]:
    """The places, and every name in the code that reads them."""
    places = []

    def take(place: Place, value: Any, is_guess: bool) -> Pickled | None:
        if is_guess:
            return None
        places.append(place)
        return pickle_state([value])

    with as_if_spawning():
        words = Reach(pickle_state([*roots.values()]), take).sure_words
    # The globals of generated code, such as a named tuple's, cannot be found in another process.
    return [it for it in places if it.home.number is None and _is_read(it, words)], words


def _is_read(place: Place, words: frozenset[str]) -> bool:
    name = place.path[-1]
    is_always_read = len(place.path) == 1 or is_reserved(name) or name == CACHED_RESULT
    return is_always_read or name in words or bool(words & _READS_ANY)


def summarise(value: Any, words: frozenset[str], depth: int = _DEPTH) -> Summary:
    if value is MISSING:
        return MISSING
    if isinstance(value, CodeType):
        return Summary(f"the def on line {value.co_firstlineno}", value.co_firstlineno)
    is_small = depth and not (issubclass(type(value), dict) and len(value) > _ENTRIES)
    text, entries = _short.repr(value), _entries(value, words) if is_small else None
    if entries is None or len(entries) > _ENTRIES:
        return Summary(text, _checksum(value))
    inner = {step: summarise(entry, words, depth - 1) for step, entry in entries.items()}
    return Summary(text, type(value).__qualname__, inner)


def _checksum(value: Any) -> object:
    try:
        with as_if_spawning():
            return Pickled(value, _ComparingPickler).checksum()
    except Exception:  # Too deep a nesting, say.
        return "unknown"


def _entries(value: Any, words: frozenset[str]) -> dict[str, Any] | None:
    """Of an object, only the attributes that the dataset's code names."""
    cls = type(value)
    if issubclass(cls, dict) and {*map(type, value)} <= {str, int}:
        return {f"[{key!r}]": entry for key, entry in dict.items(value)}
    is_own = not any(is_library(base.__module__) for base in cls.__mro__[:-1])
    is_record = cls in (argparse.Namespace, SimpleNamespace) or (is_own and cls.__dictoffset__)
    if not is_record or is_definition(value):
        return None
    names = vars(value).keys() if words & _READS_ANY else vars(value).keys() & words
    return {f".{name}": vars(value)[name] for name in sorted(names)}


class _ComparingPickler(SetSortingPickler):
    def reducer_override(self, obj: Any) -> Any:
        # A generator's state ought to differ, and a worker's name for the script does.
        if is_generator(obj) or issubclass(type(obj), logging.Logger):
            return tuple, ()
        if is_definition(obj) and not goes_by_name(obj):
            return list, (), None, iter(_essence_of(obj))
        return super().reducer_override(obj)


def _essence_of(definition: Any) -> list[Any]:
    """Without its module and its file, which a worker calls by other names."""
    if not isinstance(definition, FunctionType):
        return [definition.__qualname__]
    captured = inspect.getclosurevars(definition).nonlocals
    line = definition.__code__.co_firstlineno
    return [definition.__qualname__, line, definition.__defaults__, captured]


def compare(
    path: str, value: Any, seen: History, words: frozenset[str]
) -> Iterator[tuple[str, str]]:
    """Each path at which a worker's value is not the parent's `value`, with a message.

    What the worker changes itself is a cache, a counter or its own handle, and no lost setting.
    """
    imported, own, fetched = seen
    if imported.checksum != own.checksum:
        return
    is_alike = own.entries is not None and own.checksum == type(value).__qualname__
    entries = _entries(value, words) if is_alike else None
    if entries is None or own.entries is None:
        parents = summarise(value, words, depth=0)
        if parents.checksum != own.checksum and own[1:] == fetched[1:]:
            yield path, _message(parents, own)
        return
    lacking = [step for step in entries if step not in own.entries]
    if _is_cache(value, entries, seen, words):
        lacking = []
    elif len(lacking) > _FEW and isinstance(value, dict):
        yield path, f"{_message(summarise(value, words, 0), own)}, which lacks {len(lacking)} keys"
        lacking = []
    for step in own.entries:
        yield from compare(path + step, entries.get(step, MISSING), seen.of_entry(step), words)
    for step in lacking:
        yield path + step, _message(summarise(entries[step], words, 0), MISSING)


def _is_cache(value: Any, entries: dict[str, Any], seen: History, words: frozenset[str]) -> bool:
    """Whether the worker fills in what it lacks, and with the values that the parent has.

    A vocabulary that numbers words as they come does not. A defaultdict would hide that it fails.
    """
    later = seen.fetched.entries or {}
    added = later.keys() - (seen.initialised.entries or {}).keys()
    differences = (
        next(compare(step, entries[step], History(*[later[step]] * 3), words), None)
        for step in added & entries.keys()
    )
    return bool(added) and not isinstance(value, defaultdict) and not any(differences)


def _message(parents: Summary, own: Summary) -> str:
    if parents.text == own.text:
        return f"it differs in a worker, though both print as {own.text}"
    return f"it is {parents.text} in the main process, and {own.text} in a worker"
