"""The arguments of a Compose that say how to read and write the target."""

from collections.abc import Sequence
from typing import NamedTuple


class Settings(NamedTuple):
    box_format: str = "xyxy"
    output_format: str = "xyxy"
    per_object: Sequence[str] = ()
    mask_fill: float = 0

    def around(self, inner: "Settings") -> "Settings":
        """These settings, with the `per_object` keys of a nested Compose added.

        The target is read and written once, so `inner` must not ask for another format or fill.
        """
        for name in ("box_format", "output_format", "mask_fill"):
            if getattr(inner, name) not in (getattr(self, name), self._field_defaults[name]):
                raise ValueError(
                    f"expected one {name} for the whole pipeline, got {getattr(self, name)!r} "
                    f"around {getattr(inner, name)!r}; give it to the outermost Compose"
                )
        return self._replace(per_object=tuple(dict.fromkeys([*self.per_object, *inner.per_object])))
