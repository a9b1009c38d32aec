"""An image whose edits are queued, so that each pixel is touched as seldom as possible."""

import cv2
import numpy as np

from ..values import Array
from .color.queue import ColorQueue
from .geometry.canvas import Canvas
from .geometry.resample import MIN_SHRINK_TO_PICK, Axis, resample
from .pixels import BYTE, FEW_PIXELS, FLOAT32, Color, Deferred, Unread
from .process import prepare_process

_RESIZABLE = ("uint8", "uint16", "int16", "float32", "float64")


class LazyImage:
    """An image as a queue of colour changes, `colors`, and a place on a `canvas`.

    Steps edit `colors` and `canvas` directly, and call the methods here for work that involves
    both. No array is ever changed in place.
    """

    def __init__(self, image: Array | Deferred) -> None:
        prepare_process()  # Every image of both catalogues passes through here.
        self._is_flat = len(image.shape) == 2
        self._start_from(np.atleast_3d(image) if self._is_flat else image)
        self._is_borrowed = True  # The pixels are the caller's, so `render` must copy them.

    def _start_from(self, pixels: Array | Deferred) -> None:
        self.channels = pixels.shape[2]
        self.canvas = Canvas(pixels)
        self.colors = ColorQueue(pixels.dtype, self.channels)
        self._is_borrowed = False

    def place(self, top: int, left: int, height: int, width: int, fill: Color) -> None:
        """Put the image on a new canvas, which cuts off whatever sticks out."""
        if self.canvas.has_margins():
            self.flush()
        self.canvas.crop(-left, -top, width - left, height - top)
        self.colors.fill = fill

    def resize(self, height: int, width: int) -> None:
        """Resize the canvas bilinearly, with the result that cv2.resize would give."""
        dtype = self.colors.dtype
        if dtype != FLOAT32 and dtype.name not in _RESIZABLE:
            raise TypeError(f"expected a dtype among {_RESIZABLE}, got {dtype}")
        if dtype != FLOAT32 or self.channels > 4:
            self.flush()  # Only cv2.resize itself rounds integers as cv2.resize does.
        canvas, colors = self.canvas, self.colors
        is_large = (
            canvas.height > MIN_SHRINK_TO_PICK * height or canvas.width > MIN_SHRINK_TO_PICK * width
        )
        if canvas.has_margins() or (is_large and colors.functions):
            self._resample(height, width)
        else:
            self._resume_from(cv2.resize(colors.run_functions(canvas.oriented()), (width, height)))

    def _resample(self, height: int, width: int) -> None:
        """Resize without building the margins. They stay unbuilt, so the LinearMap skips them."""
        canvas, colors = self.canvas, self.colors
        rows = Axis(canvas.top, canvas.pixels.shape[0], canvas.height, height)
        columns = Axis(canvas.left, canvas.pixels.shape[1], canvas.width, width)
        fill, mirrored = colors.fill or [0.0] * self.channels, canvas.mirrored
        if rows.count and columns.count:
            border, source = colors.before_map(fill), np.asarray(canvas.pixels)
            pixels = resample(source, rows, columns, mirrored, border, colors.run_functions)
        else:
            pixels = np.empty((0, 0), np.float32)
        self._resume_from(pixels)
        left = width - columns.first - columns.count if mirrored else columns.first
        self.place(rows.first, left, height, width, fill)

    def _resume_from(self, pixels: Array) -> None:
        """Start again from `pixels`, which have had the colour functions but not the LinearMap."""
        waiting_map = self.colors.map
        self._start_from(pixels.reshape(*pixels.shape[:2], self.channels))
        self.colors.map = waiting_map

    def flush(self) -> Array:
        """Carry out all queued edits and return the pixels, which may be a view of the input."""
        canvas, colors = self.canvas, self.colors
        colors.close_map()
        if canvas.has_margins():
            pixels = canvas.filled(np.array(colors.fill, colors.dtype))
            if canvas.pixels.size:
                pixels[canvas.occupied()] = colors.run_functions(canvas.oriented())
        else:
            pixels = colors.run_functions(canvas.oriented())
        is_borrowed = self._is_borrowed and _is_view_of(canvas.pixels, pixels)
        self._start_from(pixels)
        self._is_borrowed = is_borrowed
        return pixels

    def flush_for_resampling(self) -> Array | Unread:
        """As `flush`, but pixels that need no work may stay unread, or keep a spare channel."""
        canvas, colors = self.canvas, self.colors
        if colors.functions or colors.map or canvas.has_margins() or canvas.mirrored:
            return self.flush()
        return canvas.pixels if isinstance(canvas.pixels, Unread) else canvas.with_any_spare()

    def render(self) -> Array:
        """The image, in an array that a later step may change in place."""
        pixels = self.flush()
        if self._is_borrowed:
            pixels = pixels.copy()
            self._start_from(pixels)
        return pixels[..., 0] if self._is_flat else pixels

    def render_planes(self) -> Array:
        """The image as a new C x H x W array."""
        canvas, colors = self.canvas, self.colors
        colors.close_map()
        planes = occupied = np.empty((self.channels, canvas.height, canvas.width), colors.dtype)
        if canvas.has_margins():
            rows, columns = canvas.occupied()
            occupied = planes[:, rows, columns]
            fill = np.array(colors.fill, colors.dtype)[:, None, None]
            if canvas.height * canvas.width <= FEW_PIXELS:
                planes[:] = fill
            else:
                planes[:, : rows.start] = planes[:, rows.stop :] = fill
                planes[:, rows, : columns.start] = planes[:, rows, columns.stop :] = fill
        if canvas.pixels.size:
            colors.write_planes(canvas.with_any_spare(), occupied, canvas.mirrored)
        return planes

    def mean_color(self) -> Array:
        """The mean of each channel over the whole canvas, without building its margins."""
        canvas, colors = self.canvas, self.colors
        if not canvas.pixels.size:
            return np.array(colors.fill)
        colors.close_map()
        canvas.pixels = pixels = colors.run_functions(np.asarray(canvas.pixels))
        self.colors = ColorQueue(colors.dtype, self.channels)  # The functions must not run twice.
        self.colors.fill = colors.fill
        if pixels.dtype in (BYTE, FLOAT32) and self.channels <= 4:
            mean = np.array(cv2.mean(pixels)[: self.channels])
        else:
            mean = pixels.mean(axis=(0, 1), dtype=np.float64)
        share = pixels.shape[0] * pixels.shape[1] / (canvas.height * canvas.width)
        return mean if share == 1 else share * mean + (1 - share) * np.array(colors.fill)


def _is_view_of(source: Array | Deferred, pixels: Array) -> bool:
    return isinstance(source, np.ndarray) and np.may_share_memory(source, pixels)
