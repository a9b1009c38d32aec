"""The real fork, which `install` uses on Linux. Unlike a plain one, it shares no read position."""

import contextlib
import multiprocessing.context
import os
import stat
import sys

from .batch_pickler import note_inherited_classes
from .queue import QueueContext

if sys.platform == "linux":
    import fcntl

    def read_positions() -> dict[int, int]:
        """The position of each descriptor that reads a file, and does not write it."""
        positions = {}
        for number in map(int, os.listdir("/proc/self/fd")):
            with contextlib.suppress(OSError):  # The descriptor that listed the folder is closed.
                is_read_only = fcntl.fcntl(number, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY
                if is_read_only and stat.S_ISREG(os.fstat(number).st_mode):
                    positions[number] = os.lseek(number, 0, os.SEEK_CUR)
        return positions

    def reopen(positions: dict[int, int]) -> None:
        """Open each descriptor's file anew under the same number, which no other process moves."""
        for number, position in positions.items():
            with contextlib.suppress(OSError):  # Another thread closed it before the fork.
                own = os.open(f"/proc/self/fd/{number}", fcntl.fcntl(number, fcntl.F_GETFL))
                os.lseek(own, position, os.SEEK_SET)
                os.dup2(own, number, os.get_inheritable(number))
                os.close(own)

    class ForkProcess(multiprocessing.context.ForkProcess):
        def start(self) -> None:
            self._positions = read_positions()  # By the time the child runs, they may have moved.
            super().start()

        def run(self) -> None:
            reopen(self._positions)
            note_inherited_classes()
            super().run()

    class ForkContext(QueueContext, multiprocessing.context.ForkContext):
        Process = ForkProcess
        is_installed = True
