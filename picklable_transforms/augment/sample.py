"""An image and its target on their way through the steps."""

from collections.abc import Sequence
from typing import Any

from ..imaging.fused_image import FusedImage
from ..imaging.geometry.move import Move
from ..imaging.pixels import Size
from .history import History
from .instances import Instances
from .kinds import is_image, read_image, write_image
from .settings import Settings
from .target import Target


class Sample:
    """`values` is the image and any target, as the caller or a step of the user's own gave them.

    They are read when a step first needs them, so a step of the user's own may get a path, or
    return something that is no image.
    """

    def __init__(self, values: tuple[Any, ...], settings: Settings) -> None:
        self.values, self._settings = values, settings
        self.fuses, self.as_tensors = True, False
        self._opened: tuple[FusedImage, Target] | None = None
        self._earlier: Instances | None = None
        self.history = History()
        self.open_if_image()

    def open_if_image(self) -> None:
        if is_image(self.values[0]):
            self._open()

    def _open(self) -> tuple[FusedImage, Target]:
        if self._opened is None:
            image = FusedImage(read_image(self.values[0]))
            target = Target(self.values[1] if self.values[1:] else None, image.size, self._settings)
            if self._earlier is not None:
                target.instances.inherit_visibility(self._earlier)
            self._opened = image, target
            self.history.saw(image.size)
        return self._opened

    @property
    def image(self) -> FusedImage:
        return self._open()[0]

    @property
    def instances(self) -> Instances:
        return self._open()[1].instances

    @property
    def size(self) -> Size:
        return self.image.size

    def move(self, move: Move) -> None:
        for part in self._open():
            part.move(move)
        self.history.moved(move)

    def swap_keypoints(self, pairs: Sequence[Sequence[int]]) -> None:
        self.instances.swap_keypoints(pairs)
        self.history.keypoint_swaps.append(pairs)

    def flush(self) -> None:
        if self._opened:
            self.image.flush()

    def hand_over(self) -> tuple[Any, ...]:
        """The values for a step of the user's own, with boxes as corners in pixels."""
        return self._write("xyxy")

    def take_back(self, values: tuple[Any, ...]) -> None:
        if self._opened:
            self._earlier = self.instances
            self._settings = self._settings._replace(box_format="xyxy")
        self.values, self._opened, self.as_tensors = values, None, False

    def result(self) -> tuple[Any, ...]:
        if self._settings.box_format != self._settings.output_format:
            self._open()
        return self._write(self._settings.output_format)

    def _write(self, box_format: str) -> tuple[Any, ...]:
        if self._opened is None:
            return self.values
        image = write_image(self.values[0], self.image, self.as_tensors)
        if len(self.values) == 1:
            return (image,)
        return image, self._opened[1].write(box_format, self.as_tensors)
