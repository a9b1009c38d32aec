"""Taking a tensor through a Move in torch: on any device, with any leading axes, with gradients."""

from typing import Any

import numpy as np

from ..pixels import whole
from .move import Move, move_points


def warp_tensor(tensor: Any, move: Move) -> Any:
    """`tensor` is ... x H x W. A fill of several values goes along the axis before H."""
    import torch
    from torch.nn import functional

    planes = tensor.reshape(1, -1, *move.before)
    planes = planes if planes.dtype is torch.float64 else planes.float()
    if move.antialias and move.is_resize and move.interpolation != "nearest":
        moved = functional.interpolate(planes, move.after, mode=move.interpolation, antialias=True)
    else:
        centres = np.indices(move.after)[::-1].transpose(1, 2, 0) + 0.5
        grid = move_points(move.inverse, centres) / move.before[::-1] * 2 - 1
        moved = functional.grid_sample(
            planes, planes.new_tensor(grid[None]), move.interpolation, "border", align_corners=False
        )
    moved = moved.reshape(*tensor.shape[:-2], *move.after)
    if (outside := move.outside_source(whole(move.after))) is not None:
        fill = moved.new_tensor(move.fill).view(-1, 1, 1).squeeze(0)
        moved = torch.where(torch.from_numpy(outside).to(moved.device), fill, moved)
    if not tensor.is_floating_point() and tensor.dtype is not torch.bool:
        limits = torch.iinfo(tensor.dtype)
        moved = moved.round().clamp(limits.min, limits.max)
    return moved.to(tensor.dtype)
