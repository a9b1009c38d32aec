"""Bringing an interpreter back to where its imports left it, and checking that this has worked."""

import contextlib
import gc
import signal
import sys
import threading
import time
import weakref
from collections.abc import Iterable, Iterator
from types import FunctionType
from typing import Any

from ..._compat.pytorch import has_modes
from ..copying.classes import PARENTS_IDS
from ..copying.instances import COPIED_CLASSES, has_finalizer
from ..libraries import settings
from ..libraries.imports import Surroundings, repeat
from ..program.modules import globals_of
from ..program.objects import delete_attribute, set_attribute
from ..program.top_level import SetterCall
from .abstract_classes import AbstractClasses
from .late_imports import ImportedModules
from .open_files import open_files
from .snapshot import Snapshot
from .tripwires import Tripwires

_SECONDS_FOR_THREADS = 0.2
# A library may keep a few things for good, as torch does a socket to its manager of shared memory.
_MOST_CHANNELS, _MOST_OBJECTS = 8, 50_000


class Unclean(Exception):
    """The interpreter must not be used again. The message says why."""


class Cleaner:
    """Made when the libraries have been imported."""

    def __init__(self, calls: list[SetterCall]) -> None:
        self._seeding = [call for call in calls if call.function == "cv2.setRNGSeed"]
        self._kept_classes = set(PARENTS_IDS)
        self._kept_finalized = {*filter(has_finalizer, PARENTS_IDS)}
        # Windows cannot remove a folder that is a process's working directory.
        self._surroundings = Surroundings.current()._replace(directory=sys.prefix)
        self._settings = settings.restorable_settings()
        self._handlers = {number: signal.getsignal(number) for number in signal.valid_signals()}
        self._threads, self._files = set(threading.enumerate()), open_files()
        self._modules, self.tripwires = ImportedModules(), Tripwires()
        self._abstract_classes, self._snapshot = AbstractClasses(), Snapshot()

    def with_skeleton(self) -> "Cleaner":
        """A cleaner that keeps what has been loaded since this one was made."""
        return Cleaner(self._seeding)

    def drop_skeleton(self) -> None:
        gc.unfreeze()
        self.clean()
        gc.freeze()

    def clean(self) -> None:
        """Raises Unclean before it has dropped anything, if it can tell that early."""
        _refuse(self.tripwires.tripped, "{}")
        _refuse(self._running_thread(), "its thread {} is still running")
        _refuse(not threading.main_thread().is_alive(), "it had threads to wait for")
        _refuse(_device_in_use(), "it has set up {}")
        _refuse(self._modules.obstacle(), "it imported {}, and the main process had not")
        self._restore_process()
        self._users_classes = weakref.WeakSet(PARENTS_IDS.keys() - self._kept_classes)
        finalized = self._kept_finalized.union(filter(has_finalizer, COPIED_CLASSES))
        finalized -= _silenced(self._users_classes)
        namespaces = [*map(globals_of, self._modules.users_modules())]
        self._abstract_classes.restore(self._modules.kept)
        displaced = self._snapshot.restore()
        with _finalizers_off(finalized):
            self._modules.restore()
            while namespaces:  # This ends the cycles that no collector sees, as through an array.
                namespaces.pop().clear()
            displaced.clear()
            self._snapshot.clear_caches()
            gc.collect()

    def check(self) -> None:
        """Raises Unclean if anything of the epoch is left."""
        left = gc.get_objects()  # The libraries' own are frozen, and so not listed.
        if self._modules.has_grown:
            gc.freeze()
        else:
            _refuse(len(left) > _MOST_OBJECTS, "its libraries keep ever more objects")
        # The user's functions are those whose globals have been emptied.
        functions = (obj for obj in left if type(obj) is FunctionType and not obj.__globals__)
        definitions: list[Any] = [*self._users_classes, *functions]
        for code in definitions:
            _refuse(code.__qualname__, "a library keeps {}")
        files = open_files()
        _refuse(files.on_disk > self._files.on_disk, "a file is still open")
        _refuse(files.others > self._files.others + _MOST_CHANNELS, "pipes or sockets stay open")

    def _running_thread(self) -> str | None:
        deadline = time.monotonic() + _SECONDS_FOR_THREADS  # Those of the queues are ending.
        for thread in set(threading.enumerate()) - self._threads:
            with contextlib.suppress(AssertionError, RuntimeError):  # Compiled code started it.
                thread.join(max(deadline - time.monotonic(), 0))
                if thread.is_alive():
                    return thread.name
        return None

    def _restore_process(self) -> None:
        self._surroundings.apply()
        gc.enable()
        if sys.platform != "win32":
            signal.alarm(0)
        for number, handler in self._handlers.items():
            # Python does not know that torch's worker has set its own for SIGTERM.
            if signal.getsignal(number) is not handler or number == signal.SIGTERM:
                signal.signal(number, handler or signal.SIG_DFL)  # None: compiled code had set it.
        settings.restore(self._settings)
        is_restored = self._settings.items() <= settings.restorable_settings().items()
        _refuse(not is_restored, "a setting cannot be undone")
        _refuse(has_modes(), "it has set a default device, or another mode of torch")
        if cv2 := sys.modules.get("cv2"):
            cv2.setRNGSeed(0)  # Its state cannot be read, and this is how it starts.
            repeat(self._seeding)


def _refuse(obstacle: object, reason: str) -> None:
    if obstacle:
        raise Unclean(reason.format(obstacle))


def _device_in_use() -> str | None:
    modules = (sys.modules.get(f"torch.{name}") for name in ("cuda", "xpu", "mtia"))
    return next((module.__name__ for module in modules if module and module.is_initialized()), None)


def _silenced(classes: Iterable[type]) -> set[type]:
    """Turn the `__del__` of these classes off for good, and return those that had one."""
    finalized = {*filter(has_finalizer, classes)}
    for cls in finalized:
        set_attribute(cls, "__del__", _do_nothing)
    return finalized


def _do_nothing(self: object) -> None:
    """A forked worker never drops what it inherited, so no `__del__` removes the parent's file."""


@contextlib.contextmanager
def _finalizers_off(classes: set[type]) -> Iterator[None]:
    originals = {cls: vars(cls).get("__del__") for cls in classes}
    _silenced(classes)
    yield
    for cls, original in originals.items():
        if original:
            set_attribute(cls, "__del__", original)
        else:
            delete_attribute(cls, "__del__")
