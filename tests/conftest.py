import contextlib
import multiprocessing
import os
import sys

import pytest

# Tests run side by side, where a thread that spins as it waits takes the other's core.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
if sys.platform != "win32":
    multiprocessing.set_forkserver_preload(["torch"])


@pytest.fixture(autouse=True, scope="module")
def other_tests_put_aside(request):
    """A worker gets a copy of every module, and copying all the tests would take seconds."""
    used = {getattr(value, "__module__", None) for value in vars(request.module).values()}
    with pytest.MonkeyPatch.context() as patch:
        for name in [*sys.modules]:
            package, _, last = name.rpartition(".")
            is_test = name.startswith("tests.") and last.startswith("test_")
            if is_test and name not in used:
                patch.delattr(sys.modules[package], last)
                patch.delitem(sys.modules, name)
        yield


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
