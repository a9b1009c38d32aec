"""Steps for the colours of points."""

from collections.abc import Sequence

from .._transforms.randomness import Rng
from .arguments import Triple, as_triple, check_above_zero, check_columns, check_triple, columns_in
from .clouds import Clouds
from .step import Step


class NormalizeColor(Step):
    """`(rgb - mean) / std`. The defaults take 0..255 to 0..1; `mean=std=127.5` gives -1..1.

    Args:
        mean: One number or three, in the units of the colours.
        std: One number or three, in the same units; above 0.
        columns: The three columns that hold the colours.
    """

    mean: Triple = 0
    std: Triple = 255
    columns: Sequence[int] = (3, 4, 5)

    def validate(self) -> None:
        check_triple("mean", self.mean)
        check_triple("std", self.std)
        check_above_zero("std", self.std)
        check_columns("columns", self.columns)

    def _apply(self, clouds: Clouds, rng: Rng) -> None:
        dtype, columns = clouds.xyz.dtype, columns_in(clouds.points, "colours", self.columns)
        means, stds = as_triple(self.mean).astype(dtype), as_triple(self.std).astype(dtype)
        points = clouds.points = clouds.points.copy()
        for column, mean, std in zip(columns, means, stds, strict=True):
            points[..., column] = (points[..., column] - mean) / std
