"""The table `[tool.picklable-transforms]` of a project's pyproject.toml."""

import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

_TABLE = "picklable-transforms"


class Settings(NamedTuple):
    folder: Path  # The folder of pyproject.toml, which `exclude` is relative to.
    exclude: Sequence[str] = ()
    sinks: Sequence[str] = ()
    select: Sequence[str] = ("PKL",)
    ignore: Sequence[str] = ()
    unsafe_fixes: bool = False
    standalone: bool = False
    respect_gitignore: bool = True


def settings_for(path: str) -> Settings:
    """The settings of the nearest pyproject.toml that has our table, or else the defaults.

    Raises ValueError if that file cannot be read, or has an invalid setting.
    """
    start = Path(os.path.abspath(path))
    for folder in (start, *start.parents):
        file = folder / "pyproject.toml"
        try:
            if os.path.isfile(file) and (table := _table_in(file.read_bytes())) is not None:
                return Settings(folder, **dict(_checked(*item) for item in table.items()))
        except (OSError, ValueError, ImportError) as error:
            raise ValueError(f"{file}: {error}") from None
    return Settings(start)


def _table_in(data: bytes) -> dict[str, object] | None:
    if b"picklable" not in data:  # Broken TOML is no error in a file without our table.
        return None
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    match tomllib.loads(data.decode("utf-8-sig")):
        case {"tool": {"picklable-transforms": table} | {"picklable_transforms": table}}:
            if not isinstance(table, dict):
                raise ValueError(f"expected tool.{_TABLE} to be a table, got {table!r}")
            return table
    return None


def _checked(key: str, value: object) -> tuple[str, Any]:
    field, defaults = key.replace("-", "_"), Settings._field_defaults
    if field not in defaults:
        known = ", ".join(defaults).replace("_", "-")
        raise ValueError(f"[tool.{_TABLE}] has no setting {key!r}; it has {known}")
    if isinstance(defaults[field], bool):
        if not isinstance(value, bool):
            raise ValueError(f"expected {key} to be true or false, got {value!r}")
    elif not (isinstance(value, list) and all(isinstance(item, str) for item in value)):
        raise ValueError(f"expected {key} to be a list of strings, got {value!r}")
    return field, checked_codes(value) if field in ("select", "ignore") else value


def checked_codes(codes: Any) -> list[str]:
    """`codes`, where each must be a code such as PKL001, the beginning of one, or ALL."""
    for code in codes:
        if not re.fullmatch(r"ALL|PKL(0|00|00[1-8])?", code):
            raise ValueError(f"unknown code {code!r}; the codes are PKL001 to PKL008")
    return ["" if code == "ALL" else code for code in codes]
