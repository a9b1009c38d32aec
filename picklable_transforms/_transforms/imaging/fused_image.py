"""An image that takes any number of moves and colour changes, and is resampled once."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ..values import Array
from .color.queue import to_float32
from .geometry.move import Move, joined_with_later
from .geometry.warp import interpolate, nearest, paint, with_spare_if_faster
from .lazy_image import LazyImage
from .pixels import Deferred, Recolor, Size, Window, whole, without_spare


class FusedImage:
    """Queues moves and colour changes, so that the image is interpolated only once.

    `lazy` handles the edits that need no interpolation: crops, pads, flips and colours. A move that
    interpolates replaces `lazy` with one over Deferred pixels, so a later crop still saves work. A
    second such move goes back to `_source`, and joins all the moves since then into one warp.
    """

    def __init__(self, pixels: Array | Deferred) -> None:
        self.lazy = LazyImage(pixels)
        self._source: Array | None = None  # The pixels that the pending resampling reads.
        self._edits: list[Move | Recolor] = []  # The edits since `_source` was last set.

    @property
    def size(self) -> Size:
        return self.lazy.canvas.height, self.lazy.canvas.width

    @property
    def channels(self) -> int:
        return self.lazy.channels

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.lazy.colors.dtype

    def is_untouched(self) -> bool:
        return not self._edits

    def to_float(self) -> None:
        self.lazy.colors.to_float()
        self._edits.append(to_float32)

    def recolor(self, function: Recolor, per_channel: bool = False) -> None:
        """Queue a function that treats each pixel alone, and returns a new array like its input."""
        colors = self.lazy.colors
        (colors.recolor_channels if per_channel else colors.recolor)(function)
        self._edits.append(function)

    def move(self, move: Move) -> None:
        for part in move.parts():
            if not part.is_exact:
                self._resample(part)
            elif not part.is_identity:
                self._rearrange(part)
                self._edits.append(part)

    def flush(self) -> None:
        """Carry out the queued edits, so that a later move starts from their result."""
        self.lazy.flush()
        self._source = None

    def _rearrange(self, move: Move) -> None:
        """Apply a move of whole pixels: a crop, a pad, a flip or a quarter turn."""
        (a, b, left), (c, d, top) = move.matrix[:2].astype(int).tolist()
        if move.swaps_axes:
            self.lazy = LazyImage(self.lazy.flush().swapaxes(0, 1))
        if c + d < 0:
            self.lazy = LazyImage(self.lazy.flush()[::-1])
            top -= self.size[0]
        canvas = self.lazy.canvas
        if a + b < 0:
            canvas.mirror()
            left -= canvas.width
        height, width = move.after
        pads = max(top, left) > 0 or top + canvas.height < height or left + canvas.width < width
        if pads and self.lazy.colors.fill != move.fill:
            self.lazy.place(top, left, height, width, move.fill)
        else:
            canvas.crop(-left, -top, width - left, height - top)

    def _resample(self, move: Move) -> None:
        """Defer a move that interpolates, joined with the edits since `_source`."""
        if move.antialias and move.shrinks and not all(isinstance(it, Move) for it in self._edits):
            # Joining would average the pixels before the queued colour steps, and change colours.
            self._source = None
        if self._source is None:
            self._source, self._edits = self.lazy.flush_with_any_spare(), []
        self._edits.append(move)
        make = partial(_render, self._source, self.channels, tuple(self._edits))
        rows, columns = _window_with_image(move)
        self.lazy = LazyImage(Deferred(make, (rows, columns), self.channels, self.dtype))
        if (rows, columns) != whole(move.after):
            self.lazy.place(rows.start, columns.start, *move.after, move.fill)


def _window_with_image(move: Move) -> Window:
    """The part of the result that can show the image. Colour steps skip the fill around it."""
    if move.keeps_everything or move.antialias:
        return whole(move.after)
    blur = 2  # In pixels: how far the widest interpolation reads.
    height, width = move.before
    return move.destination((range(-blur, height + blur), range(-blur, width + blur)))


def _render(source: Array, channels: int, edits: Sequence[Move | Recolor], window: Window) -> Array:
    """`window` of the result: one resampling, and then the fills and colour changes in order."""
    moves = [edit for edit in edits if isinstance(edit, Move)]
    total, *moves_to_end = joined_with_later(moves)
    if total.interpolation == "nearest":
        pixels = nearest(without_spare(source, channels), total, window)
        paint(pixels, total.outside_source(window), total.fill)
    else:
        source = with_spare_if_faster(source, total, window)
        pixels = interpolate(source, total, window, None if moves[0].is_resize else total.fill)
    if edits[1:]:
        pixels = without_spare(pixels, channels)
    for edit in edits[1:]:
        if isinstance(edit, Move):
            paint(pixels, moves_to_end.pop(0).outside_source(window), edit.fill)
        else:
            pixels = edit(pixels)
    return pixels
