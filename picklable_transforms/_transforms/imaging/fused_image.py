"""An image that takes any number of moves and colour changes, and is resampled once."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ..values import Array
from .geometry.move import Move, joined_with_later
from .geometry.shrink import read_for
from .geometry.warp import interpolate, nearest, paint, with_spare_if_faster
from .lazy_image import LazyImage
from .pixels import Deferred, Recolor, Unread, Window, whole, without_spare


class FusedImage:
    """Queues moves and colour changes, so that the image is interpolated only once.

    `lazy` handles the edits that need no interpolation: crops, pads, flips and colours. A move that
    interpolates replaces `lazy` with one over Deferred pixels, so a later crop still saves work. A
    second such move goes back to `_source`, and joins all the moves since then into one warp.
    """

    is_untouched = True
    _source: Array | Unread | None = None  # The pixels that the pending resampling reads.
    _edits: list[Move | Recolor]  # The edits since then.

    def __init__(self, pixels: Array | Deferred) -> None:
        self.lazy = LazyImage(pixels)
        height, width, self.channels = pixels.shape
        self.size, self.dtype = (height, width), pixels.dtype

    def recolor(self, function: Recolor) -> None:
        """Queue a function that treats each pixel alone, and returns a new array like its input."""
        self.lazy.colors.recolor(function)
        self.is_untouched = False
        if self._source is not None:
            self._edits.append(function)

    def recolor_channels(self, function: Recolor, dtype: np.dtype[Any]) -> None:
        """The same for a function that treats each channel alone, is reused, and gives `dtype`."""
        self.lazy.colors.recolor_channels(function, dtype)
        self.dtype, self.is_untouched = dtype, False
        if self._source is not None:
            self._edits.append(function)

    def move(self, move: Move) -> None:
        for part in move.parts():
            if not part.is_exact:
                self._resample(part)
            elif not part.is_identity:
                self._rearrange(part)

    def end_run(self) -> None:
        """Make a later move start from the result of the edits so far."""
        self._source = None

    def flush(self) -> None:
        self.lazy.flush()
        self.end_run()

    def _rearrange(self, move: Move) -> None:
        """Apply a move of whole pixels: a crop, a pad, a flip or a quarter turn."""
        if self._source is not None:
            self._edits.append(move)
        (a, b, left), (c, d, top), _ = move.rows
        if move.swaps_axes:
            self.lazy = LazyImage(self.lazy.flush().swapaxes(0, 1))
        if c + d < 0:
            self.lazy = LazyImage(self.lazy.flush()[::-1])
            top -= self.lazy.canvas.height
        if a + b < 0:
            self.lazy.canvas.mirror()
            left -= self.lazy.canvas.width
        self.size, self.is_untouched = move.after, False
        (height, width), canvas, top, left = move.after, self.lazy.canvas, int(top), int(left)
        pads = max(top, left) > 0 or top + canvas.height < height or left + canvas.width < width
        if pads and self.lazy.colors.fill != move.fill:
            self.lazy.place(top, left, height, width, move.fill)
        else:
            canvas.crop(-left, -top, width - left, height - top)

    def _resample(self, move: Move) -> None:
        """Defer a move that interpolates, joined with the edits since `_source`."""
        averages = self._source is not None and move.antialias and move.shrinks
        if averages and not all(isinstance(edit, Move) for edit in self._edits):
            self.end_run()  # Averaging the pixels before the queued colour steps changes colours.
        if self._source is None:
            self._source, self._edits = self.lazy.flush_for_resampling(), []
        self._edits.append(move)
        self.size, self.is_untouched = move.after, False
        make = partial(_render, self._source, self.channels, tuple(self._edits))
        rows, columns = _window_with_image(move)
        self.lazy = LazyImage(Deferred(make, (rows, columns), self.channels, self.dtype))
        if (len(rows), len(columns)) != move.after:
            self.lazy.place(rows.start, columns.start, *move.after, move.fill)


def moved(pixels: Array | Unread, move: Move) -> Array:
    """`pixels` after one move, as a FusedImage would give them."""
    if move.is_exact or len(move.parts()) > 1:
        image = FusedImage(pixels)
        image.move(move)
        return image.lazy.flush()
    channels = pixels.shape[2]
    return without_spare(_render(pixels, channels, [move], whole(move.after)), channels)


def _window_with_image(move: Move) -> Window:
    """The part of the result that can show the image. Colour steps skip the fill around it."""
    if move.keeps_everything or move.antialias:
        return whole(move.after)
    blur = 2  # In pixels: how far the widest interpolation reads.
    height, width = move.before
    return move.destination((range(-blur, height + blur), range(-blur, width + blur)))


def _render(
    source: Array | Unread, channels: int, edits: Sequence[Move | Recolor], window: Window
) -> Array:
    """`window` of the result: one resampling, and then the fills and colour changes in order."""
    moves = [edit for edit in edits if isinstance(edit, Move)]
    total, *moves_to_end = joined_with_later(moves)
    if isinstance(source, Unread):
        source, total = read_for(source, total, is_filled=not moves[0].is_resize)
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
