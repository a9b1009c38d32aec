"""The parent's view of the process that runs in an interpreter."""

import contextlib
import logging
import multiprocessing.connection
import signal
import sys
import threading
import time
import weakref
from collections.abc import Callable
from typing import Any

from ..._compat.processes import flush_streams
from ..copying.payload import Payload
from ..handles.descriptors import Descriptor, connection_end
from ..parts import Call
from . import streams
from .interpreter import Interpreter
from .messages import Message
from .tenure import Tenure

_SECONDS_TO_LEAVE = 1
_DELIVERY = "delivery of a copy"


class Job:
    """One process in an interpreter. multiprocessing takes this for the Popen of that process."""

    def __init__(self, interpreter: Interpreter) -> None:
        self.interpreter, self.popen = interpreter, interpreter.popen
        self.returncode: int | None = None
        self.idle_since: float | None = None  # When the interpreter became ready for another job.
        self._is_loaded = threading.Event()  # It is clear only while a thread delivers the copy.
        self._is_loaded.set()
        self._loaded_at = 0.0
        self._ends_with_interpreter = not interpreter.is_kept
        self._owner: weakref.ref[object] | None = None
        self._handles_termination = False
        self._lock = threading.RLock()
        self._report, self._their_end = multiprocessing.Pipe(duplex=False)
        # Windows cannot wait for the number of a pipe, but multiprocessing waits for the pipe.
        report = self._report if sys.platform == "win32" else self._report.fileno()
        self.sentinel = report if interpreter.is_kept else self.popen.sentinel

    @property
    def pid(self) -> int:
        """A program may wait for the id of its own process, signal it or file results under it."""
        if self._owner:
            with self._lock:
                self._owner, was_idle, self.idle_since = None, self.idle_since, None
                self._give_up_interpreter()
            if was_idle:
                self.popen.wait()
        return self.popen.pid

    @property
    def is_spoken_for(self) -> bool:
        """Whether the program can still ask for its id, which no other process may then have."""
        return bool(self._owner and self._owner() is not None)

    def start(self, life: Call, payload: Payload) -> None:
        """`life` loads as one of `lives`, which unpacks `payload`."""
        self._send(self._message(life, Tenure.PASSING, None), payload)

    def start_in_background(
        self, process: object, life: Call, payload: Payload, tenure: Tenure
    ) -> None:
        """The program need not wait for the imports, and may drop its objects at once."""
        self._ends_with_interpreter |= tenure is Tenure.LAST
        self._owner = weakref.ref(process) if tenure is Tenure.WHILE_UNNAMED else None
        self._handles_termination = callable(signal.getsignal(signal.SIGTERM))
        receipt, theirs = multiprocessing.Pipe(duplex=False)
        with theirs:
            arguments = self._message(life, tenure, theirs), payload, receipt
        self._is_loaded.clear()
        threading.Thread(None, self._deliver, _DELIVERY, arguments, daemon=True).start()

    def _message(self, life: Call, tenure: Tenure, receipt: Any) -> Message:
        flush_streams()  # What the parent has printed comes first.
        with self._their_end:
            ends = _as_sent(self._their_end), receipt and _as_sent(receipt)
            return Message((streams.current(), *ends, tenure, life))

    def _deliver(self, message: Message, payload: Payload, receipt: Any) -> None:
        try:
            with receipt:
                self._send(message, payload)
                multiprocessing.connection.wait([receipt])
        except BaseException:
            self.popen.kill()  # It would wait for ever.
            raise
        finally:
            self._loaded_at = time.monotonic()
            self._is_loaded.set()
            if self._ends_with_interpreter:
                self._give_up_interpreter()

    def _send(self, message: Message, payload: Payload) -> None:
        # If the interpreter has died, whoever waits for it will report that.
        with contextlib.closing(message), contextlib.suppress(ConnectionError, PermissionError):
            self.interpreter.hold(payload.skeleton)
            # It must count its own files first, and Windows gives it ours as soon as we send them.
            if self.interpreter.is_kept:
                self.interpreter.answers(seconds=None)
            message.send(self.interpreter.line, self.popen.sentinel)

    def hand_over(self) -> bool:
        """Give the idle interpreter back to the pool. Returns whether it may run another job."""
        with self._lock:
            is_free, self._owner = bool(self.idle_since) and not self.is_spoken_for, None
            return is_free

    def wait(self, timeout: float | None = None) -> int | None:
        if self.returncode is None and not self._ends_with_interpreter:
            is_over = multiprocessing.connection.wait([self._report, self.popen.sentinel], timeout)
            if not is_over:
                return None
            self._take_report()
        if self.returncode is None:
            self.returncode = self.popen.poll() if timeout == 0 else self.popen.wait(timeout)
            if self.returncode is not None:
                self.wait_until_loaded()  # Until then we hold pipes open that were meant for it.
        return self.returncode

    def _take_report(self) -> None:
        with self._lock:
            if self.returncode is not None or self._ends_with_interpreter:
                return
            obstacle: str | None = ""
            with contextlib.suppress(EOFError, OSError):  # It has ended, or died.
                obstacle = self._report.recv() if self._report.poll() else ""
                self._report.poll(1)  # Its end closes next, and the sentinel then stays ready.
            if obstacle is None:
                self.returncode, self.idle_since = 0, time.monotonic()
                return
            self._ends_with_interpreter = True
        if obstacle:
            logging.getLogger(__name__).info("worker %d is not kept: %s", self.popen.pid, obstacle)

    def wait_until_loaded(self) -> None:
        # The collector may end a pool in any thread, even in the one that delivers to it.
        if threading.current_thread().name != _DELIVERY:
            self._is_loaded.wait()

    def wait_briefly(self, since: float) -> None:
        """Give it time to end by itself, as it was asked to, so that its interpreter is kept."""
        if not self._ends_with_interpreter:
            self.wait_until_loaded()
            self.wait(max(max(since, self._loaded_at) + _SECONDS_TO_LEAVE - time.monotonic(), 0))

    def poll(self) -> int | None:
        return self.wait(0)

    def terminate(self) -> None:
        if self._handles_termination and sys.platform != "win32":
            self.wait_until_loaded()  # The handler comes with the copy.
        self._end_by(self.popen.terminate)

    def kill(self) -> None:
        self._end_by(self.popen.kill)

    def _end_by(self, send_signal: Callable[[], None]) -> None:
        self.poll()
        with self._lock:
            if self.returncode is None:  # Or else its interpreter may be running another job.
                send_signal()
                self._give_up_interpreter()

    def _give_up_interpreter(self) -> None:
        """It will leave when this job is over."""
        with self._lock:
            self._ends_with_interpreter = True
            if self._is_loaded.is_set():
                self.interpreter.line.close()

    def close(self) -> None:
        self.wait_until_loaded()
        self._owner = None
        self._report.close()
        if self._ends_with_interpreter:
            self.popen.close()


def _as_sent(end: Any) -> Call:
    return Call(connection_end, type(end), Descriptor(end.fileno()))


def finish_deliveries() -> None:
    for thread in threading.enumerate():
        if thread.name == _DELIVERY and thread is not threading.current_thread():
            thread.join()
