"""Thinning a scene to an even density."""

import math
from typing import Literal, TypeAlias, get_args

import numpy as np

from .._transforms.checks import check_choice
from .._transforms.randomness import Rng
from .._transforms.values import Array
from .arguments import Triple, as_triple, check_above_zero, check_triple
from .clouds import Clouds, check_finite
from .step import Step

_Pick: TypeAlias = Literal["random", "first"]


class VoxelSample(Step):
    """Keep one point of each cell of a grid, unchanged and in their order.

    Args:
        size: The side of a cell, in the cloud's units; above 0. One number, or one each for x, y
            and z. A point's cell is `floor(xyz / size)`, computed in float64.
        pick: A "random" point of each cell, or the "first", for evaluation.
    """

    size: Triple
    pick: _Pick = "random"

    def validate(self) -> None:
        check_triple("size", self.size)
        check_above_zero("size", self.size)
        check_choice("pick", self.pick, get_args(_Pick))

    def _apply(self, clouds: Clouds, rng: Rng) -> None:
        scene = clouds.only_cloud()
        if not len(scene):
            return
        cells = scene[:, :3].T.astype(np.float64, order="C")  # float32 would merge far-off cells.
        cells /= as_triple(self.size)[:, None]
        order, is_new_cell = _sort_by_cell(np.floor(cells, out=cells))
        picks = np.flatnonzero(np.concatenate([[True], is_new_cell]))
        if self.pick == "random":
            picks += (rng.random(len(picks)) * np.diff(picks, append=len(scene))).astype(np.intp)
        is_kept = np.zeros(len(scene), bool)
        is_kept[order[picks]] = True
        clouds.select(np.flatnonzero(is_kept)[None])


def _sort_by_cell(cells: Array) -> tuple[Array, Array]:
    """The stable order that sorts the 3 x N `cells`, and where a new cell begins in that order.

    The second array has N - 1 flags, one for each point after the first.
    """
    bounds = np.array([cells.min(axis=1), cells.max(axis=1)])
    check_finite(bounds)
    lows, highs = ([*map(int, row)] for row in bounds.tolist())
    spans = [high - low + 1 for low, high in zip(lows, highs, strict=True)]
    count = cells.shape[1]
    row_bits = count.bit_length()
    if max(math.prod(spans) << row_bits, -min(lows), max(highs)) >= 2**63:
        order = np.lexsort(cells[::-1])
        return order, np.count_nonzero(np.diff(cells[:, order]), axis=0) > 0
    # Pack each point's cell and row into one integer, which sorts many times faster than lexsort.
    keys = np.zeros(count, np.int64)
    for values, low, span in zip(cells, lows, spans, strict=True):
        keys *= span
        keys += values.astype(np.int64) - low
    keys <<= row_bits
    keys |= np.arange(count)
    keys.sort()
    return keys & ((1 << row_bits) - 1), np.diff(keys >> row_bits) != 0
