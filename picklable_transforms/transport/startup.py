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
from typing import NamedTuple, SupportsIndex

from ..handles.row import Call, Parts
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
    """What a worker needs to import the parent's script, or to do without it."""

    # The script's path or module name, in the form that `multiprocessing.spawn.prepare` takes.
    location: dict[str, str]
    # If the script is not to be imported, the globals of the empty module that replaces it.
    stand_in_globals: dict[str, object] | None
    unguarded_modules: list[Home]
    imports: list[str]  # The modules imported by code that a worker does not run again.
    # The directory and sys.argv at launch. Code under the guard may have changed them since.
    first_directory: str | None
    first_arguments: list[str]

    @classmethod
    def current(cls, imports_for_notebook: bool) -> "_Script":
        note_unguarded_code()
        prepared = multiprocessing.spawn.get_preparation_data("")
        location = {key: value for key, value in prepared.items() if key.startswith("init_main")}
        modules = [sys.modules[name] for name in sorted(UNGUARDED - {"__main__"} & {*sys.modules})]
        not_run_again, main = [*map(vars, modules)], vars(sys.modules["__main__"])
        stand_in_globals: dict[str, object] | None = None
        if not main_script():
            stand_in_globals = {
                key: main[key] for key in ("__file__", "__package__") if key in main
            }
            is_own_file = "__file__" in main and not is_installed("__main__", main["__file__"])
            if is_own_file or imports_for_notebook or "__main__" in UNGUARDED:
                not_run_again.insert(0, main)
        imports = [name for namespace in not_run_again for name in imported_by(namespace)]
        homes, directory = [*map(home_of, modules)], prepared["orig_dir"]
        return cls(
            location, stand_in_globals, homes, imports, directory, _first_arguments(location)
        )

    def set_up(self) -> None:
        for home in self.unguarded_modules:
            home.module()
            UNGUARDED.add(home.name)
        if self.stand_in_globals is None:
            sys.modules["__main__"] = sys.modules["__mp_main__"]
            # Unset the start method, or a `set_start_method` outside the guard would fail.
            # multiprocessing sets it again before `run`.
            multiprocessing.set_start_method(None, force=True)
            self._import_as_launched()
        else:
            sys.modules["__main__"] = sys.modules["__mp_main__"] = ModuleType("__main__")
            vars(sys.modules["__main__"]).update(self.stand_in_globals)
            UNGUARDED.add("__main__")
        for name in self.imports:  # An import may register something, such as a file format.
            try:
                importlib.import_module(name)
            except Exception as error:
                text = f"a worker could not import {name}, as the script did: {error!r}"
                warnings.warn(text, RuntimeWarning, stacklevel=1)

    def _import_as_launched(self) -> None:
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

    is_installed = False  # Whether `installed_context` made this process.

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
        """A call that rebuilds this process in the child, once the script is set up."""
        return Call(blank_process, type(self), self.attributes())

    def rank(self) -> Rank | None:
        """The distributed rank that the new process takes on, if any."""
        return Rank.current()

    def attributes(self) -> dict[str, object]:
        return {name: value for name, value in attributes_of(self).items() if name != "_script"}

    def __reduce__(self) -> Parts:
        data = bytes(ForkingPickler.dumps(self.as_call()))
        return _set_up_and_load, (Surroundings.current(), self.rank(), self._script, data)


def blank_process(cls: type, attributes: dict[str, object]) -> object:
    process: object = object.__new__(cls)
    vars(process).update(attributes)
    return process


def _set_up_and_load(
    surroundings: Surroundings, rank: Rank | None, script: _Script, process: bytes
) -> object:
    # A fork server's child starts with the server's environment, which may be out of date.
    surroundings.apply()
    if rank:
        rank.assume()
    script.set_up()
    return pickle.loads(process)


class _NameThatHidesScript(str):
    """A process name that, as it is unpickled, keeps multiprocessing from importing the script.

    It replaces `__main__` with a placeholder that has the script's path and name, so the script
    seems to be imported already. The name is all that we can send ahead of that import. It arrives
    before sys.path does, so its pickle may use only the standard library.
    """

    _location: dict[str, str]

    def __new__(cls, name: str, location: dict[str, str]) -> "_NameThatHidesScript":
        self = super().__new__(cls, name)
        self._location = location
        return self

    def __reduce_ex__(self, protocol: SupportsIndex) -> Parts:
        spec = SimpleNamespace(name=self._location.get("init_main_from_name"))
        placeholder = SimpleNamespace(
            __file__=self._location.get("init_main_from_path"), __spec__=spec
        )
        modules = Call(getattr, Call(importlib.import_module, "sys"), "modules")
        hiding = Call(operator.setitem, modules, "__main__", placeholder)
        return operator.getitem, ((hiding, str(self)), 1)
