"""All that the workers of an epoch are sent, written once into files that they all map."""

import io
import multiprocessing.context
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from ..._collector import collector_paused
from ..handles.same_file import forget_open_files
from ..libraries.comparison import Comparison
from ..libraries.survey import look_up, name_of
from ..memory.kept_files import KeptFiles
from ..memory.lifetime import keep_alive
from ..memory.spawning import as_if_spawning, dumps
from ..memory.tensors import is_cpu_storage
from ..parts import Call, Parts
from ..program.modules import MAIN_NAMES, is_library, loaded_modules
from . import stand_ins
from .pickler import CopyPickler, Lessons, sent_separately
from .rules import Substitute, absence_of
from .skeleton import FIRST_NUMBER, Skeleton
from .stand_ins import Absence, attempt, failed_to_load, stand_in

_MOST_RETRIES, _SECONDS_ALONE = 20, 10
_lessons = Lessons()  # Kept between epochs, so that only the first is pickled more than once.
_of_skeleton: dict[int, object] = {}  # In a worker: what loading it has made, in turn.


class Payload:
    """A copy of the program, with `contents` in it. It pickles as a `ReceivedPayload`.

    If it has a `skeleton`, a worker must have loaded that. If it `is_whole`, none of the script's
    globals stays behind. It keeps all that it has copied alive, since a worker finds a lock, for
    one, by a name that goes with the parent's object.
    """

    def __init__(
        self,
        contents: dict[str, Any],
        is_whole: bool,
        comparison: Comparison,
        substitute: Substitute | None,
        files: KeptFiles,
        skeleton_for: Callable[[Lessons], Skeleton | None],
    ) -> None:
        forget_open_files()
        _lessons.functions.forget_unused()
        retries = 0
        # Pickle again if a pass shows that the objects are nested too deeply, or finds a literal.
        while True:
            stream, buffers = io.BytesIO(), list[pickle.PickleBuffer]()
            known_literals = len(_lessons.functions.literals)
            try:
                with as_if_spawning(), collector_paused(), _alone() if retries else nullcontext():
                    self.skeleton = skeleton_for(_lessons)
                    pickler = CopyPickler(
                        stream,
                        buffers.append,
                        comparison,
                        _lessons,
                        substitute,
                        self.skeleton,
                        is_whole,
                    )
                    pickler.write(contents)
            except RecursionError:
                if _lessons.cuts_chains:
                    raise
                _lessons.cuts_chains = True
            except RuntimeError as error:  # Another thread goes on with the program.
                if "during iteration" not in str(error) or retries == _MOST_RETRIES:
                    raise
                retries += 1
            else:
                if len(_lessons.functions.literals) == known_literals:
                    break
        buffers += pickle.PickleBuffer(pickler.header()), pickle.PickleBuffer(stream.getbuffer())
        self._buffers, self._per_worker = files.share(buffers), pickler.per_worker
        self._originals = pickler.memo

    def __reduce__(self) -> Parts:
        return ReceivedPayload, (self._buffers, [*map(_for_one_worker, self._per_worker)])


@contextmanager
def _alone() -> Iterator[None]:
    """Other threads run only while this one waits. A busy one would spoil every attempt."""
    interval = sys.getswitchinterval()
    sys.setswitchinterval(_SECONDS_ALONE)
    try:
        yield
    finally:
        sys.setswitchinterval(interval)


def _for_one_worker(obj: object) -> Call:
    message: Any = multiprocessing.context.get_spawning_popen()
    try:
        # A program may have hundreds of shared tensors, and too few descriptors to double theirs.
        with as_if_spawning(message.borrower if is_cpu_storage(obj) else message):
            return Call(attempt, type(obj), pickle.loads, dumps(obj))
    except Exception as error:
        return Call(stand_in, type(obj), absence_of(obj, error))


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
        if type(reference) is not int:
            return reference
        if reference < FIRST_NUMBER:
            return self._library_objects[reference]
        return _of_skeleton[reference - FIRST_NUMBER]

    def find_class(self, module: str, name: str) -> object:
        try:
            found = super().find_class(module, name)
        except Exception as error:
            return stand_in(type, failed_to_load(error))
        return self._per_worker.__getitem__ if found is sent_separately else found


def load_skeleton(pickled: bytes) -> None:
    payload = ReceivedPayload(pickle.loads(pickled), [])
    payload.unpack()
    _of_skeleton.update(payload.memo.copy())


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
