"""The package's own source, for the tests that hold its layout."""

import ast
from functools import cache

import pytest

from .helpers import ROOT

PACKAGE = "picklable_transforms"


@cache
def trees():
    """By dotted name within the package. That of a folder ends in `__init__`.

    Clear the cache after use, or every worker of a later test is sent a copy of it.
    """
    return {
        ".".join(path.relative_to(ROOT / PACKAGE).with_suffix("").parts): ast.parse(
            path.read_bytes()
        )
        for path in sorted((ROOT / PACKAGE).rglob("*.py"))
    }


@pytest.fixture(autouse=True, scope="module")
def forget_trees():
    yield
    trees.cache_clear()
