"""The pickler for globals, which must never fail: what it cannot send, it leaves a gap for."""

import gc
import inspect
import marshal
import pickle
import pkgutil
import sys
from collections.abc import Sequence
from itertools import compress
from types import BuiltinFunctionType, GeneratorType, ModuleType
from typing import IO, Any, NoReturn

from ...handles.row import Call, CannotReopen, require
from ...upstream import is_instance
from ...upstream.processes import is_fork_only_lock
from ..pickling.library_objects import or_library_object
from ..pickling.pickled import Pickled
from ..pickling.worker_pickler import Substitute, WorkerPickler
from ..program.by_name import Definition, is_definition, look_up
from .definitions import is_users_wrapper

_TABLE_ATOMS = {type(None), bool, int, float, str, bytes}
_TABLE_CONTAINERS = {dict, list, tuple}
_SET_OPCODES = (pickle.EMPTY_SET + pickle.MEMOIZE, pickle.FROZENSET + pickle.MEMOIZE)


class PickledState(Pickled):
    """The pickled values of some globals. `gaps` gives the reason for each part left out."""

    pickler: "StatePickler"
    is_table = False

    def __init__(self, values: object, substitute: Substitute | None, limit: int | None) -> None:
        super().__init__(values, StatePickler, substitute, limit)
        self._values, self._substitute = values, substitute
        self.gaps = self.pickler.gaps

    def checksum(self) -> int:
        """A checksum that ignores the order of sets, which for strings differs in each process."""
        if any(opcodes in self.data for opcodes in _SET_OPCODES):
            return Pickled(self._values, SetSortingPickler, self._substitute).checksum()
        return super().checksum()


def pickle_state(
    values: Sequence[object], substitute: Substitute | None = None, limit: int | None = None
) -> PickledState:
    """Pickle the values of globals. Any failure, or a size above `limit`, shows in `gaps`."""
    sent = tuple(map(or_library_object, values))
    try:
        if not limit and len(sent) == 1 and _is_long_table(sent[0]):
            return _pickle_table(sent[0])
        return PickledState(sent, substitute, limit)
    except Exception as error:
        pickled = PickledState((Call(Gap, "value"),), None, None)
        pickled.gaps.append(f"{type(error).__name__}: {error}")
        return pickled


def checksum_of(values: Sequence[object], is_table: bool) -> int | None:
    """The checksum of a worker's own values, pickled in the way that the parent's were."""
    try:
        return (_pickle_table(values[0]) if is_table else pickle_state(values)).checksum()
    except ValueError:  # The worker's value holds something that marshal refuses.
        return None


def _pickle_table(table: Any) -> PickledState:
    """Send a long table by marshal, which is faster than pickle.

    Version 2 of marshal gives equal bytes for equal data.
    """
    data = pickle.PickleBuffer(marshal.dumps(table, 2))
    pickled = PickledState((Call(marshal.loads, data),), None, None)
    pickled.is_table = True
    return pickled


def _is_long_table(value: object) -> bool:
    """Whether `value` is many numbers and strings in plain containers, as JSON gives.

    No container may occur twice, since marshal would load it as two.
    """
    level, seen, size = [value], set[int](), 0
    while level:
        kinds = [*map(type, level)]
        containers = [*compress(level, map(_TABLE_CONTAINERS.__contains__, kinds))]
        expected = len(seen) + len(containers)
        seen.update(map(id, containers))
        if len(seen) < expected or not set(kinds) <= _TABLE_ATOMS | _TABLE_CONTAINERS:
            return False
        level, size = gc.get_referents(*containers), size + len(level)
    return size >= 10_000


class StatePickler(WorkerPickler):
    def __init__(self, file: IO[bytes], substitute: Substitute | None = None) -> None:
        super().__init__(file, substitute)
        self.gaps: list[str] = []  # The reason for each gap.
        self.has_fork_only_lock = False

    def goes_by_name(self, definition: Definition) -> bool:
        return super().goes_by_name(definition) and not is_users_wrapper(definition)

    def reducer_override(self, obj: Any) -> Any:
        try:
            self._refuse_what_is_bound_to_this_process(obj)
            parts = super().reducer_override(obj)
            if parts is not NotImplemented or is_definition(obj):
                return parts
            # A worker loads this before it applies the patch, so the name still gives the original.
            if _is_displaced_builtin(obj):
                return pkgutil.resolve_name, (f"{obj.__module__}:{obj.__name__}",)
            rule = self.dispatch_table.get(type(obj))
            return rule(obj) if rule else obj.__reduce_ex__(pickle.HIGHEST_PROTOCOL)
        except RecursionError:
            raise
        except Exception as error:
            what = type(obj).__name__
            self.gaps.append(f"a {what} ({error})")
            progress = inspect.getgeneratorstate(obj) if type(obj) is GeneratorType else ""
            return Gap, (what, progress)  # `progress` gives a started generator another checksum.

    def _refuse_what_is_bound_to_this_process(self, obj: Any) -> None:
        """Raise for a fork-only lock, a socket or a tensor that is not on the CPU.

        A worker is better off with the one that its own import made.
        """
        if is_fork_only_lock(obj):
            self.has_fork_only_lock = True
            raise CannotReopen("it was made for the fork start method")
        require(not is_instance(obj, "socket", "socket"), "workers would share one connection")
        require(not is_instance(obj, "torch", "Tensor") or obj.is_cpu, "it is not on the CPU")


def _is_displaced_builtin(obj: Any) -> bool:
    """Whether a patch has taken this built-in's name, as after `builtins.print = mine`."""
    is_builtin = type(obj) is BuiltinFunctionType and isinstance(obj.__self__, ModuleType)
    return is_builtin and obj.__module__ in sys.modules and look_up(obj) not in (obj, None)


class SetSortingPickler(StatePickler):
    """Writes sets in sorted order. Its output is for a checksum, and cannot be loaded."""

    def persistent_id(self, obj: Any) -> str | None:
        is_sortable = type(obj) in (set, frozenset) and set(map(type, obj)) <= {
            *_TABLE_ATOMS,
            tuple,
        }
        return repr(sorted(map(repr, obj))) if is_sortable else None


class Gap:
    """Stands in a worker for a part of a global that could not be sent. Any use of it fails."""

    def __init__(self, what: str, progress: str = "") -> None:
        self._what = what

    def _fail(self, *args: object, **kwargs: object) -> NoReturn:
        raise pickle.PicklingError(
            f"this uses a global's {self._what}, which could not be sent to the worker; open or "
            "create it with PerProcess, or in worker_init_fn"
        )

    __call__ = __bool__ = __len__ = __iter__ = __next__ = __getitem__ = __setitem__ = _fail
    __enter__ = __exit__ = __eq__ = _fail
    __hash__ = object.__hash__

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__") or name == "_what":  # pickle and copy probe for special names.
            raise AttributeError(name)
        self._fail()
