import contextlib

import pytest


@pytest.fixture
def keep(tmp_path, monkeypatch):
    """Moves to an empty folder, and gives a function that keeps a file open until the test ends."""
    monkeypatch.chdir(tmp_path)
    with contextlib.ExitStack() as stack:
        yield stack.enter_context
