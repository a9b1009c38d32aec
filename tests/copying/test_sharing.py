"""Workers start side by side, share large arrays, and leave nothing behind."""

import gc
import logging
import multiprocessing
import os
import signal
import subprocess
import sys
import weakref
from multiprocessing.shared_memory import SharedMemory
from pathlib import Path

import numpy as np
import pytest
import torch

import picklable_transforms as pt

from ..helpers import RUN, child_environment, run_python, write
from ..loading import in_worker, loader_for

pytestmark = pytest.mark.slow

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")


def test_workers_start_side_by_side(tmp_path):
    library = """
        import os, time

        # The first worker does not finish importing until the second has begun.
        if os.path.exists("started"):
            os.mkdir(f"started/{os.getpid()}")
            deadline = time.monotonic() + 100
            while len(os.listdir("started")) < 2 and time.monotonic() < deadline:
                time.sleep(0.01)
            if time.monotonic() > deadline:
                os._exit(1)
    """
    script = """
        import os, sys
        sys.path.append("site-packages")
        import library, numpy as np, torch
        import picklable_transforms as pt
        from tests.loading import loader_for

        os.mkdir("started")
        held = [np.zeros(512) for _ in range(9000)], [torch.zeros(1) for _ in range(100)]
        print(*loader_for(held, len, pt.worker_context("spawn"), num_workers=2))
    """
    write(tmp_path / "site-packages" / "library.py", library)
    assert run_python(write(tmp_path / "train.py", script), cwd=tmp_path).stdout == "2\n"


def is_in_mapped_file(array):
    for line in Path("/proc/self/maps").read_text().splitlines():
        start, end = (int(address, 16) for address in line.split()[0].split("-"))
        if start <= array.ctypes.data < end:
            return line.endswith("(deleted)")  # It has no name.


@on_linux
def test_arrays_of_any_layout_are_mapped_and_not_copied():
    table = np.arange(60_000).reshape(300, 200)
    arrays = [table, table.T, table[:, :-1], table[::-2], np.ones((32, 32, 3), np.uint8)]
    read = lambda arrays: [(is_in_mapped_file(array), array.tolist()) for array in arrays]
    assert in_worker(arrays, read) == [(True, array.tolist()) for array in arrays]


def test_a_sliding_window_takes_no_more_memory_than_its_array():
    windows = np.lib.stride_tricks.sliding_window_view(np.arange(4_000_000), 2_000_000)  # 32 TB.
    assert in_worker(windows, lambda windows: windows[-1, -1]) == 3_999_999


def test_a_tensor_over_a_memory_map_writes_to_its_file(tmp_path):
    mapped = np.memmap(tmp_path / "cache", "i4", "w+", shape=4)
    windows = np.lib.stride_tricks.sliding_window_view(mapped, 2, writeable=True)
    store = lambda held: [held[0][0].fill_(1).item(), held[1][2].fill(2)]
    in_worker((torch.from_numpy(mapped), windows), store)
    assert mapped.tolist() == [1, 0, 2, 2]


def test_views_of_memory_that_the_user_has_shared_stay_shared():
    def store(views):
        for view in views:
            view[0] = 7

    block, shared = SharedMemory(create=True, size=64), torch.zeros(8).share_memory_()
    arrays = [
        np.ctypeslib.as_array(multiprocessing.RawArray("f", 8)),
        np.ndarray(8, np.int64, block.buf),
        shared.numpy(),
    ]
    tensors = [torch.from_numpy(arrays[0]), torch.frombuffer(block.buf, dtype=torch.int64), shared]
    views = [*(array[::-2] for array in arrays), *(tensor[2:] for tensor in tensors)]
    assert pt.diagnose(loader_for(views, store)).ok
    assert not np.any(arrays)
    in_worker(views, store)
    assert [array.tolist() for array in arrays] == [[0, 0, 7, 0, 0, 0, 0, 7]] * 3
    del arrays, tensors, views
    block.unlink()


def test_a_worker_never_finalises_the_dataset(tmp_path):
    class Cache:
        def __del__(self):
            if torch.utils.data.get_worker_info():
                (tmp_path / "removed").touch()

    assert in_worker(Cache(), lambda cache: type(cache).__name__) == "Cache"
    assert not (tmp_path / "removed").exists()


def test_workers_end_as_soon_as_their_iterator_is_dropped():
    gc.disable()
    try:
        batches = weakref.ref(iter(loader_for(None, type)))
        assert batches() is None
    finally:
        gc.enable()


def test_the_parent_keeps_nothing_that_it_has_sent():
    class Cache(torch.nn.Module):
        pass

    gc.disable()
    try:
        held, logging.patched = Cache(), Cache()
        references = weakref.ref(held), weakref.ref(logging.patched)
        assert in_worker(held, lambda _: type(logging.patched)) is Cache
        del held, logging.patched
        assert [reference() for reference in references] == [None, None]
    finally:
        gc.enable()


@on_linux
def test_no_room_for_the_shared_copy(tmp_path):
    script = """
        import resource, numpy as np
        from tests.loading import in_worker

        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))
        in_worker(np.zeros(1 << 20), len)
    """
    error = run_python(write(tmp_path / "train.py", script), status=1).stderr
    where = "memory" if hasattr(os, "memfd_create") else "(set TMPDIR to use another folder)"
    assert f"{where} for the copy of the dataset that workers share" in error


@on_linux
def test_a_small_dev_shm(tmp_path):
    script = """
        import numpy as np, torch
        from tests.loading import loader_for

        held = np.ones(100 << 20, np.uint8), torch.ones(25 << 20), torch.ones(15 << 20)
        print(*(len(batch) for batch in loader_for(held, lambda held: torch.ones(5 << 20))))
    """
    with_small = [
        "unshare",
        "-rm",
        "sh",
        "-c",
        'mount -t tmpfs -o size=64m none /dev/shm && "$@"',
        "sh",
    ]
    if subprocess.run([*with_small, "true"], capture_output=True).returncode:
        pytest.skip("a private /dev/shm cannot be mounted here")
    command = [*with_small, sys.executable, write(tmp_path / "train.py", script)]
    output = subprocess.check_output(command, env=child_environment())
    assert int(output) == 5 << 20


@on_linux
@pytest.mark.parametrize("moment", ["starting", "loading"])
@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_nothing_is_left_after_a_kill(tmp_path, method, moment):
    script = """
        import os, signal, sys
        import numpy as np
        from torch.utils.data import DataLoader

        batches = iter(DataLoader(np.zeros((99, 9999)), num_workers=2))
        if sys.argv[1] == "loading":
            next(batches), next(batches)
        os.kill(os.getpid(), signal.SIGKILL)
    """
    (temporary := tmp_path / "tmp").mkdir()
    words = [*RUN, "--method", method, write(tmp_path / "train.py", script), moment]
    # This waits for the end of the output, which stays open while any of the processes lives.
    run_python(*words, status=-signal.SIGKILL, TMPDIR=str(temporary))
    assert not list(temporary.iterdir())
