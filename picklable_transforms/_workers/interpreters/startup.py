"""The life of an interpreter: it imports the parent's libraries, and is then sent a process to run.

The parent starts all the workers of an epoch before it makes their copy of the program, since it
needs one of them to tell it what a fresh import gives. This module loads neither NumPy nor torch.
"""

import contextlib
import contextvars
import ctypes
import gc
import pickle
import signal
import sys
import traceback
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn

from ..._collector import collector_paused
from ..._compat import processes
from . import messages, orphans, streams
from .tenure import Tenure

if TYPE_CHECKING:
    from ..warm.cleaning import Cleaner


class Startup(processes.Bootstrap):
    """What a new interpreter unpickles in place of a process."""

    def __init__(self, line: Any, is_kept: bool) -> None:
        self._line, self._is_kept = line, is_kept
        # One for the libraries, and one for them with the skeleton. A single use needs none.
        self._cleaners: list[Cleaner] = []
        self._was_interrupted = False

    def main(self, parent_sentinel: int) -> NoReturn:
        self._put_interrupts_off()
        orphans.end_with_parent(parent_sentinel)
        processes.close_input()
        streams.keep_the_rest_from_children()
        try:
            while message := self._next_message():
                self._serve(message, parent_sentinel)
        except (KeyboardInterrupt, InterruptedError):  # The parent has it too, and says so.
            processes.end(1)
        except BaseException:  # Python's own way out would finalise the parent's objects.
            traceback.print_exc()
            processes.end(1)
        processes.end(0)

    def _next_message(self) -> bytes | None:
        """None once the parent has closed the line."""
        with contextlib.suppress(EOFError, ConnectionError):
            self._answer(self._put_interrupts_off)
            self._import(*self._line.recv())
            self._hold(self._line.recv())
            self._answer()
            return messages.receive(self._line)
        return None

    def _answer(self, prepare: Callable[[], object] = tuple) -> None:
        """The parent asks a kept interpreter whether it is there, and later whether it is ready."""
        if self._cleaners:
            self._line.recv()
            prepare()
            self._line.send(None)

    def _import(self, imports: Any, is_surveyor: bool) -> None:
        """`imports` is None if the libraries are those of the last time."""
        if not imports:
            return
        self._hold(b"")
        # Importing makes no garbage, and is a quarter faster without the search for it.
        with collector_paused(), processes.as_still_starting():
            imports.run()
            if is_surveyor:
                from ..libraries.survey import take_survey

                self._line.send_bytes(take_survey())
            processes.forget_exit_handlers()  # A library's handler would act on the parent's files.
            if self._is_kept:
                from ..warm.cleaning import Cleaner

                self._cleaners = [Cleaner(imports.calls)]
            gc.freeze()

    def _put_interrupts_off(self) -> None:
        """Only the copy knows what Ctrl-C does to the process. An idle interpreter ignores it."""
        self._was_interrupted = False
        signal.signal(signal.SIGINT, lambda *_: setattr(self, "_was_interrupted", True))

    def _hold(self, skeleton: bytes | None) -> None:
        """Exchange the skeleton for this one, which may be empty. None keeps it."""
        if skeleton is not None and self._cleaners[1:]:
            self._cleaners.pop()
            self._cleaners[0].drop_skeleton()
        if skeleton:
            from ..copying.payload import load_skeleton

            with collector_paused():
                load_skeleton(skeleton)
                self._cleaners.append(self._cleaners[0].with_skeleton())
                gc.freeze()

    def _serve(self, message: bytes, parent_sentinel: int) -> None:
        """Run the process in the message. This returns only if the interpreter can run another."""
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if not self._cleaners:
            processes.end(self._run(message, parent_sentinel)[0])
        cleaner = self._cleaners[-1]
        with cleaner.tripwires.armed():
            status, report = contextvars.copy_context().run(self._run, message, parent_sentinel)
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        if status:
            processes.end(status)
        obstacle = _try_to_clean(cleaner)
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Cleaning has put the first handler back.
        with report, contextlib.suppress(ConnectionError):
            report.send(obstacle)
        if obstacle is not None:
            processes.end(0)
        _return_free_memory()

    def _run(self, message: bytes, parent_sentinel: int) -> tuple[int, Any]:
        """The exit status, and the pipe on which to report that the interpreter is free."""
        _, report, receipt, tenure, life = pickle.loads(message)
        if self._cleaners:
            self._cleaners[-1].tripwires.minds_any_id = tenure is Tenure.WHILE_UNNAMED
        with life as process:
            if receipt:
                receipt.close()
            elif not self._cleaners:
                gc.freeze()
            if self._was_interrupted:
                signal.raise_signal(signal.SIGINT)
            status = processes.run(process, parent_sentinel)
        if tenure is Tenure.LAST:
            processes.end(status)
        return status, report


def _try_to_clean(cleaner: "Cleaner") -> str | None:
    """None if it has worked, and else what was in the way."""
    from ..warm.cleaning import Unclean

    try:
        with messages.closing_received():
            cleaner.clean()
        streams.release()
        cleaner.check()
    except Exception as error:
        return str(error) if isinstance(error, Unclean) else f"cleaning it raised {error!r}"
    return None


def _return_free_memory() -> None:
    """Linux's C library would keep it for the process, as the others do not."""
    if sys.platform == "linux" and (trim := getattr(ctypes.pythonapi, "malloc_trim", None)):
        trim(0)
