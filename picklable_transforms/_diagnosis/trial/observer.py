"""Looking at globals and random generators, in the parent and in a trial's worker."""

import contextlib
import pickle
import sys
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import Any, NamedTuple

from ..._compat.pytorch import WORKER_MODULE
from ..._workers.lambdas.library_objects import is_generator
from ..._workers.libraries.exempt import is_exempt
from ..._workers.libraries.settings import named_settings
from ..._workers.program.modules import MAIN_NAMES, globals_of, is_library, loaded_modules
from ..places import Place
from ..search.blame import Culprit
from ..search.culprits import find_culprits
from .fields import Fields, Path, sampled_fields
from .reading import Reading
from .restoring import set_state, state_of
from .seeds import is_unseeded

# Scripts often set these under their guard, for the sake of a rare file.
_SWITCHES = {
    "PIL.Image": ["MAX_IMAGE_PIXELS"],
    "PIL.ImageFile": ["LOAD_TRUNCATED_IMAGES"],
    "PIL.PngImagePlugin": ["MAX_TEXT_CHUNK", "MAX_TEXT_MEMORY"],
    "PIL.GifImagePlugin": ["LOADING_STRATEGY"],
}
# These hold the machinery of the worker itself.
_MACHINERY = (
    "picklable_transforms.",
    "logging.",
    "warnings.",
    "os.",
    "tempfile.",
    f"{WORKER_MODULE}.",
)
_GENERATOR_NAMES = ("Random", "RandomState", "Generator")


class State(NamedTuple):
    """What a worker has after worker_init_fn."""

    own: Fields  # The user's globals.
    sent: Fields  # For a close look: the dataset, and all else that it was sent.
    libraries: Fields  # For a close look: their settings, and the globals that the fetch has used.
    changed: frozenset[Path] = frozenset()  # By the first fetch, as a cache or a counter is.


class Draws(NamedTuple):
    """What has become of the generators in a worker. Each is known by its path."""

    unseeded: frozenset[str]  # Those that the worker's own import made without a seed.
    # The new state of each that worker_init_fn changed. None if a fetch replaced it.
    reseeded: dict[str, int | None]
    drawn: frozenset[str] = frozenset()
    is_random: bool = False  # Whether a fetch has used the generators that torch seeds.


