"""The parent's side of starting workers: one copy of the program for all those of an epoch."""

import contextlib
import marshal
import multiprocessing.connection
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

from . import startup
from .copying.payload import Payload, collector_paused
from .copying.rules import Substitute
from .libraries.comparison import Comparison
from .libraries.imports import Imports
from .libraries.survey import Survey
from .worker_loop import as_the_user_knows


class _Baseline(NamedTuple):
    imports: Imports
    comparison: Comparison


# By start method. A baseline serves until the parent imports another library.
_baselines: dict[str, _Baseline] = {}
_copying = threading.RLock()  # Loaders in several threads share one comparison.


class _Worker(NamedTuple):
    process: Any
    line: Any
    contents: dict[str, Any]  # The user's objects.
    message_with: Callable[[Payload], object]


class Launch:
    def __init__(self, method: str, substitute: Substitute | None) -> None:
        self._method, self._substitute = method, substitute
        self._workers: list[_Worker] = []
        self.imports, self._comparison = Imports.current(), None
        baseline = _baselines.get(method)
        if baseline and baseline.imports.gives_the_same_as(self.imports):
            self.imports, self._comparison = baseline

    def add(
        self,
        process: Any,
        line: Any,
        contents: dict[str, Any],
        message_with: Callable[[Payload], object],
    ) -> None:
        """Have a worker that has just been started import the libraries."""
        is_surveyor = not self._workers and not self._comparison
        self._workers.append(_Worker(process, line, contents, message_with))
        with contextlib.suppress(ConnectionError):  # Whoever waits for it will report its death.
            line.send((self.imports, is_surveyor))

    def finish(self) -> None:
        """Make the copy, and send it to every worker."""
        comparison = self._comparison or self._compare()
        payloads: dict[tuple[int, ...], Payload] = {}
        with _copying, contextlib.ExitStack() as stack:
            for process, line, contents, message_with in self._workers:
                # torchdata gives each worker its own saved state.
                key = tuple(map(id, as_the_user_knows(contents).values()))
                if key not in payloads:
                    payloads[key] = Payload(contents, comparison, self._substitute)
                    stack.callback(payloads[key].close)
                with line, contextlib.suppress(ConnectionError):
                    startup.send(process, line, message_with(payloads[key]))

    def abandon(self) -> None:
        for process, line, *_ in self._workers:
            line.close()
            process.kill()
            process.join()

    def _compare(self) -> Comparison:
        process, line, *_ = self._workers[0]
        try:
            if line not in multiprocessing.connection.wait([line, process.sentinel]):
                raise EOFError
            data = line.recv_bytes()
        except (EOFError, ConnectionError):
            process.join()
            text = f"a worker died with exit code {process.exitcode} as it imported the libraries"
            raise RuntimeError(text) from None
        with collector_paused():
            comparison = Comparison(Survey(*marshal.loads(data)))
        _baselines[self._method] = _Baseline(self.imports, comparison)
        return comparison
