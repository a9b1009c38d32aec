import inspect
import multiprocessing
import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parent.parent
RUN = ["-m", "picklable_transforms", "run"]
START_METHODS = multiprocessing.get_all_start_methods()
# It pickles as spawn does. conftest.py has the server import torch, so each worker need not.
PICKLING = "forkserver" if "forkserver" in START_METHODS else "spawn"
QUICK_METHODS = [method for method in ("fork", PICKLING) if method in START_METHODS]

needs_fork = pytest.mark.skipif("fork" not in START_METHODS, reason="there is no fork")
can_replace = pytest.mark.skipif(sys.platform == "win32", reason="Windows keeps an open file")


def child_environment(**variables):
    """In it, the package is this checkout's, whatever is installed."""
    path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    return {**os.environ, "PYTHONPATH": path, **variables}


def run_python(*arguments, cwd=None, status=0, timeout=400, **environment):
    """Run a fresh interpreter that can import the project, and check any exit status given."""
    result = subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=cwd,
        env=child_environment(PYTHONIOENCODING="utf-8") | environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=timeout,
    )
    assert status in (result.returncode, None), result.stdout + result.stderr
    return result


def run_cells(*cells):
    """What these cells print in a fresh Jupyter kernel."""
    start = pytest.importorskip("jupyter_client.manager").start_new_kernel
    manager, client = start(cwd=str(ROOT), env=child_environment())
    messages = []
    try:
        for cell in cells:
            reply = client.execute_interactive(cell, timeout=300, output_hook=messages.append)
            assert reply["content"]["status"] == "ok", reply["content"]
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    return "".join(message["content"].get("text", "") for message in messages)


def explained_arguments(obj):
    """The names in the `Args:` section of its docstring."""
    section = inspect.getdoc(obj).partition("\nArgs:\n")[2]
    entries = re.findall(r"^    (\w[\w, ]*): \S", section, re.MULTILINE)
    return re.findall(r"\w+", " ".join(entries))


def write(path, source):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(textwrap.dedent(source).lstrip("\n").encode())
    return path


def assert_same(actual, expected):
    """The same types, dtypes, shapes and bytes, all the way down."""
    assert type(actual) is type(expected)
    if isinstance(expected, dict):
        actual, expected = list(actual.items()), list(expected.items())
    if isinstance(expected, tuple | list):
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair)
        return
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert actual.tobytes() == expected.tobytes()


def seeded(seed):
    return np.random.default_rng(seed)


def noise(height=30, width=40, channels=3, dtype=np.uint8, seed=0):
    shape = (height, width, channels) if channels else (height, width)
    return seeded(seed).integers(0, 256, shape).astype(dtype)
