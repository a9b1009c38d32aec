"""The package's own source, for the tests that hold its layout."""

import ast
from functools import cache

from .helpers import ROOT

PACKAGE = "picklable_transforms"


@cache
def trees():
    """By dotted name within the package. That of a folder ends in `__init__`."""
    return {
        ".".join(path.relative_to(ROOT / PACKAGE).with_suffix("").parts): ast.parse(
            path.read_bytes()
        )
        for path in sorted((ROOT / PACKAGE).rglob("*.py"))
    }
