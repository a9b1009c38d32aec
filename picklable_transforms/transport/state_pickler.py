"""The pickler for globals, which must never fail: what it cannot send, it leaves a gap for."""

import inspect
import os
import pickle
from types import GeneratorType
from typing import IO, Any, NoReturn

from ..handles.row import is_instance, require
from .by_name import is_definition
from .reach import is_own_wrapper
from .worker_pickler import Substitute, WorkerPickler


class StatePickler(WorkerPickler):
    def __init__(self, file: IO[bytes], substitute: Substitute | None = None) -> None:
        super().__init__(file, substitute)
        self.gaps: list[str] = []  # Why each one is there.
        self.has_forks_lock = False

    def goes_by_name(self, definition: Any) -> bool:
        return super().goes_by_name(definition) and not is_own_wrapper(definition)

    def reducer_override(self, obj: Any) -> Any:
        try:
            self._refuse_what_is_bound_to_this_process(obj)
            parts = super().reducer_override(obj)
            if parts is not NotImplemented or is_definition(obj):
                return parts
            rule = self.dispatch_table.get(type(obj))
            return rule(obj) if rule else obj.__reduce_ex__(pickle.HIGHEST_PROTOCOL)
        except RecursionError:
            raise
        except Exception as error:
            what = type(obj).__name__
            self.gaps.append(f"a {what} ({error})")
            progress = inspect.getgeneratorstate(obj) if type(obj) is GeneratorType else ""
            return Gap, (what, progress)

    def _refuse_what_is_bound_to_this_process(self, obj: Any) -> None:
        """multiprocessing could pass these on, but a worker is better off with its import's own."""
        if is_instance(obj, "multiprocessing.synchronize", "SemLock"):
            is_forks = obj._semlock.name is None and hasattr(os, "fork")
            self.has_forks_lock |= is_forks
            require(not is_forks, "it was made for the fork start method")
        require(not is_instance(obj, "socket", "socket"), "workers would share one connection")
        require(not is_instance(obj, "torch", "Tensor") or obj.is_cpu, "it is not on the CPU")


class Gap:
    """Stands in a worker for a part of a global that could not be sent. Any use of it fails."""

    def __init__(self, what: str, progress: str = "") -> None:
        self._what = what

    def _fail(self, *args: Any, **kwargs: Any) -> NoReturn:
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
