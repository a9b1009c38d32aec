"""Crops, margins and mirroring, which need no new pixels until the end."""

import numpy as np

from ...values import Array
from ..pixels import Deferred, mirror


class Canvas:
    """`pixels` at `top` and `left` on a canvas that exists only as numbers, perhaps mirrored."""

    def __init__(self, pixels: Array | Deferred) -> None:
        self.pixels = pixels
        self.height, self.width = pixels.shape[:2]
        self.top = self.left = 0
        self.mirrored = False

    def has_margins(self) -> bool:
        return self.pixels.shape[:2] != (self.height, self.width)

    def crop(self, left: int, top: int, right: int, bottom: int) -> None:
        """Make this rectangle the canvas. Any part of it beyond the old canvas becomes margin."""
        self.height, self.width, old_width = bottom - top, right - left, self.width
        top -= self.top
        left = (old_width - right if self.mirrored else left) - self.left
        rows = slice(max(top, 0), max(top + self.height, 0))
        self.pixels = self.pixels[rows, max(left, 0) : max(left + self.width, 0)]
        self.top, self.left = max(-top, 0), max(-left, 0)

    def mirror(self) -> None:
        self.mirrored = not self.mirrored

    def oriented(self) -> Array:
        """The pixels as they appear on the canvas."""
        pixels = np.asarray(self.pixels)
        return mirror(pixels) if self.mirrored else pixels

    def with_any_spare(self) -> Array:
        """The pixels, not yet mirrored, and perhaps with a spare fourth channel."""
        return self.pixels.with_any_spare() if isinstance(self.pixels, Deferred) else self.pixels

    def occupied(self) -> tuple[slice, slice]:
        """The rows and columns where the pixels appear."""
        height, width = self.pixels.shape[:2]
        left = self.width - self.left - width if self.mirrored else self.left
        return slice(self.top, self.top + height), slice(left, left + width)

    def filled(self, fill: Array) -> Array:
        canvas = np.empty((self.height, self.width, len(fill)), fill.dtype)
        # NumPy broadcasts a whole row far faster than a single pixel.
        canvas.reshape(self.height, -1)[:] = fill[None].repeat(self.width, 0).ravel()
        return canvas
