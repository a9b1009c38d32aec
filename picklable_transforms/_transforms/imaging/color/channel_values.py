"""Arguments such as a mean: one number, or one for each channel."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ...values import NUMERIC_KINDS
from ..pixels import Color

ChannelValues: TypeAlias = ArrayLike


def check_channel_values(name: str, values: object) -> None:
    array = np.asarray(values)
    if array.dtype.kind not in NUMERIC_KINDS:
        raise TypeError(f"expected {name} to be a number or one per channel, got {values!r}")
    if not array.size or array.shape[:-1] not in ((), (1,), (1, 1)):
        raise ValueError(f"expected {name} to be a number or one per channel, got {values!r}")
    if not np.isfinite(array).all():
        raise ValueError(f"expected {name} to be finite, got {values!r}")


def check_std(std: object) -> None:
    check_channel_values("std", std)
    if not np.asarray(std).all():
        raise ValueError(f"expected std to be non-zero, got {std!r}")


def for_channels(name: str, values: Any, channels: int) -> Color:
    """`values` as a list with one number per channel. A single number is repeated."""
    if type(values) is tuple and type(values[0]) in (int, float):
        floats = list(values)
    else:
        floats = [values] if type(values) in (int, float) else np.ravel(values).tolist()
    if len(floats) not in (1, channels):
        raise ValueError(
            f"expected {name} to have one value, or {channels} (one per channel of the "
            f"image), got {len(floats)}"
        )
    return floats * (channels // len(floats))
