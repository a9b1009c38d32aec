import json
import random
import sys

import cv2
import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

import picklable_transforms as pt

from ..helpers import PICKLING, QUICK_METHODS, START_METHODS, noise, run_python, write

pytestmark = pytest.mark.slow


class Draws:
    def __len__(self):
        return 2

    def __getitem__(self, index):
        return np.random.random(), random.random(), torch.rand(()).item(), cv2.getNumThreads()


def two_epochs(method, seed, persistent):
    loader = DataLoader(
        Draws(),
        None,
        num_workers=2,
        worker_init_fn=pt.SeedWorker(),
        multiprocessing_context=method,
        persistent_workers=persistent,
        generator=torch.Generator().manual_seed(seed),
        timeout=120,
    )
    return np.array([*loader, *loader])


@pytest.mark.parametrize("persistent", [False, True])
def test_streams_differ_by_worker_and_epoch_and_repeat_by_seed(persistent):
    cv2.GaussianBlur(noise(900, 900), (9, 9), 0)  # Starts the thread pool that a fork breaks.
    first = two_epochs(PICKLING, 1, persistent)
    assert len(np.unique(first[:, :3])) == 12
    assert (first[:, 3] == 1).all()
    quickest = QUICK_METHODS[0]
    assert (two_epochs(quickest, 1, persistent) == first).all()
    assert (two_epochs(quickest, 2, persistent)[:, :3] != first[:, :3]).all()


@pytest.mark.skipif("fork" not in START_METHODS, reason="gloo finds no loopback device under Wine")
def test_streams_differ_by_rank(tmp_path):
    script = """
        import json, pathlib, sys, torch, torch.distributed as dist
        from torch.utils.data import DataLoader
        import picklable_transforms as pt
        from tests.workers.test_seeding import Draws

        def train(rank, seed_worker):
            here = pathlib.Path.cwd()
            dist.init_process_group("gloo", (here / "store").as_uri(), rank=rank, world_size=2)
            draws = []
            for method in ("spawn", "fork"):
                torch.manual_seed(0)
                options = dict(worker_init_fn=seed_worker, multiprocessing_context=method)
                draws.append(list(DataLoader(Draws(), None, num_workers=1, **options)))
            (here / f"{rank}.json").write_text(json.dumps(draws))
            dist.barrier()
            dist.destroy_process_group()

        if __name__ == "__main__":
            torch.multiprocessing.spawn(train, (pt.SeedWorker(),), nprocs=2)
    """
    loopback = "lo" if sys.platform == "linux" else "lo0"
    run_python(write(tmp_path / "ranks.py", script), cwd=tmp_path, GLOO_SOCKET_IFNAME=loopback)
    zero, one = (np.array(json.loads((tmp_path / f"{rank}.json").read_text())) for rank in (0, 1))
    assert (zero[..., :3] != one[..., :3]).all()
    assert (one[0] == one[1]).all()


@pytest.mark.skipif(sys.platform != "linux", reason="other builds ignore the variable")
def test_opencv_is_limited_even_if_imported_later():
    seed = "import picklable_transforms as pt; pt.SeedWorker()(0)"
    assert run_python("-c", f"{seed}; import cv2; print(cv2.getNumThreads())").stdout.strip() == "1"


class Resizes:
    def __len__(self):
        return 1

    def __getitem__(self, index):
        cv2.resize(np.zeros((2000, 2000, 3), np.float32), (1500, 1500))
        return cv2.getNumThreads()


@pytest.mark.parametrize("method", START_METHODS)
def test_several_opencv_threads_do_not_hang(method):
    threads = cv2.getNumThreads()
    cv2.setNumThreads(4)
    try:
        Resizes()[0]
        options = {"worker_init_fn": pt.SeedWorker(opencv_threads=2), "timeout": 120}
        loader = DataLoader(
            Resizes(), None, num_workers=1, multiprocessing_context=method, **options
        )
        assert list(loader) == [1 if method == "fork" else 2]
    finally:
        cv2.setNumThreads(threads)
