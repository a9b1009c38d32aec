"""Rows for rasterio, OpenSlide and OpenCV."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from ..._compat.libraries import openslide_path
from ..parts import Parts
from .row import Handle, by_constructor, require
from .same_file import CheckedPath, checked_path

if TYPE_CHECKING:
    import cv2
    import openslide
    import rasterio


def _reopen_raster(raster: rasterio.DatasetReader) -> Parts:
    import rasterio

    require(not raster.closed, "it is closed")
    require(type(raster) is rasterio.DatasetReader, "rasterio.open cannot make a subclass")
    reopen = partial(rasterio.open, driver=raster.driver, **raster.options)
    if raster.name.startswith("file://"):
        return _open_by_address, (reopen, raster.name, checked_path(raster.files[0]))
    return reopen, (checked_path(raster.name),)


def _open_by_address(reopen: Callable[[str], object], address: str, checked: str) -> object:
    """`checked` is only here to be loaded, which checks that the file is still the same."""
    return reopen(address)


def _reopen_slide(slide: openslide.OpenSlide) -> Parts:
    import openslide

    # OpenSlide keeps no file open, so the slide is known by its properties, which hold a hash.
    name = openslide_path(slide)
    path = os.path.abspath(name)
    require(os.path.isfile(path), f"there is no file {name!r} to open again")
    check = partial(_check_slide, path, dict(slide.properties))
    return by_constructor(slide, openslide.OpenSlide, (CheckedPath(path),), then=check)


def _check_slide(path: str, properties: dict[str, str], slide: openslide.OpenSlide) -> None:
    require(dict(slide.properties) == properties, f"{path} is not the slide that was opened")


def _reopen_clahe(clahe: cv2.CLAHE) -> Parts:
    bit_shift = clahe.getBitShift() if hasattr(clahe, "getBitShift") else 0
    return _new_clahe, (clahe.getClipLimit(), clahe.getTilesGridSize(), bit_shift)


def _new_clahe(clip_limit: float, grid: tuple[int, int], bit_shift: int) -> cv2.CLAHE:
    import cv2

    clahe = cv2.createCLAHE(clip_limit, grid)
    if bit_shift:
        clahe.setBitShift(bit_shift)
    return clahe


ROWS = [
    Handle(
        "open-file",
        ("rasterio.io:DatasetReader",),
        "Store PerProcess(rasterio.open, path).",
        _reopen_raster,
        {"rasterio.open": "path"},
    ),
    Handle(
        "open-file",
        (
            "rasterio.io:DatasetWriter",
            "rasterio.io:MemoryFile",
            "rasterio.vrt:WarpedVRT",
            "rasterio:*",
        ),
        "Store PerProcess(function_that_opens_it, path), and open it there for reading only.",
    ),
    Handle(
        "open-file",
        ("openslide:OpenSlide",),
        "Store PerProcess(openslide.OpenSlide, path).",
        _reopen_slide,
        {"openslide.OpenSlide": "path", "openslide.open_slide": "path"},
    ),
    Handle(
        "opencv",
        ("cv2:CLAHE",),
        "Store its recipe, as in PerProcess(cv2.createCLAHE, clipLimit=2.0).",
        _reopen_clahe,
        {"cv2.createCLAHE": "..."},
    ),
    # A capture does not reveal its source, and seeking to a frame is not exact for every codec.
    Handle(
        "opencv",
        ("cv2:VideoCapture",),
        "Store PerProcess(cv2.VideoCapture, path), and seek to the frame in __getitem__: each "
        "worker's capture starts at the first frame.",
        openers={"cv2.VideoCapture": "path"},
    ),
    Handle("opencv", ("cv2:*",), "Store its recipe, as in PerProcess(cv2.SIFT_create)."),
]
