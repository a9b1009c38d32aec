"""How many descriptors this process has open, or on Windows how many handles of files."""

import contextlib
import os
import stat
import sys
from typing import NamedTuple


class OpenFiles(NamedTuple):
    on_disk: int
    others: int  # Pipes, sockets and devices.


if sys.platform == "win32":
    import ctypes

    _DISK = 1  # As GetFileType says it. For a handle that is no file it gives 0.
    _LONGEST_GAP = 256
    _kernel = ctypes.WinDLL("kernel32")

    def open_files() -> OpenFiles:
        """Windows lists no handles, but they are the smallest multiples of 4 that were free."""
        count = ctypes.c_uint32()
        _kernel.GetProcessHandleCount(ctypes.c_void_p(-1), ctypes.byref(count))
        handles = range(4, 4 * (count.value + _LONGEST_GAP), 4)
        kinds = {handle: kind for handle in handles if (kind := _kernel.GetFileType(handle))}
        on_disk = [handle for handle, kind in kinds.items() if kind == _DISK]
        # Wine takes a tensor's shared memory for a file, but knows no path of it.
        paths = [
            handle for handle in on_disk if _kernel.GetFinalPathNameByHandleW(handle, None, 0, 0)
        ]
        return OpenFiles(len(paths), len(kinds) - len(on_disk))

else:

    def open_files() -> OpenFiles:
        kinds = []
        for number in {*map(int, os.listdir("/dev/fd"))} - {0, 1, 2}:
            with contextlib.suppress(OSError):  # The listing's own descriptor is closed by now.
                kinds.append(stat.S_IFMT(os.fstat(number).st_mode))
        on_disk = kinds.count(stat.S_IFREG) + kinds.count(stat.S_IFDIR)
        return OpenFiles(on_disk, len(kinds) - on_disk)
