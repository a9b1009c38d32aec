"""An image and its target on their way through the steps."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from .._transforms.calling import private_copy
from .._transforms.imaging.fused_image import FusedImage
from .._transforms.imaging.geometry.move import Move
from .._transforms.imaging.pixels import Recolor, Size
from .history import History
from .instances import Instances
from .kinds import is_image, read_image, write_image, write_palette_image
from .settings import Settings
from .target import Target, is_target


class Opened(NamedTuple):
    image: FusedImage
    target: Target


class Sample:
    """The state of one call of a pipeline.

    `values` holds the image and any target, as the caller or the last plain callable gave them.
    Catalogue steps `open` the values, and queue their work. For a plain callable, `hand_over`
    writes them out again, and `take_back` receives its result. Until a catalogue step needs them,
    the values may be anything: a path, say, or a target that only a callable can read.
    """

    def __init__(self, values: tuple[Any, ...], settings: Settings) -> None:
        self.values, self._settings = values, settings
        self.fuses, self.as_tensors = True, False
        self.has_new_colors = False  # If so, a palette image cannot keep its palette.
        self._opened: Opened | None = None
        self._handed_instances: Instances | None = None  # The objects that the last callable got.
        self._holds_callers_values = True
        self.history = History()
        self.open_if_possible()

    def open_if_possible(self) -> None:
        if is_image(self.values[0]) and all(map(is_target, self.values[1:])):
            self.open()

    def open(self) -> Opened:
        if self._opened is None:
            image = FusedImage(read_image(self.values[0]))
            target = Target(self.values[1] if self.values[1:] else None, image.size, self._settings)
            if self._handed_instances is not None:
                target.instances.inherit_visibility(self._handed_instances)
            self._opened = Opened(image, target)
            self.history.add_size(image.size)
        return self._opened

    @property
    def image(self) -> FusedImage:
        return self.open().image

    @property
    def target(self) -> Target:
        return self.open().target

    @property
    def instances(self) -> Instances:
        return self.target.instances

    @property
    def size(self) -> Size:
        return self.image.size

    def move(self, move: Move) -> None:
        for part in self.open():
            part.move(move)
        self.history.add_move(move)

    def recolor(self, function: Recolor, per_channel: bool = False) -> None:
        self.image.recolor(function, per_channel)
        self.has_new_colors = True

    def swap_keypoints(self, pairs: Sequence[Sequence[int]]) -> None:
        self.instances.swap_keypoints(pairs)
        self.history.keypoint_swaps.append(pairs)

    def flush(self) -> None:
        if self._opened:
            self.image.flush()

    def hand_over(self) -> tuple[object, ...]:
        """The values for a plain callable, which may change them. Boxes are corners in pixels."""
        if self._settings.box_format != "xyxy" and self._has_boxes():
            self.open_if_possible()
        values = self._write("xyxy")
        if self._holds_callers_values:
            self._holds_callers_values = False
            image, *target = values
            return (image if self._opened else private_copy(image)), *private_copy(target)
        return values

    def take_back(self, values: tuple[object, ...]) -> None:
        """Continue with the values that a plain callable returned."""
        # A callable that got boxes returns corners. Boxes that it adds first are in `box_format`.
        if self._opened and self._has_boxes():
            self._handed_instances = self.instances
            self._settings = self._settings._replace(box_format="xyxy")
        self.values, self._opened = values, None
        self.as_tensors = self.has_new_colors = False

    def result(self) -> tuple[object, ...]:
        if self._settings.box_format != self._settings.output_format and self._has_boxes():
            self.open()
        return self._write(self._settings.output_format)

    def _has_boxes(self) -> bool:
        target = self.values[-1]
        return isinstance(target, Mapping) and target.get("boxes") is not None

    def _write(self, box_format: str) -> tuple[object, ...]:
        if self._opened is None:
            return self.values
        (image, target), original = self._opened, self.values[0]
        if self.values[1:]:
            written = write_image(original, image, self.as_tensors)
            return written, target.write(box_format, self.as_tensors)
        if getattr(original, "mode", None) == "P" and not (self.as_tensors or self.has_new_colors):
            return (write_palette_image(original, target.moves),)
        return (write_image(original, image, self.as_tensors),)
