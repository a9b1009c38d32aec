"""Giving each worker its own random streams."""

import multiprocessing
import os
import random
import sys
from dataclasses import field
from multiprocessing.context import get_spawning_popen
from typing import Any

import numpy as np

from .._transforms.checks import check_flag, check_integer
from .._transforms.transform import Transform


class SeedWorker(Transform):
    """A `worker_init_fn` that seeds NumPy, `random` and torch, and limits OpenCV's threads.

    Streams differ by worker, epoch and distributed rank, and repeat for the same
    `torch.manual_seed` or `DataLoader(generator=...)`.

    Args:
        rank: The number of this training process, from 0. None takes it from torch.distributed,
            or else from the variable RANK.
        opencv_threads: At least 1, or None to leave OpenCV alone. Outside Linux, the limit
            applies only if cv2 is already imported. A forked worker that inherits OpenCV gets one
            thread, as more would hang it.
        stored_generators: Whether to reseed also the generators of NumPy, `random` and torch that
            the dataset holds at any depth, such as those of albumentations and MONAI. Leave it off
            if workers must draw alike, as when each shuffles all files and then takes its share.
    """

    rank: int | None = None
    opencv_threads: int | None = 1
    stored_generators: bool = field(default=False, kw_only=True)

    def validate(self) -> None:
        if self.rank is not None:
            check_integer("rank", self.rank, 0)
        if self.opencv_threads is not None:
            check_integer("opencv_threads", self.opencv_threads, 1)
        check_flag("stored_generators", self.stored_generators)

    def __call__(self, worker_id: int) -> None:
        import torch

        # DataLoader has just given torch a seed that is new for each worker and epoch.
        entropy = [torch.initial_seed(), worker_id, self._rank()]
        words = np.random.SeedSequence(entropy).generate_state(8)
        np.random.seed(words[:4])
        random.seed(words[4:6].tobytes())
        torch.manual_seed(int(words[6]) << 31 ^ int(words[7]))
        if self.opencv_threads is not None:
            _limit_opencv(self.opencv_threads)
        if self.stored_generators and (worker := torch.utils.data.get_worker_info()):
            from .stored_generators import reseed_stored_generators  # It imports torch.

            reseed_stored_generators(worker.dataset, entropy)

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        # A spawned worker cannot ask torch.distributed for its rank, so its pickle brings it. Any
        # other pickle, such as a checkpoint, leaves it out, since another rank may load that.
        if self.rank is None and get_spawning_popen() is not None:
            state["rank"] = _distributed_rank()
        return state

    def _rank(self) -> int:
        known = (self.rank, _distributed_rank(), os.environ.get("RANK") or 0)
        return max(int(next(rank for rank in known if rank is not None)), 0)


def _distributed_rank() -> int | None:
    distributed = sys.modules.get("torch.distributed")
    is_joined = distributed and distributed.is_available() and distributed.is_initialized()
    return distributed.get_rank() if distributed and is_joined else None


def _limit_opencv(threads: int) -> None:
    if cv2 := sys.modules.get("cv2"):
        # A fork leaves OpenCV's pool without its threads, and resizing the pool waits for them.
        # 0 means one thread, and leaves the pool alone.
        is_forked = (
            multiprocessing.parent_process() and multiprocessing.get_start_method() == "fork"
        )
        cv2.setNumThreads(0 if threads == 1 or is_forked else threads)
    else:
        os.environ["OPENCV_FOR_THREADS_NUM"] = str(threads)
