"""The parent's view of an interpreter."""

import contextlib
import multiprocessing.connection
import sys

from ..._compat.processes import script_hidden
from .. import hash_seed
from ..copying.skeleton import Skeleton
from ..libraries.imports import Imports
from ..parts import Parts
from .startup import Startup

_SECONDS_TO_ANSWER = 5


class _Outgoing(Startup):
    def __reduce__(self) -> Parts:
        return Startup, (self._line, self._is_kept)


class Interpreter:
    """One that `is_kept` can run one process after another."""

    def __init__(self, method: str, imports: Imports, is_kept: bool) -> None:
        """`imports` is for a fork server that has yet to start."""
        self.is_kept = is_kept
        self.imports: Imports | None = None
        self._skeleton = b""
        self.line, theirs = multiprocessing.Pipe()
        with theirs, script_hidden(), hash_seed.passed_on():
            if method == "forkserver" and sys.platform != "win32":
                from .fork_server import ensure_running

                ensure_running(imports)
            self.popen = _Outgoing(theirs, is_kept).start(method)

    def can_import(self, imports: Imports) -> bool:
        return self.imports is None or self.imports.leads_to(imports)

    def answers(self, seconds: float | None = _SECONDS_TO_ANSWER) -> bool:
        """Whether it waits for us. One that was killed a moment ago still seems to be alive."""
        try:
            self.line.send(None)
            return self.line.poll(seconds) and self.line.recv() is None
        except (EOFError, OSError):
            return False

    def load(self, imports: Imports, is_surveyor: bool) -> None:
        """Have it import the libraries, unless it has."""
        is_new, self.imports = imports is not self.imports, imports
        self._skeleton = b"" if is_new else self._skeleton
        with contextlib.suppress(ConnectionError):  # Whoever waits for it will report its death.
            self.line.send((imports if is_new else None, is_surveyor))

    def hold(self, skeleton: Skeleton | None) -> None:
        """Have it load the skeleton, unless it has."""
        pickled = skeleton.pickle if skeleton else b""
        with contextlib.suppress(ConnectionError):
            self.line.send(None if pickled is self._skeleton else pickled)
        self._skeleton = pickled

    def end(self) -> None:
        """Let an interpreter that has no work go, and wait until it has."""
        self.line.close()
        if self.popen.wait(_SECONDS_TO_ANSWER) is None:
            self.popen.kill()
            self.popen.wait()
        self.popen.close()
