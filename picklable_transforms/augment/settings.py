"""What a Compose says about the target."""

from collections.abc import Sequence
from typing import NamedTuple


class Settings(NamedTuple):
    box_format: str = "xyxy"
    output_format: str = "xyxy"
    per_object: Sequence[str] = ()
    mask_fill: float = 0

    def joined(self, inner: "Settings") -> "Settings":
        """The target is read and written once, so nested containers share their settings."""
        per_object = tuple(dict.fromkeys([*self.per_object, *inner.per_object]))
        joined = self._replace(per_object=per_object)._asdict()
        for name in ("box_format", "output_format", "mask_fill"):
            given = {getattr(each, name) for each in (self, inner)} - {self._field_defaults[name]}
            if len(given) > 1:
                raise ValueError(
                    f"expected one {name} for the whole pipeline, got {getattr(self, name)!r} "
                    f"and {getattr(inner, name)!r}; give it to the outermost Compose alone"
                )
            if given:
                joined[name] = given.pop()
        return Settings(**joined)
