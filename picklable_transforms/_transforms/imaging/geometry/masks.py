"""Taking masks through a run of moves, at once and by the nearest pixel."""

from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache, reduce
from typing import TypeAlias

import numpy as np

from ...values import Array
from ..pixels import Size, Window, slices, whole
from .move import Move, joined_with_later, scaling
from .warp import nearest, paint

_BAND_ROWS = 16  # `_bounds` scans this many rows at a time, which is twice as fast as single rows.


# The pixels of a mask that may be other than 0, and where they are.
Patch: TypeAlias = tuple[Array, Window]


class MaskMover:
    """Takes masks through `moves`, onto a final canvas of `size`.

    The geometry is computed when the first mask needs it, so a target without masks costs nothing.
    """

    def __init__(self, moves: Sequence[Move], size: Size) -> None:
        self._moves, self.size = moves or [Move(scaling(), size, size)], size

    @cached_property
    def _moves_to_end(self) -> list[Move]:
        return joined_with_later(self._moves)

    @cached_property
    def _window(self) -> Window:
        """The part of the result that can show a mask: what lay on every canvas along the way."""
        return reduce(
            _overlap, (move.destination(whole(move.before)) for move in self._moves_to_end)
        )

    @cached_property
    def _outside(self) -> Array | None:
        """Which pixels of `_window` still come from outside some canvas, as after a rotation."""
        by_move = (move.outside_source(self._window) for move in self._moves_to_end)
        found = [outside for outside in by_move if outside is not None]
        return reduce(np.logical_or, found) if found else None

    def patch(self, mask: Array) -> Patch:
        """Move an H x W mask. As it is mostly 0, it is read only within its own bounds."""
        if bounds := _bounds(mask):
            window = _overlap(self._moves_to_end[0].destination(bounds), self._window)
            if all(window):
                return self._moved(mask[..., None], window, 0)[..., 0], window
        return mask[:0, :0], whole((0, 0))

    def margins(self) -> Iterator[Array | None]:
        """For each move, the pixels that it has filled. A later one may cover them."""
        return (move.outside_source(whole(self.size)) for move in self._moves_to_end)

    def semantic(self, mask: Array, fill: float) -> Array:
        """Move one H x W x C mask. The result is `fill` outside the image."""
        moved = np.full((*self.size, mask.shape[2]), fill, mask.dtype)
        if all(self._window) and moved.size:
            moved[slices(self._window)] = self._moved(mask, self._window, fill)
        return moved

    def _moved(self, mask: Array, window: Window, fill: float) -> Array:
        part = nearest(mask, self._moves_to_end[0], window)
        if self._outside is not None:
            rows, columns = self._window
            outside = self._outside[slices(window, rows.start, columns.start)]
            part = np.ascontiguousarray(part)
            paint(part, outside, [fill] * mask.shape[2])
        return part


def _bounds(mask: Array) -> Window | None:
    """A window that holds every non-zero pixel of `mask`, or None if there is none."""
    is_set = (mask if mask.itemsize == 1 else mask != 0).view(np.uint8)
    bands = _span(np.maximum.reduceat(is_set.ravel(), _band_starts(*mask.shape)))
    if not bands:
        return None
    top, bottom = _BAND_ROWS * bands.start, _BAND_ROWS * bands.stop
    return range(top, bottom), _span(np.maximum.reduce(is_set[top:bottom]))


def _span(values: Array) -> range:
    """From the first to the last of these bytes that is not 0. Python finds them faster."""
    data = values.tobytes()
    return range(len(data) - len(data.lstrip(b"\0")), len(data.rstrip(b"\0")))


@lru_cache(maxsize=1)
def _band_starts(height: int, width: int) -> Array:
    return np.arange(0, height * width, _BAND_ROWS * width)


def _overlap(first: Window, second: Window) -> Window:
    (rows, columns), (other_rows, other_columns) = first, second
    return (
        range(max(rows.start, other_rows.start), min(rows.stop, other_rows.stop)),
        range(max(columns.start, other_columns.start), min(columns.stop, other_columns.stop)),
    )
