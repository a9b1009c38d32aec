"""The parent's side of starting processes: finding interpreters, and making the copy for them."""

import contextlib
import functools
import importlib
import marshal
import multiprocessing.connection
import threading
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..._collector import collector_paused
from ..copying.payload import Payload
from ..copying.rules import Substitute
from ..copying.skeletons import Skeletons
from ..libraries.comparison import Comparison
from ..libraries.imports import Imports
from ..libraries.survey import Survey
from ..memory.kept_files import KeptFiles
from ..worker_loop import as_the_user_knows
from .interpreter import Interpreter
from .job import Job
from .pool import idle_seconds, pool

# A worker would import these for itself, and could then not be kept. The parent's first batch
# would import the last, after which the libraries would have to be surveyed again.
for _name in ("numpy.random", "numpy.fft", "hmac"):
    importlib.import_module(_name)


class _Baseline(NamedTuple):
    imports: Imports
    comparison: Comparison
    skeletons: Skeletons


# By start method. A baseline serves until the parent imports another library.
_baselines: dict[str, _Baseline] = {}
_copying = threading.RLock()  # Loaders in several threads share one comparison.


class Launch:
    """Processes that start together. All their jobs are made before any payload is."""

    def __init__(self, method: str, substitute: Substitute | None = None) -> None:
        self._method, self._substitute = method, substitute
        self._is_warm = method == "spawn" and not substitute and idle_seconds() > 0
        self._jobs: list[Job] = []
        imports, baseline = Imports.current(), _baselines.get(method)
        is_valid = baseline and baseline.imports.gives_the_same_as(imports)
        self._baseline = baseline if is_valid else None
        self._imports = self._baseline.imports if self._baseline else imports

    def new_job(self) -> Job:
        """Find an interpreter for a process, and have it import the libraries."""
        if self._is_warm:
            job = pool.new_job(self._imports)
        else:
            job = Job(Interpreter(self._method, self._imports, is_kept=False))
        is_surveyor = not self._jobs and not self._baseline
        self._jobs.append(job)
        job.interpreter.load(self._imports, is_surveyor)
        return job

    def new_payload(self, contents: dict[str, Any], is_whole: bool) -> Payload:
        baseline = self._baseline = self._baseline or self._compare()
        arguments = contents, is_whole, baseline.comparison, self._substitute
        with _copying:
            if not self._is_warm:
                return Payload(*arguments, KeptFiles(), lambda _: None)
            dataset = as_the_user_knows(contents).get("dataset")
            skeleton_for = functools.partial(baseline.skeletons.current, dataset)
            return Payload(*arguments, pool.files, skeleton_for)

    @contextlib.contextmanager
    def abandoned_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            for job in self._jobs:
                job.kill()
                job.wait()
            raise

    def _compare(self) -> _Baseline:
        job = self._jobs[0]
        line = job.interpreter.line
        try:
            if line not in multiprocessing.connection.wait([line, job.interpreter.popen.sentinel]):
                raise EOFError
            data = line.recv_bytes()
        except (EOFError, ConnectionError):
            text = f"a worker died with exit code {job.wait()} as it imported the libraries"
            raise RuntimeError(text) from None
        with collector_paused():
            comparison = Comparison(Survey(*marshal.loads(data)))
        _baselines[self._method] = _Baseline(self._imports, comparison, Skeletons(comparison))
        return _baselines[self._method]
