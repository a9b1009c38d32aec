"""Which shared file has which of the parent's memory, so that none is written a second time."""

import array
import bisect
import collections
import functools
import pickle
import weakref
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..parts import Call
from .shared_file import SharedFile
from .tensors import bytes_at, is_cpu_storage, owner_of

_SMALLEST_FILE = 1 << 20  # Less than this is written again with each copy.
_MOST_FILES = 8

_Span = tuple[int, int]  # The first address, and the one after the last.


class _Run:
    """Buffers that overlap or touch in memory, as they must in the file too."""

    file: SharedFile
    offset: int

    def __init__(self, start: int) -> None:
        self.start = self.end = start
        self.owners: list[object] = []

    @property
    def span(self) -> _Span:
        return self.start, self.end

    @property
    def data(self) -> NDArray[np.uint8]:
        return bytes_at(self.start, self.end - self.start, None)


class _Place(NamedTuple):
    file: SharedFile
    offset: int
    owner: weakref.ref[Any]  # When the array goes, this place does.


class KeptFiles:
    """A file never changes, since a worker's map would. It closes when nothing in it is wanted."""

    def __init__(self) -> None:
        self._places: dict[_Span, _Place] = {}  # The most recently used come last.

    def share(self, buffers: list[pickle.PickleBuffer]) -> Call:
        """A call that gives a worker these buffers."""
        views = [np.frombuffer(buffer.raw(), np.uint8) for buffer in buffers]
        starts = [view.__array_interface__["data"][0] for view in views]
        runs: list[_Run] = []
        run_of = {}
        for index in sorted(range(len(views)), key=starts.__getitem__):
            if not runs or starts[index] > runs[-1].end:
                runs.append(_Run(starts[index]))
            run = run_of[index] = runs[-1]
            run.end = max(run.end, starts[index] + len(views[index]))
            run.owners.append(owner_of(buffers[index]))
        self._place(runs)
        files = {file: number for number, file in enumerate({run.file for run in runs})}
        spans = array.array("q")
        for index, view in enumerate(views):
            run = run_of[index]
            spans.extend((files[run.file], run.offset + starts[index] - run.start, len(view)))
        return Call(_views_of, [*files], spans)

    def _place(self, runs: list[_Run]) -> None:
        self._forget_overlapping([run for run in runs if not self._is_unchanged(run)])
        self._forget_wasteful_files()
        groups: dict[str, list[_Run]] = {"arrays": [], "tensors": [], "others": []}
        for run in runs:
            if place := self._places.pop(run.span, None):
                self._places[run.span] = place
                run.file, run.offset, _ = place
            elif run.owners[0] is None:
                groups["others"].append(run)
            else:
                groups["tensors" if any(map(is_cpu_storage, run.owners)) else "arrays"].append(run)
        for kind in ("arrays", "tensors"):
            if sum(run.end - run.start for run in groups[kind]) < _SMALLEST_FILE:
                groups["others"] += groups[kind]
                continue
            for run in _written(groups[kind], holds_tensors=kind == "tensors"):
                forget = functools.partial(_forget, weakref.ref(self), run.span)
                owner = weakref.ref(run.owners[0], forget)
                self._places[run.span] = _Place(run.file, run.offset, owner)
        _written(groups["others"], holds_tensors=False)

    def _is_unchanged(self, run: _Run) -> bool:
        place = self._places.get(run.span)
        return place is not None and place.file.holds(run.data, place.offset)

    def _forget_overlapping(self, runs: list[_Run]) -> None:
        """These are about to be written, and no byte is to be kept twice."""
        ends = [run.end for run in runs]
        for start, end in self._places.copy():
            index = bisect.bisect_right(ends, start)
            if index < len(runs) and runs[index].start < end:
                self._places.pop((start, end), None)

    def _forget_wasteful_files(self) -> None:
        """Those that are half unwanted, and the oldest if there are too many."""
        places = self._places.copy()
        wanted = collections.Counter[SharedFile]()
        for (start, end), place in reversed(places.items()):
            wanted[place.file] += end - start
        kept = [file for file, size in wanted.items() if 2 * size >= file.size][:_MOST_FILES]
        for span, place in places.items():
            if place.file not in kept:
                self._places.pop(span, None)


def _forget(files: weakref.ref[KeptFiles], span: _Span, _: object) -> None:
    if alive := files():
        alive._places.pop(span, None)


def _written(runs: list[_Run], holds_tensors: bool) -> list[_Run]:
    file = SharedFile([run.data for run in runs], holds_tensors)
    for run, offset in zip(runs, file.offsets, strict=True):
        run.file, run.offset = file, offset
    return runs


def _views_of(files: list[memoryview], spans: "array.array[int]") -> list[memoryview]:
    rows = zip(spans[::3], spans[1::3], spans[2::3], strict=True)
    return [files[file][start : start + size] for file, start, size in rows]
