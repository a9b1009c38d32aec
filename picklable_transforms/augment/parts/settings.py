"""The arguments of a Compose that say how to read and write the target."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

from ..._transforms.values import Unset

Kind: TypeAlias = Literal["image", "semantic_mask", "masks", "boxes", "keypoints"]
KINDS = get_args(Kind)
STANDARD_KEYS = {kind: kind for kind in KINDS if kind != "image"}


class _UnsetFormat(Unset, str):
    pass


class _UnsetFill(Unset, int):
    pass


# With these defaults, a tv_tensor keeps its own format and takes each step's fill, as in v2.
DEFAULT_FORMAT: Any = _UnsetFormat("xyxy")
DEFAULT_FILL: float = _UnsetFill(0)


class Settings(NamedTuple):
    box_format: str = "xyxy"
    output_format: str = DEFAULT_FORMAT
    per_object: Sequence[str] = ()
    mask_fill: float = DEFAULT_FILL
    declared: Mapping[Any, Kind | None] = {}

    def around(self, inner: "Settings") -> "Settings":
        """These settings, with the keys that a nested Compose declares added.

        The target is read and written once, so `inner` must not ask for another format or fill.
        """
        if inner is DEFAULTS:
            return self
        shared: dict[str, Any] = {}
        for name in ("box_format", "output_format", "mask_fill"):
            ours, theirs = getattr(self, name), getattr(inner, name)
            if theirs not in (ours, self._field_defaults[name]):
                raise ValueError(
                    f"expected one {name} for the whole pipeline, got {ours!r} around "
                    f"{theirs!r}; give it to the outermost Compose"
                )
            shared[name] = theirs if isinstance(ours, Unset) else ours
        return Settings(
            per_object=tuple(dict.fromkeys([*self.per_object, *inner.per_object])),
            declared={**inner.declared, **self.declared},
            **shared,
        )


DEFAULTS = Settings()
