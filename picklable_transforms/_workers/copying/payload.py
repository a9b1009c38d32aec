"""All that the workers of an epoch are sent, written once into a file that they all map."""

import contextlib
import gc
import io
import pickle
import sys
from collections.abc import Iterator
from multiprocessing.reduction import ForkingPickler
from typing import Any

from ..handles.row import Call, Parts
from ..handles.same_file import forget_open_files
from ..libraries.comparison import Comparison
from ..libraries.imports import Surroundings
from ..libraries.survey import look_up, name_of
from ..memory.lifetime import keep_alive
from ..memory.shared_file import SharedFile
from ..memory.spawning import as_if_spawning
from ..program.modules import MAIN_NAMES, is_library, loaded_modules
from . import stand_ins
from .pickler import CopyPickler, Lessons, sent_separately
from .rules import Substitute, absence_of
from .stand_ins import Absence, attempt, failed_to_load, stand_in

_lessons = Lessons()  # Kept between epochs, so that only the first is pickled more than once.


class Payload:
    """A copy of the program, with `contents` in it. It pickles as a `ReceivedPayload`."""

    def __init__(
        self, contents: object, comparison: Comparison, substitute: Substitute | None
    ) -> None:
        forget_open_files()
        pickler, stream, buffers = _pickled(contents, comparison, substitute)
        header = Surroundings.current(), pickler.addresses, pickler.steps
        self._file = SharedFile()
        buffers += pickle.PickleBuffer(pickle.dumps(header)), pickle.PickleBuffer(stream)
        for buffer in buffers:
            self._file.add(buffer)
        self._file.write()
        self._per_worker = pickler.per_worker

    def close(self) -> None:
        self._file.close()

    def __reduce__(self) -> Parts:
        return ReceivedPayload, (self._file, [*map(_for_one_worker, self._per_worker)])


def _pickled(
    contents: object, comparison: Comparison, substitute: Substitute | None
) -> tuple[CopyPickler, memoryview, list[pickle.PickleBuffer]]:
    """Pickle again if a pass shows that the objects are nested too deeply, or finds a literal."""
    while True:
        stream, buffers = io.BytesIO(), list[pickle.PickleBuffer]()
        pickler = CopyPickler(stream, buffers.append, comparison, _lessons, substitute)
        known_literals = len(_lessons.literals)
        try:
            with as_if_spawning(), collector_paused():
                pickler.write(contents)
        except RecursionError:
            if _lessons.cuts_chains:
                raise
            _lessons.cuts_chains = True
        else:
            if len(_lessons.literals) == known_literals:
                return pickler, stream.getbuffer(), buffers


def _for_one_worker(obj: object) -> Call:
    try:
        return Call(attempt, type(obj), pickle.loads, bytes(ForkingPickler.dumps(obj)))
    except Exception as error:
        return Call(stand_in, type(obj), absence_of(obj, error))


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """While many objects are made and none is dropped, collecting only costs time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class ReceivedPayload(pickle.Unpickler):
    def __init__(self, buffers: list[memoryview], per_worker: list[object]) -> None:
        *data, self._header, steps = buffers
        super().__init__(io.BufferedReader(io.BytesIO(steps)), buffers=data)
        self._per_worker = per_worker

    def unpack(self) -> Any:
        """Become a copy of the parent, and return the contents."""
        surroundings, addresses, steps = pickle.loads(self._header)
        surroundings.apply()
        self._library_objects = look_up(addresses)
        for number in addresses.keys() - self._library_objects.keys():
            reason = f"this worker's import did not make {name_of(addresses[number])}"
            self._library_objects[number] = stand_in(object, Absence("load-failed", reason))
        keep_alive(self)  # Its memo holds all that it has loaded.
        for _ in range(steps):
            contents = self.load()
        return contents

    def persistent_load(self, reference: object) -> object:
        return self._library_objects[reference] if type(reference) is int else reference

    def find_class(self, module: str, name: str) -> object:
        try:
            found = super().find_class(module, name)
        except Exception as error:
            return stand_in(type, failed_to_load(error))
        return self._per_worker.__getitem__ if found is sent_separately else found


def name_roots(contents: dict[str, object]) -> None:
    """Tell the stand-ins where to look for their paths. The libraries come last."""
    stand_ins.roots.update(contents)
    for module, namespace in loaded_modules():
        if not is_library(module) and module != MAIN_NAMES[1]:
            prefix = "" if module == MAIN_NAMES[0] else f"{module}."
            for name, value in namespace.items():
                stand_ins.roots.setdefault(f"{prefix}{name}", value)
    for module in sys.modules.copy().keys() - stand_ins.roots.keys():
        stand_ins.roots[module] = sys.modules[module]
