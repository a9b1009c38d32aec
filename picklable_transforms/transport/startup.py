"""How a worker begins: with the parent's surroundings, and then its script.

multiprocessing would import the script while the parent is still writing to the worker's pipe, so
workers would start one after another. It would also run a script that has no guard. So the script
is hidden from it, and set up here once the pipe is read. This module comes before the script's own
imports, and so must load neither NumPy nor torch.
"""

import importlib
import multiprocessing.process
import multiprocessing.spawn
import operator
import os
import pickle
import sys
import warnings
from multiprocessing.reduction import ForkingPickler
from types import ModuleType, SimpleNamespace
from typing import Any, NamedTuple

from ..handles.row import Call
from ..upstream.processes import attributes_of
from .program.imports import imported_by
from .program.modules import UNGUARDED, is_installed, main_script
from .program.namespaces import Home, home_of
from .program.unguarded import note_unguarded_code
from .state.ranks import Rank


class Surroundings(NamedTuple):
    environment: dict[str, str]
    directory: str
    import_path: list[str]

    @classmethod
    def current(cls) -> "Surroundings":
        return cls(dict(os.environ), os.getcwd(), list(sys.path))

    def apply(self) -> None:
        for name in os.environ.keys() - self.environment.keys():
            del os.environ[name]
        os.environ.update(self.environment.items() - os.environ.items())
        os.chdir(self.directory)
        sys.path[:] = self.import_path


class _Script(NamedTuple):
    location: dict[str, str]  # As multiprocessing describes it.
    stand_in: dict[str, Any] | None  # The first globals of one that is not to be imported.
    unguarded_modules: list[Home]
    imports: list[str]  # What the code that is not run again has imported.
    # What the top level of the script saw, which the code under its guard may have changed.
    first_directory: str | None
    first_arguments: list[str]

    @classmethod
    def current(cls, imports_for_notebook: bool) -> "_Script":
        note_unguarded_code()
        prepared = multiprocessing.spawn.get_preparation_data("")
        location = {key: value for key, value in prepared.items() if key.startswith("init_main")}
        modules = [sys.modules[name] for name in sorted(UNGUARDED - {"__main__"} & {*sys.modules})]
        skipped, main = [*map(vars, modules)], vars(sys.modules["__main__"])
        stand_in: dict[str, Any] | None = None
        if not main_script():
            stand_in = {key: main[key] for key in ("__file__", "__package__") if key in main}
            is_own_file = "__file__" in main and not is_installed("__main__", main["__file__"])
            if is_own_file or imports_for_notebook or "__main__" in UNGUARDED:
                skipped.insert(0, main)
        imports = [name for namespace in skipped for name in imported_by(namespace)]
        homes, directory = [*map(home_of, modules)], prepared["orig_dir"]
        return cls(location, stand_in, homes, imports, directory, _first_arguments(location))

    def set_up(self) -> None:
        for home in self.unguarded_modules:
            home.module()
            UNGUARDED.add(home.name)
        if self.stand_in is None:
            sys.modules["__main__"] = sys.modules["__mp_main__"]
            # Or a set_start_method outside the guard would fail. It is set again before `run`.
            multiprocessing.set_start_method(None, force=True)
            self._import_as_at_first()
        else:
            sys.modules["__main__"] = sys.modules["__mp_main__"] = ModuleType("__main__")
            vars(sys.modules["__main__"]).update(self.stand_in)
            UNGUARDED.add("__main__")
        for name in self.imports:  # An import may register something, such as a file format.
            try:
                importlib.import_module(name)
            except Exception as error:
                text = f"a worker could not import {name}, as the script did: {error!r}"
                warnings.warn(text, RuntimeWarning, stacklevel=1)

    def _import_as_at_first(self) -> None:
        directory, arguments, sys.argv = os.getcwd(), sys.argv, self.first_arguments
        if self.first_directory and os.path.isdir(self.first_directory):
            os.chdir(self.first_directory)
        multiprocessing.spawn.prepare(self.location)
        sys.argv = arguments
        os.chdir(directory)
        if directory != self.first_directory:  # A relative folder in sys.path is now another one.
            importlib.invalidate_caches()


def _first_arguments(location: dict[str, str]) -> list[str]:
    """sys.argv as the command line gave it, if the script can be found there."""
    name, words = location.get("init_main_from_name", "".join(sys.argv[:1])), sys.orig_argv[1:]
    return [*sys.argv[:1], *words[words.index(name) + 1 :]] if name in words else list(sys.argv)


class ScriptAwareProcess(multiprocessing.process.BaseProcess):
    """Mix this into the process class of spawn or forkserver."""

    is_installed = False  # See `installed_context`.

    def start(self) -> None:
        # A notebook's imports are many and mostly idle, so by default its workers do without them.
        self._script = _Script.current(imports_for_notebook=self.is_installed)
        name = self.name
        self.name = _NameThatHidesScript(name, self._script.location)
        try:
            super().start()
        finally:
            self.name = name
            del self._script

    def as_call(self) -> Call:
        """What loads as this process, once the script is set up."""
        return Call(blank_process, type(self), self.attributes())

    def rank(self) -> Rank | None:
        """The one that the new process is to take for its own."""
        return Rank.current()

    def attributes(self) -> dict[str, Any]:
        return {name: value for name, value in attributes_of(self).items() if name != "_script"}

    def __reduce__(self) -> tuple[Any, ...]:
        data = bytes(ForkingPickler.dumps(self.as_call()))
        return _begin, (Surroundings.current(), self.rank(), self._script, data)


def blank_process(cls: type, attributes: dict[str, Any]) -> Any:
    process: Any = object.__new__(cls)
    vars(process).update(attributes)
    return process


def _begin(surroundings: Surroundings, rank: Rank | None, script: _Script, process: bytes) -> Any:
    surroundings.apply()  # A fork server's child has its environment, which may be out of date.
    if rank:
        rank.assume()
    script.set_up()
    return pickle.loads(process)


class _NameThatHidesScript(str):
    """Loading it puts a namesake in the script's place, which multiprocessing takes as imported.

    A process's name is all that we can send ahead of that import. It arrives before sys.path does,
    so it may use only the standard library.
    """

    _location: dict[str, str]

    def __new__(cls, name: str, location: dict[str, str]) -> "_NameThatHidesScript":
        self = super().__new__(cls, name)
        self._location = location
        return self

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        spec = SimpleNamespace(name=self._location.get("init_main_from_name"))
        namesake = SimpleNamespace(
            __file__=self._location.get("init_main_from_path"), __spec__=spec
        )
        modules = Call(getattr, Call(importlib.import_module, "sys"), "modules")
        hiding = Call(operator.setitem, modules, "__main__", namesake)
        return operator.getitem, ((hiding, str(self)), 1)
