"""Steps for PIL images."""

from collections.abc import Callable
from functools import cached_property
from typing import IO, TYPE_CHECKING, Literal, TypeAlias, get_args

from .._transforms.checks import check_choice, check_flag
from .step import Step

if TYPE_CHECKING:
    from pathlib import Path

    from PIL.Image import Image

_Mode: TypeAlias = Literal[
    "1", "L", "LA", "P", "RGB", "RGBA", "CMYK", "YCbCr", "LAB", "HSV", "I", "I;16", "F"
]
MODES = get_args(_Mode)


class ConvertMode(Step):
    """`image.convert(mode)`.

    Args:
        mode: One of PIL's modes, such as "RGB" or "L".
        copy: If False, an image already in that mode passes as it is.
    """

    _expected_input = "a PIL image"
    mode: _Mode = "RGB"
    copy: bool = True

    def validate(self) -> None:
        check_choice("mode", self.mode, MODES)
        check_flag("copy", self.copy)

    def _apply(self, x: "Image") -> "Image":
        return x.convert(self.mode) if self.copy or x.mode != self.mode else x


class OpenImage(Step):
    """`Image.open(path).convert(mode)`.

    Args:
        mode: One of PIL's modes, such as "RGB" or "L".
    """

    _expected_input = "a path or a binary file"
    mode: _Mode = "RGB"

    def validate(self) -> None:
        check_choice("mode", self.mode, MODES)

    def _apply(self, x: "str | Path | IO[bytes]") -> "Image":
        return self._open(x).convert(self.mode)

    @cached_property
    def _open(self) -> Callable[..., "Image"]:
        from PIL import Image

        return Image.open
