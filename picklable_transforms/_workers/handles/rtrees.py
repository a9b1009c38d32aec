"""The row for Rtree, whose own pickle of an index in memory is empty.

Inserting the entries again would build another tree, which gives its hits in another order. So
the leaves go as they are, as pages in the format in which libspatialindex stores a tree.
"""

import itertools
import struct
import sys
from typing import Any, NamedTuple

from ..parts import Parts
from .row import Handle, require

_HEADER_PAGE = 1
_BRANCH, _LEAF = 1, 2
_REBUILT = ("handle", "properties", "customstorage")
_SETTINGS = ("dimension", "index_capacity", "leaf_capacity")


class _Entry(NamedTuple):
    """A user's item, or a node as its parent lists it."""

    id: int
    box: tuple[float, ...]  # All the lower bounds, and then all the upper ones.
    data: bytes = b""


def _reopen(index: Any) -> Parts:
    import rtree.index

    require(index.handle, "it is closed")
    require(index.properties.type == rtree.index.RT_RTree, "it is a TPR-tree")
    attributes = {name: value for name, value in vars(index).items() if name not in _REBUILT}
    pages = _pages(_leaves(index), index.properties)
    settings = {name: getattr(index.properties, name) for name in _SETTINGS}
    return _open, (type(index), pages, settings), attributes, None, None, _set_attributes


def _set_attributes(index: object, attributes: dict[str, object]) -> None:
    vars(index).update(attributes)  # Its own `__setstate__` would make a new, empty tree.


def _leaves(index: Any) -> dict[int, list[_Entry]]:
    """The entries of each leaf, by its page."""
    import rtree.index

    plain = object.__new__(rtree.index.Index)  # A subclass may have its own kind of query.
    vars(plain).update(handle=index.handle, properties=index.properties, interleaved=True)
    plain.loads = bytes
    if not len(plain):
        return {0: []}
    hits = plain.intersection(plain.bounds, objects=True)
    entries = (_Entry(hit.id, tuple(hit.bbox), hit.object or b"") for hit in hits)
    leaves = {}
    for page, ids, _ in reversed(plain.leaves()):  # A query visits the last leaf first.
        leaves[page] = list(itertools.islice(entries, len(ids)))
        require([entry.id for entry in leaves[page]] == ids, "its leaves cannot be read")
    return dict(reversed(leaves.items()))


def _pages(leaves: dict[int, list[_Entry]], properties: Any) -> dict[int, bytes]:
    pages: dict[int, bytes] = {}
    level, counts = leaves, list[int]()
    free = itertools.count(max(_HEADER_PAGE, *leaves) + 1)
    while True:
        nodes = []
        for page, entries in level.items():
            box = _box_around(entries, properties.dimension)
            start = struct.pack("=3I", _BRANCH if counts else _LEAF, len(counts), len(entries))
            pages[page] = b"".join([start, *map(_packed, entries), _doubles(box)])
            nodes.append(_Entry(page, box))
        counts.append(len(nodes))
        if len(nodes) == 1:
            break
        width = properties.index_capacity
        level = {next(free): nodes[at : at + width] for at in range(0, len(nodes), width)}
    size = sum(map(len, leaves.values()))
    return pages | {_HEADER_PAGE: _header(nodes[0].id, properties, counts, size)}


def _header(root: int, properties: Any, counts: list[int], size: int) -> bytes:
    """`counts` has the number of nodes on each level."""
    names = """variant fill_factor index_capacity leaf_capacity near_minimum_overlap_factor
        split_distribution_factor reinsert_factor dimension tight_mbr"""
    settings = (getattr(properties, name) for name in names.split())
    layout = f"=qId3I2dI?IQI{len(counts)}I"
    return struct.pack(layout, root, *settings, sum(counts), size, len(counts), *counts)


def _box_around(entries: list[_Entry], dimension: int) -> tuple[float, ...]:
    largest = sys.float_info.max  # An empty node has its bounds the wrong way round.
    lower = (
        min((entry.box[axis] for entry in entries), default=largest) for axis in range(dimension)
    )
    axes = range(dimension, 2 * dimension)
    return *lower, *(max((entry.box[axis] for entry in entries), default=-largest) for axis in axes)


def _packed(entry: _Entry) -> bytes:
    return _doubles(entry.box) + struct.pack("=qI", entry.id, len(entry.data)) + entry.data


def _doubles(numbers: tuple[float, ...]) -> bytes:
    return struct.pack(f"={len(numbers)}d", *numbers)


def _open(cls: Any, pages: dict[int, bytes], settings: dict[str, object]) -> object:
    import rtree.index

    class Pages(rtree.index.CustomStorage):  # type: ignore[misc]
        hasData = True

        def loadByteArray(self, page: int, error: object) -> bytes:
            return pages[page]

        def storeByteArray(self, page: int, data: bytes, error: object) -> int:
            page = max(pages) + 1 if page == self.NewPage else page
            pages[page] = data
            return page

        def deleteByteArray(self, page: int, error: object) -> None:
            del pages[page]

        def flush(self, error: object) -> None:
            pass

        create = destroy = flush

    index = cls.__new__(cls)
    rtree.index.Index.__init__(index, Pages(), properties=rtree.index.Property(**settings))
    index.handle.storage = index.customstorage  # The tree calls it as the handle is freed.
    return index


def _loss(index: Any) -> str | None:
    import rtree.index

    if index.properties.storage == rtree.index.RT_Disk:
        require(not index.properties.overwrite, "loading its pickle would empty its files")
        return None
    return "its pickle is an empty index" if len(index) else None


ROWS = [
    Handle(
        "unpicklable",
        ("rtree.index:Index",),
        "Store PerProcess(function_that_builds_it, *its_arguments) in its place.",
        _reopen,
        loss=_loss,
    ),
]
