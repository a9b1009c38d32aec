"""The inputs of one call on their way through the steps."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, Protocol

from .._transforms.calling import private_copy
from .._transforms.values import Unset, describe
from .history import NO_HISTORY, History
from .parts.instances import Instances
from .parts.kinds import is_image, is_plain_image, is_tv_tensor
from .parts.scene import Scene
from .parts.settings import STANDARD_KEYS, Settings


class _Called(Protocol):
    """The step that the user has called. A lone image never asks for its settings."""

    @property
    def _settings(self) -> Settings: ...


class Sample:
    """`values` holds the inputs as the caller or the last plain callable gave them.

    Catalogue steps take them apart into a `scene`, and queue their work there. For a plain
    callable they are written out again. Until a catalogue step needs them, the values may be
    anything: a path, say, or a target that only a callable can read.
    """

    fuses = True
    _scene: Scene | None = None
    _is_checked = False
    _handed_instances: Instances | None = None  # The objects that the last callable got.
    _handed_format = "xyxy"
    _holds_callers_values = True

    def __init__(
        self, values: tuple[Any, ...], step: _Called, history: History = NO_HISTORY
    ) -> None:
        self.values, self.step, self.history = values, step, history
        has_one_input = _is_one_input(values)
        # Whether a Plan may take the first value: nothing is queued, and nobody traces the call.
        self.is_lone = has_one_input and history is NO_HISTORY
        if not has_one_input and self._has_plain_annotations():
            self._open()

    def take_own_image(self, image: object) -> None:
        self.values, self._holds_callers_values = (image, *self.values[1:]), False

    @cached_property
    def _settings(self) -> Settings:
        return self.step._settings

    @property
    def scene(self) -> Scene:
        scene = self._scene or self._open()
        if not self._is_checked:
            scene.check_before_editing()
            self._is_checked = True
        return scene

    @property
    def has_parts(self) -> bool:
        """False for a single input that is neither an image nor a structure, such as a path."""
        first, *more = self.values
        return bool(more) or is_image(first) or isinstance(first, Mapping | list | tuple)

    @property
    def holds_image(self) -> bool:
        """Whether the steps have begun on an image, or the first input is one."""
        return bool(self._scene) or is_plain_image(self.values[0])

    def _open(self) -> Scene:
        scene = Scene(self.values)
        self._is_checked = _is_one_input(self.values) and is_plain_image(self.values[0])
        if self._is_checked:
            scene.read_lone_image()
        else:
            scene.read(self._settings)
        if self._handed_instances is not None:
            scene.instances.inherit(self._handed_instances)
        if self.history is not NO_HISTORY:
            self.history.add_size(scene.size)
        self._scene, self.is_lone = scene, False
        return scene

    def _has_plain_annotations(self) -> bool:
        target = self.values[-1]
        if not (isinstance(target, Mapping) and is_image(self.values[0])):
            return False
        keys = (*STANDARD_KEYS, *self._settings.declared)
        return any(key in target and not is_tv_tensor(target[key]) for key in keys)

    def _has_boxes(self) -> bool:
        if not isinstance(target := self.values[-1], Mapping):
            return False
        kinds = {"boxes": "boxes", **self._settings.declared}
        return any(target.get(key) is not None for key, kind in kinds.items() if kind == "boxes")

    def flush(self) -> None:
        if self._scene:
            for picture in self._scene.pictures:
                picture.flush()

    def pass_to(self, step: Callable[..., Any], may_write: bool = True) -> None:
        """Call `step` as the pipeline was called, with plain boxes as corners in pixels."""
        is_converted = self._has_boxes() and self._settings.box_format != self._handed_format
        if is_converted and not self._scene and is_image(self.values[0]):
            self._open()
        scene = self._scene
        is_new = scene and (first := scene.parts.get((0,))) and getattr(first, "queued", None)
        boxes = scene.instances.boxes if scene and scene.annotations else None
        if boxes and boxes.output_format != self._settings.output_format:
            self._handed_format = boxes.output_format  # ConvertBoundingBoxFormat has chosen it.
            self._settings = self._settings._replace(output_format=boxes.output_format)
        values = scene.write(self._handed_format) if scene else self.values
        if may_write and self._holds_callers_values:
            self._holds_callers_values = False
            values = (values[0], *private_copy(values[1:])) if is_new else private_copy(values)
        result = step(*values)
        if len(values) > 1 and not isinstance(result, tuple | list):
            raise TypeError(f"expected it to return (image, target), got {describe(result)}")
        # A callable that got boxes returns corners. Boxes that it adds first are in `box_format`.
        if scene and boxes:
            self._handed_instances = scene.instances
            self._settings = self._settings._replace(box_format=self._handed_format)
        self.values, self._scene = (result,) if len(values) == 1 else tuple(result), None
        self.is_lone = _is_one_input(self.values) and self.history is NO_HISTORY

    def result(self) -> tuple[Any, ...]:
        if not self._scene and self._has_boxes() and self._converts_boxes():
            self._open()
        return self._scene.write() if self._scene else self.values

    def _converts_boxes(self) -> bool:
        if is_tv_tensor(self.values[-1].get("boxes")):
            return not isinstance(self._settings.output_format, Unset)
        return self._settings.box_format != self._settings.output_format


def _is_one_input(values: tuple[Any, ...]) -> bool:
    """The number of a class, beside it, does not count."""
    return len(values) == 1 or (len(values) == 2 and type(values[1]) is int)
