"""The record of what the steps did to one sample, from which a Trace is made."""

from collections import deque
from collections.abc import Sequence
from typing import Any

from .._transforms.imaging.geometry.move import Move
from .._transforms.imaging.pixels import Size
from .._transforms.values import Array


class History:
    def __init__(self) -> None:
        self.draws: list[tuple[str, dict[str, Any] | None]] = []
        self.keypoint_swaps: list[Sequence[Sequence[int]]] = []
        self.matrices: list[Array] = []
        self.sizes: list[Size] = []
        self.has_unknown_move = False

    def add_size(self, size: Size) -> None:
        """Note the size of an image that came from the caller or from a plain callable."""
        if self.sizes and self.sizes[-1] != size:
            self.has_unknown_move = True
        self.sizes.append(size)

    def add_move(self, move: Move) -> None:
        self.matrices.append(move.matrix)
        self.sizes.append(move.after)


class _Forgetful(History):
    """For a call that nobody traces."""

    def __init__(self) -> None:
        nowhere: Any = deque(maxlen=0)
        self.draws = self.keypoint_swaps = self.matrices = self.sizes = nowhere


NO_HISTORY = _Forgetful()
