import contextlib
import os

import pytest


@pytest.fixture
def keep(tmp_path, monkeypatch):
    """Moves to an empty folder, and gives a function that keeps a file open until the test ends."""
    monkeypatch.chdir(tmp_path)
    with contextlib.ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture
def needs():
    """Imports a package. Without it the test is skipped, unless the run has installed them all."""
    if os.environ.get("REQUIRE_INTEGRATION"):
        return lambda name: __import__(name, fromlist=["_"])
    return pytest.importorskip
