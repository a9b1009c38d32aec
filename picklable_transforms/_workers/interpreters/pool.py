"""The interpreters that are kept from one epoch to the next."""

import multiprocessing.util
import os
import sys
import threading
import time

from ..libraries.imports import Imports
from ..memory.kept_files import KeptFiles
from .interpreter import Interpreter
from .job import Job

IDLE_VARIABLE = "PICKLABLE_TRANSFORMS_IDLE_SECONDS"
_IDLE_SECONDS = 120


def idle_seconds() -> float:
    text = os.environ.get(IDLE_VARIABLE) or str(_IDLE_SECONDS)
    if not text.replace(".", "", 1).isdecimal():
        raise ValueError(f"expected {IDLE_VARIABLE} to be a number of seconds, got {text!r}")
    return float(text)


class Pool:
    """It starts an interpreter only if none is idle, and so never has more than were once busy."""

    def __init__(self) -> None:
        self.files = KeptFiles()
        self._jobs: list[Job] = []  # The latest of each interpreter.
        self._lock = threading.Lock()
        self._keeper: threading.Thread | None = None

    def new_job(self, imports: Imports) -> Job:
        self._idle_seconds = idle_seconds()
        with self._lock:
            idle = self._idle_interpreter(imports)
            job = Job(idle or Interpreter("spawn", imports, is_kept=True))
            self._jobs.append(job)
            if not self._keeper:
                # This comes after multiprocessing has waited for the jobs.
                at_exit = multiprocessing.util.Finalize(None, self._dismiss, [0], exitpriority=-1)
                self._keeper = threading.Thread(None, self._keep, "pool", [at_exit], daemon=True)
                self._keeper.start()
        return job

    def _idle_interpreter(self, imports: Imports) -> Interpreter | None:
        for job in sorted(self._finished(), key=lambda job: job.is_spoken_for):
            self._jobs.remove(job)
            is_free = job.hand_over()
            if is_free and job.interpreter.can_import(imports) and job.interpreter.answers():
                return job.interpreter
            job.interpreter.end()
        return None

    def _finished(self) -> list[Job]:
        """The jobs whose interpreters are idle, the latest first. It forgets the dead."""
        self._jobs = [job for job in self._jobs if job.poll() is None or job.idle_since]
        return [job for job in reversed(self._jobs) if job.idle_since]

    def _keep(self, at_exit: multiprocessing.util.Finalize) -> None:
        """Runs for as long as there is an interpreter."""
        while True:
            time.sleep(min(self._idle_seconds / 4, 10))
            self._dismiss(self._idle_seconds)
            with self._lock:
                if not self._jobs:
                    self._keeper, self.files = None, KeptFiles()
                    return at_exit.cancel()

    def _dismiss(self, seconds: float) -> None:
        with self._lock:
            latest = time.monotonic() - seconds
            expired = [job for job in self._finished() if (job.idle_since or 0) <= latest]
            for job in expired:  # They all leave at once.
                job.hand_over()
                job.interpreter.line.close()
            for job in expired:
                self._jobs.remove(job)
                job.interpreter.end()


pool = Pool()
if sys.platform != "win32":
    os.register_at_fork(after_in_child=pool.__init__)  # type: ignore[misc]
