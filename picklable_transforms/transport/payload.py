"""All that the workers of an epoch are sent: the dataset, and the parent's state around it."""

from __future__ import annotations

import contextlib
import functools
import io
import pickle
from typing import TYPE_CHECKING, Any, NamedTuple

from ..handles.row import Parts
from ..upstream import is_instance
from .memory import tensors
from .memory.shared_file import SharedFile
from .memory.spawning import Descriptor, as_if_spawning
from .pickling.library_objects import Address, addresses_in_use
from .pickling.pickled import Pickled
from .pickling.worker_pickler import Substitute, is_pickled_per_worker
from .program.namespaces import Home, Place
from .program.unguarded import note_unguarded_code
from .startup import Surroundings
from .state.settings import apply_settings, apply_warning_filters, current_settings, warning_filters
from .state.updates import ParentState, Update, apply_updates, assignments, not_carried

if TYPE_CHECKING:
    from torch import Tensor, UntypedStorage


class _Manifest(NamedTuple):
    """Everything in a payload, in the form in which it is written to the shared file."""

    surroundings: Surroundings
    settings: dict[int, object]
    warning_filters: list[Any]
    modules: list[Home]
    library_objects: list[Address]
    updates: list[Update]
    # Each of these two is a Pickled in the parent, and a Loadable in the worker. The second also
    # sets `joined_places`, the globals that share an object with the contents, and is None if there
    # are none.
    contents: Any
    contents_with_globals: Any
    joined_places: list[Place]


class WorkerPayload:
    """Pickles `contents` once. While a worker is started, it pickles as a `ReceivedPayload`."""

    def __init__(
        self, contents: object, substitute: Substitute | None = None, shares_tensors: bool = True
    ) -> None:
        note_unguarded_code()
        with as_if_spawning():
            pickled = Pickled(contents, substitute=substitute)
            state = ParentState(pickled, substitute)
            pickle_again = functools.partial(
                Pickled, substitute=substitute, interned=state.interned
            )
            if pickled.held_among(state.interned):
                pickled = pickle_again(contents)
            joined = assignments(reversed(state.joined))
            pickled_with_globals = pickle_again((joined, contents)) if joined else None
        if shares_tensors:
            storages = filter(tensors.is_cpu_storage, pickled.pickler.set_aside)
            tensors.share_largest(storages, pickled.pickler.viewed_storages)
        manifest = _Manifest(
            Surroundings.current(),
            current_settings(),
            warning_filters(),
            list(state.reach.homes),
            addresses_in_use(),
            state.updates,
            pickled,
            pickled_with_globals,
            [place for place, _ in state.joined],
        )
        self._file, stream = SharedFile(), io.BytesIO()
        try:
            pickler = _ManifestPickler(stream, self._file)
            pickler.dump(manifest)
            self._file.add(pickle.PickleBuffer(stream.getvalue()))
            self._file.flush()
        except BaseException:
            self.close()
            raise
        self.per_worker = pickler.per_worker

    def close(self) -> None:
        with contextlib.suppress(OSError):  # After a write that failed, flushing fails again.
            self._file.close()

    def __reduce__(self) -> Parts:
        moved = [*filter(tensors.was_moved, self.per_worker)]
        return ReceivedPayload, (self._file, self.per_worker, moved)


class _ManifestPickler(pickle.Pickler):
    """Puts buffers in the shared file, and lists what must be pickled for each worker."""

    def __init__(self, stream: io.BytesIO, file: SharedFile) -> None:
        super().__init__(stream, pickle.HIGHEST_PROTOCOL, buffer_callback=file.add)
        self.per_worker: list[object] = []
        self._indices: dict[object, int] = {}

    def persistent_id(self, obj: object) -> int | None:
        is_copied = tensors.is_private_storage(obj)
        if is_copied or not (is_pickled_per_worker(obj) or is_instance(obj, "torch", "Tensor")):
            return None
        key = (obj.number,) if type(obj) is Descriptor else id(obj)
        if key not in self._indices:
            self._indices[key] = len(self.per_worker)
            self.per_worker.append(obj)
        return self._indices[key]

    def reducer_override(self, obj: object) -> Parts:
        if tensors.is_cpu_storage(obj):
            return tensors.storage_of, (tensors.bytes_of(obj),)
        return NotImplemented


class ReceivedPayload(pickle.Unpickler):
    def __init__(
        self, buffers: list[memoryview], per_worker: list[object], moved: list[UntypedStorage]
    ) -> None:
        super().__init__(io.BytesIO(buffers[-1]), buffers=buffers[:-1])
        self._per_worker, self._moved = per_worker, moved

    def persistent_load(self, index: int) -> object:
        return self._per_worker[index]

    def unpack(self, warnings: list[str]) -> Any:
        """Take on the parent's state and return the contents.

        A text is added to `warnings` for each part of that state that may still differ.
        """
        manifest: _Manifest = self.load()
        # `startup` has applied the surroundings, but importing the script may have undone a change
        # that was made under its guard.
        manifest.surroundings.apply()
        for home in manifest.modules:
            with contextlib.suppress(Exception):  # The code that needs it may never run.
                home.module()
        apply_settings(manifest.settings)
        warnings += apply_updates(manifest.updates, manifest.library_objects)
        # The imports above may have changed the surroundings and the settings again.
        manifest.surroundings.apply()
        warnings += apply_settings(manifest.settings)
        contents, held_tensors = _load_contents(manifest, warnings)
        # The filters come last, since they may turn an import's warning into an error.
        apply_warning_filters(manifest.warning_filters)
        tensors.watch(held_tensors, self._moved)
        return contents


def _load_contents(manifest: _Manifest, warnings: list[str]) -> tuple[object, list[Tensor]]:
    """The contents and their tensors. If the joined globals fail to load, warn and do without."""
    if manifest.contents_with_globals is None:
        return manifest.contents.load()
    try:
        (_, contents), held_tensors = manifest.contents_with_globals.load()
    except Exception as error:
        contents, held_tensors = manifest.contents.load()
        reason = f"loading it raised {type(error).__name__}: {error}"
        warnings.append(not_carried(manifest.joined_places, reason))
    return contents, held_tensors
