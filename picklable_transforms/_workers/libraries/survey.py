"""A record of all that the libraries hold right after their import, taken in a new worker."""

import importlib
import marshal
import os
import sys
import threading
from typing import Any, NamedTuple

from ..._compat.contexts import spawning_records
from ..program.by_name import is_definition
from ..program.modules import MAIN_NAMES, globals_of
from .abstract_classes import label_of_registration, registrations
from .entries import Entries, Key, as_expression, entries_of, is_atom, label_of, reader_of
from .exempt import exempt_tables, is_exempt, opaqueness
from .hidden_state import hidden_state

# A module's name, and the keys of the entries that lead from it to an object.
Address = tuple[Any, ...]


class Survey(NamedTuple):
    """Objects are numbered. An entry holds an atom, or a list with the number of its object."""

    modules: dict[str, int]
    labels: list[Any]
    entries: list[Entries | None]  # None for an object whose inside is not compared.
    hidden_states: dict[int, bytes]
    holders: list[tuple[int | None, Key]]  # Where each object was first found.
    registrations: set[tuple[str, ...]]

    def address(self, number: int) -> Address:
        holder, key = self.holders[number]
        return (key,) if holder is None else (*self.address(holder), key)


def take_survey() -> bytes:
    """The marshalled fields of this process's `Survey`."""
    survey = Survey({}, [], [], {}, [], {*map(label_of_registration, registrations())})
    objects: list[Any] = []
    links: dict[int, list[int]] = {}

    def add(obj: object, holder: int | None, key: Key) -> list[int]:
        link = links[id(obj)] = [len(objects)]
        objects.append(obj)
        survey.holders.append((holder, key))
        return link

    # Exempt modules come first, so that their objects have their addresses there.
    for name, module in sorted(sys.modules.items(), key=lambda item: not is_exempt(item[0])):
        if name not in MAIN_NAMES and module is not None:
            (survey.modules[name],) = links.get(id(module)) or add(module, None, name)
    exempt = {number for name, number in survey.modules.items() if is_exempt(name)}
    opaque, roots = {id(os.environ), *(id(globals_of(module)) for module in objects)}, len(objects)
    opaque |= exempt_tables(is_exempt) | {*map(id, spawning_records())}
    is_opaque = opaqueness(is_exempt, but_for=[threading.local])
    for number, obj in enumerate(objects):  # The list grows.
        survey.labels.append(label_of(obj))
        cls = type(obj)
        if state := hidden_state(cls):
            survey.hidden_states[number] = state.get(obj)
        read = reader_of(cls)
        if not read or (number >= roots and (id(obj) in opaque or is_opaque(obj))):
            survey.entries.append(None)
            continue
        entries = read(obj)
        if number in exempt:  # Its code goes by name. Its other objects need an address.
            entries = {key: value for key, value in entries.items() if not is_definition(value)}
        for key, value in entries.items():
            if link := links.get(id(value)):
                entries[key] = link
            elif type(value) is not str and not is_atom(value):
                entries[key] = add(value, number, key)
        survey.entries.append(entries)
    return marshal.dumps(tuple(survey))


def look_up(addresses: dict[int, Address]) -> dict[int, object]:
    """This process's object at each address. One that it lacks is left out."""
    tables: dict[int, Entries] = {}
    found: dict[int, object] = {}
    for number, (module, *keys) in addresses.items():
        try:
            obj = sys.modules[module] if module in sys.modules else importlib.import_module(module)
            for key in keys:
                if id(obj) not in tables:
                    tables[id(obj)] = entries_of(obj)
                obj = tables[id(obj)][key]
        except (KeyError, ImportError):
            continue
        found[number] = obj
    return found


def name_of(address: Address) -> str:
    return as_expression(address[0], address[1:])
