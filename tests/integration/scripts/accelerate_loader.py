"""Accelerate's logger refuses to work in a process that has none of Accelerate's state."""

import random

from accelerate import Accelerator, PartialState
from accelerate.logging import get_logger
from accelerate.utils import set_seed
from torch.utils.data import DataLoader

logger = get_logger(__name__)


def collate(batch):
    logger.debug("collating")
    return sum(batch) + random.random() + PartialState().num_processes


if __name__ == "__main__":
    accelerator = Accelerator(cpu=True)
    set_seed(0)
    loader = DataLoader(range(4), 2, True, num_workers=1, collate_fn=lambda batch: collate(batch))
    print("result:", list(accelerator.prepare(loader)))
