"""The parent's place in a distributed run, by which a dataset such as webdataset picks shards."""

import sys
from typing import Any, NamedTuple


class Rank(NamedTuple):
    number: int
    world_size: int

    @classmethod
    def current(cls) -> "Rank | None":
        distributed = sys.modules.get("torch.distributed")
        if not (distributed and distributed.is_available() and distributed.is_initialized()):
            return None
        return cls(distributed.get_rank(), distributed.get_world_size())

    def assume(self) -> None:
        """Give this worker a process group that knows its rank, and is connected to no other."""
        import torch.distributed

        distributed: Any = torch.distributed
        distributed.group.WORLD = distributed.ProcessGroup(*self)
        # A script may call these outside its guard, where a worker would wait for ever.
        distributed.init_process_group = distributed.barrier = lambda *args, **kwargs: None
