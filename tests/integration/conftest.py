"""These tests use third-party packages: pip install -e ".[test,integration]"."""

import os

import pytest


@pytest.fixture
def needs():
    """Imports a package. Without it the test is skipped, unless the run has installed them all."""
    if os.environ.get("REQUIRE_INTEGRATION"):
        return lambda name: __import__(name, fromlist=["_"])
    return pytest.importorskip