@dataclass
class Observer:
    """Records globals and generators at each stage of a worker. `Observer()` records nothing."""

    reading: Reading = field(default_factory=Reading)
    switches: tuple[Place, ...] = ()
    records_state: bool = False
    looks_closely: bool = False  # For the cause of a difference.
    has_stored_generators: bool = False
    by_value: bool = False
    # The states of the parent's global generators that have no seed, by their paths.
    unseeded_states: Mapping[str, object] = field(default_factory=dict)

    @property
    def places(self) -> list[Place]:
        """The globals that deserve a warning if they differ."""
        own = (place for place in self.reading.places if not is_library(place.module))
        return [*own, *self.switches]

    def global_generators(self) -> list[Culprit]:
        # With `by_value`, the search skips libraries' own generators, which DataLoader seeds.
        return _generators_in(values_at(self.places), by_value=True)

    def unseeded_generators(self) -> dict[str, Any]:
        """Those among the globals that the dataset reads, and among those of any library."""
        found = {
            f"{module}.{name}": value
            for module, namespace in loaded_modules()
            for name, value in namespace.copy().items()
            if type(value).__name__ in _GENERATOR_NAMES and is_generator(value)
            if is_library(module)
        }
        for culprit in self.global_generators():
            found |= {part.path(): part.obj for part in culprit.parts}
        return {path: generator for path, generator in found.items() if is_unseeded(generator)}

    def before_loop(self, roots: Mapping[str, object]) -> None:
        """A generator that nobody has seeded draws as it would in a fork, so that none differs."""
        self._roots, self._code = roots, dict[CodeType, dict[str, Any]]()
        unseeded = self.unseeded_generators() if self.unseeded_states else {}
        for path in unseeded.keys() & self.unseeded_states.keys():
            set_state(unseeded[path], self.unseeded_states[path])
        culprits = self._generators()
        fresh = (
            culprit
            for culprit in culprits
            if all(part.path() in unseeded for part in culprit.parts)
        )
        self._draws = Draws(frozenset(culprit.node.path() for culprit in fresh), {})
        self._states = _states_of(culprits)

    def after_init(self) -> list[State | Draws]:
        self._initialised = self._generators()
        before, self._states = self._states, _states_of(self._initialised)
        changed = (path for path in before if self._states.get(path) != before[path])
        self._draws = self._draws._replace(
            reseeded={path: self._states.get(path) for path in changed}
        )
        self._torchs_states, self._has_fetched = _seeded_by_torch(), False
        if not self.records_state:
            return [self._draws]
        self._state = State(self._own_fields(), self._sent_fields(), {})
        if self.looks_closely:
            sys.setprofile(self._note_call)
        return [self._draws, self._state]

    def after_fetch(self) -> list[State | Draws]:
        sys.setprofile(None)
        states = _states_of(self._initialised)
        drawn = frozenset(path for path in states if states[path] != self._states[path])
        is_random = _seeded_by_torch() != self._torchs_states
        self._draws = self._draws._replace(drawn=drawn, is_random=is_random)
        if self._has_fetched:
            return [self._draws]
        self._has_fetched = True
        kept = {id(part.obj) for culprit in self._generators() for part in culprit.parts}
        replaced = (
            culprit.node.path()
            for culprit in self._initialised
            if id(culprit.parts[0].obj) not in kept
        )
        self._draws.reseeded.update(dict.fromkeys(replaced))
        if not self.records_state:
            return [self._draws]
        own, sent, *_ = self._state
        before, now = sent | own, self._sent_fields() | self._own_fields()
        changed = frozenset(path for path in before | now if before.get(path) != now.get(path))
        return [self._draws, State(own, sent, self._library_fields(), changed)]

    def _own_fields(self) -> Fields:
        values = values_at(self.places)
        if self.looks_closely:
            states = _states_of(self.global_generators()).items()
            values |= {f"the state of {path}": f"{state:08x}" for path, state in states}
        return _fields_of(values, self.reading.attributes)

    def _sent_fields(self) -> Fields:
        return _fields_of(self._roots if self.looks_closely else {}, self.reading.attributes)

    def _note_call(self, frame: FrameType, event: str, _: object) -> None:
        self._code[frame.f_code] = frame.f_globals

    def _library_fields(self) -> Fields:
        """The fetch may also have reached a module of the user's by a computed name."""
        if not self.looks_closely:
            return {}
        used = [
            Place("__main__" if module in MAIN_NAMES else module, (name,))
            for code, namespace in self._code.items()
            if (module := str(namespace.get("__name__"))) in sys.modules
            if not is_exempt(module) and not f"{module}.".startswith(_MACHINERY)
            for name in code.co_names
            if name in namespace and not name.startswith("__") and "cache" not in name.lower()
        ]
        named = (place for place in self.reading.places if is_library(place.module))
        values = values_at(dict.fromkeys([*named, *used]))
        data = {name: value for name, value in values.items() if not globals_of(value)}
        return _fields_of(data | named_settings(), None)

    def _generators(self) -> list[Culprit]:
        roots = self._roots if self.has_stored_generators else {}
        return _generators_in(roots, self.by_value) + self.global_generators()


def switches_in_use() -> tuple[Place, ...]:
    imported = (module for module in _SWITCHES if module in sys.modules)
    return tuple(Place(module, (name,)) for module in imported for name in _SWITCHES[module])


def values_at(places: Iterable[Place]) -> dict[str, object]:
    values = {}
    for place in places:
        with contextlib.suppress(Exception):  # This process lacks the global, or its module.
            values[str(place)] = place.get()
    return values


def _fields_of(values: Mapping[str, object], attributes: frozenset[str] | None) -> Fields:
    by_name = (sampled_fields(name, value, attributes) for name, value in values.items())
    return {path: value for fields in by_name for path, value in fields.items()}


def _generators_in(roots: Mapping[str, object], by_value: bool) -> list[Culprit]:
    culprits = find_culprits(roots, by_value) if roots else []
    return [culprit for culprit in culprits if culprit.problem.kind == "stored-rng"]


def _states_of(generators: list[Culprit]) -> dict[str, int]:
    return {
        culprit.node.path(): _checksum(part.obj for part in culprit.parts) for culprit in generators
    }


def _seeded_by_torch() -> int:
    torch = sys.modules.get("torch")
    modules = sys.modules["random"], sys.modules.get("numpy.random")
    return _checksum(filter(None, [*modules, torch and torch.default_generator]))


def _checksum(generators: Iterable[object]) -> int:
    return zlib.crc32(pickle.dumps([*map(state_of, generators)]))
