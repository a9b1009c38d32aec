"""Starting this command again with a hash seed that it can pass on to its workers.

Python draws its seed as it starts, and never tells it.
"""

import os
import signal
import subprocess
import sys

from .._workers import hash_seed

_MARK = "PICKLABLE_TRANSFORMS_RESTARTED"


def restart_with_known_seed(keeps_variable: bool = True) -> None:
    """Returns if the seed is known, or if a restart would not help or would lose a debugger.

    Unless it `keeps_variable`, the program's plain workers get their own seeds, as they would have.
    """
    if os.environ.pop(_MARK, None) and not keeps_variable:
        del os.environ[hash_seed.VARIABLE]
    if hash_seed.IS_KNOWN or sys.flags.ignore_environment or sys.gettrace():
        return
    os.environ.update({hash_seed.VARIABLE: hash_seed.SEED, _MARK: "1"})
    command = [sys.executable, *sys.orig_argv[1:]]
    if sys.platform == "win32":  # Its `exec` returns to the shell at once, without the exit status.
        for number in (signal.SIGINT, signal.SIGBREAK):
            signal.signal(number, lambda *_: None)  # The console tells the new process too.
        process = subprocess.Popen(command, close_fds=False)
        _end_with_us(process.pid)
        status = process.wait()
        os._exit(status - (1 << 32) if status >= 1 << 31 else status)
    os.execv(sys.executable, command)


if sys.platform == "win32":
    import ctypes

    _EXTENDED_LIMITS, _KILL_ON_CLOSE, _SILENT_BREAKAWAY = 9, 0x2000, 0x1000
    _SET_QUOTA_AND_TERMINATE = 0x101

    def _end_with_us(process: int) -> None:
        """Put a process in a job that Windows ends when we do, even if we are killed."""
        kernel = ctypes.WinDLL("kernel32")
        kernel.CreateJobObjectW.restype = ctypes.c_void_p
        job = ctypes.c_void_p(kernel.CreateJobObjectW(None, None))
        limits = (ctypes.c_uint32 * 36)()  # A JOBOBJECT_EXTENDED_LIMIT_INFORMATION.
        limits[4] = _KILL_ON_CLOSE | _SILENT_BREAKAWAY
        kernel.SetInformationJobObject(job, _EXTENDED_LIMITS, limits, ctypes.sizeof(limits))
        kernel.OpenProcess.restype = ctypes.c_void_p
        handle = ctypes.c_void_p(kernel.OpenProcess(_SET_QUOTA_AND_TERMINATE, False, process))
        kernel.AssignProcessToJobObject(job, handle)
