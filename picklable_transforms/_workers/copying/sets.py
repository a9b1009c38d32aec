"""Sets that keep their order, which depends on how each was built and not only on its members."""

import itertools
from array import array
from typing import Any

from ..._compat.cpython import set_layout
from ..parts import Call
from ..program.objects import ATOMS

# Plus a slot's index, this is a number that lands in that slot, and that is in nobody's set.
_PLACEHOLDER = 0x5EED << 44
_VALUES = ATOMS | {tuple}


def call_for(members: set[Any]) -> Call | None:
    """A call that gives this set in its order. None if pickle does that too, or if it cannot be."""
    in_order = list(members)
    if not _VALUES.issuperset(map(type, in_order)) or list(set(in_order)) == in_order:
        return None
    size, slots, vacated = set_layout(members)
    return Call(_laid_out, in_order, size, array("q", slots), vacated)


def _laid_out(in_order: list[Any], size: int, slots: "array[int]", vacated: list[int]) -> set[Any]:
    """Fill the slots with placeholders, and exchange them one by one: a member takes the last
    vacated slot on its way.
    """
    taken = dict.fromkeys(map(_PLACEHOLDER.__add__, itertools.chain(slots, vacated)))
    # A set that is made from a dict of this length has a table of that size.
    length = max(size // 4, 5) if size > 8 else 0
    spare = itertools.count(_PLACEHOLDER)
    while len(taken) < length:
        taken[next(spare)] = None
    placeholders = list(taken)
    members: set[Any] = set(dict.fromkeys(placeholders[:length]))
    members.update(placeholders[length:])
    for placeholder, member in zip(placeholders, in_order, strict=False):
        members.remove(placeholder)
        members.add(member)
    for placeholder in placeholders[len(in_order) :]:
        members.remove(placeholder)
    return members
