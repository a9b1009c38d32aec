"""The one place where the result of `check` is printed, whichever process has reached it."""

from __future__ import annotations

import contextlib
import gc
import io
import json
import os
import sys
import threading
from typing import TYPE_CHECKING, Any, NoReturn

from ..._workers.installation.subprocesses import CHECK_VARIABLE, pass_on

if TYPE_CHECKING:
    from multiprocessing.connection import Listener

    from .result import Result


class Reporter:
    def __init__(self) -> None:
        self._turn = threading.RLock()
        self.earlier: list[Result] = []  # What was checked while the script went on.

    def wait_for_turn(self) -> None:
        """Return in the first thread of any process to call this. The others never go on."""
        self._turn.acquire()

    def finish(self, result: Result) -> NoReturn:
        """Get the result printed, and end this process."""
        for earlier in reversed(self.earlier):
            result = result.after(earlier)
        self._deliver(result)

    def _deliver(self, result: Result) -> NoReturn:
        raise NotImplementedError


class Printer(Reporter):
    """The reporter of the process that the user started."""

    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json
        # The report gets standard output to itself, and the script gets standard error.
        self._output = open(os.dup(1), "w", encoding=sys.stdout.encoding, errors="backslashreplace")  # noqa: SIM115
        os.dup2(2, 1)
        sys.stdout = sys.stderr

    def listen_for_relays(self, timeout: float) -> str:
        """Accept a result from any process of the script. Return a `Relay`'s settings, as JSON."""
        from multiprocessing.connection import Listener

        # On Linux a socket needs no file, which a kill would leave behind.
        name = f"\0picklable-transforms-{os.urandom(8).hex()}" if sys.platform == "linux" else None
        key = os.urandom(16)
        listener = Listener(name, authkey=key)
        if sys.platform != "win32":
            os.register_at_fork(after_in_child=listener.close)
        threading.Thread(target=self._receive, args=(listener,), daemon=True).start()
        address = name or listener.address
        settings = json.dumps({"address": address, "key": key.hex(), "timeout": timeout})
        pass_on(CHECK_VARIABLE, settings)
        return settings

    def _receive(self, listener: Listener) -> None:
        connection = listener.accept()
        self.wait_for_turn()
        try:
            self.finish(_with_our_line(connection.recv()))
        except (EOFError, OSError):
            self.fail("a process of the script died while its loaders were diagnosed")

    def fail(self, error: str) -> NoReturn:
        from .result import Result

        self.wait_for_turn()
        # A fault that has been found is the likely reason, and the better report.
        is_explained = not all(earlier.ok for earlier in self.earlier)
        self.finish(Result(error=None if is_explained else error))

    def _deliver(self, result: Result) -> NoReturn:
        with contextlib.suppress(OSError):  # A closed pipe must not let the script go on.
            text = json.dumps(result.as_data(), indent=2) + "\n" if self._as_json else str(result)
            print(text, end="", file=self._output, flush=True)
            if result.error:
                print(f"error: {result.error}", file=sys.stderr)
        _exit_at_once(2 if result.error else int(not result.ok))


class Relay(Reporter):
    """The reporter of any process that the script has started. It sends to the `Printer`."""

    def __init__(self, settings: str) -> None:
        super().__init__()
        self.settings = json.loads(settings)

    def wait_for_turn(self) -> None:
        from multiprocessing.connection import Client

        super().wait_for_turn()
        try:
            key = bytes.fromhex(self.settings["key"])
            self._connection = Client(self.settings["address"], authkey=key)
        except (EOFError, OSError):  # Another process had the turn, and the check is over.
            _exit_at_once(1)

    def _deliver(self, result: Result) -> NoReturn:
        with contextlib.suppress(EOFError, OSError):
            self._connection.send(result)
            # Wait for the printer to exit. If this process ended first, its parent would go on.
            self._connection.recv()
        _exit_at_once(1)


def _with_our_line(result: Result) -> Result:
    """joblib's processes do not know where their code is from, so the main thread's line serves."""
    from ..locations import of_caller

    line = of_caller(threading.main_thread())
    entries = [entry._replace(location=entry.location or line) for entry in result.entries]
    return result._replace(entries=entries, stopped_at=result.stopped_at or line)


def _exit_at_once(status: int) -> NoReturn:
    """Exit without the script's `finally` blocks and atexit handlers, which may save a checkpoint.

    Only Python's own clean-up is done, so that no process, semaphore or unwritten line is left.
    """
    import multiprocessing

    from ..._compat.processes import run_finalizers, run_weak_finalizers

    with contextlib.suppress(Exception):
        sys.stderr.flush()
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # The script's threads may object to all this.
    for clean_up in (_close_written_files, run_weak_finalizers, run_finalizers):
        with contextlib.suppress(Exception):
            clean_up()
    with contextlib.suppress(Exception):  # This comes last, as it wakes whoever waits for them.
        for child in multiprocessing.active_children():
            child.kill()
    os._exit(status)


def _close_written_files() -> None:
    """Outer layers go first: a text file writes to a compressed one, and that to a buffer."""
    objects = gc.get_objects()
    classes = {type(obj) for obj in objects}
    classes = {cls for cls in classes if issubclass(cls, io.TextIOWrapper | io.BufferedIOBase)}
    files: list[Any] = [obj for obj in objects if type(obj) in classes]
    order: dict[type, int] = {io.TextIOWrapper: 0, io.BufferedWriter: 2, io.BufferedRandom: 2}
    for file in sorted(files, key=lambda file: order.get(type(file), 1)):
        with contextlib.suppress(Exception):  # It is closed, or is no real file.
            if file.writable() and file.seekable() and file.fileno() > 2:
                file.close()
