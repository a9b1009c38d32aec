"""What `install` replaces in multiprocessing: where the program would fork, it gets a copy.

The copies go by the name "fork", since libraries choose by that name what to send, and when.
"""

import functools
import sys
import traceback
from collections.abc import Callable
from typing import Any, NoReturn

from ..._compat import contexts
from ..._compat.contexts import DEFAULT_CONTEXT, NAMED_CONTEXTS, PACKAGES, Delegating
from ..._compat.pools import TERMINATE_POOL, closing_first
from .patches import Targets

Start = Callable[[Any], Any]  # From a process to its Popen.
_Row = dict[str, Callable[[Any], Any]]  # The targets in one module.

# Imported when a process is first started.
_JOBS = "picklable_transforms._workers.interpreters.job"
_NO_FORK = (
    "os.fork() cannot be imitated, and Windows has none. Move the child's code into a function, "
    "and start it with multiprocessing.Process, which gets a copy of the program."
)


def forking_targets() -> Targets:
    """For Linux, where Python 3.14 has another default, and a loader may still ask for spawn."""
    targets: dict[str, _Row] = {"multiprocessing.synchronize": {"SemLock.__init__": _named_locks}}
    for package in PACKAGES:
        targets[f"{package}.context"] = {
            DEFAULT_CONTEXT: lambda default: default.get_context("fork")
        }
    return targets


def copying_targets(method: str | None, start: Start) -> Targets:
    """`method` is the one that the user has named. Without one, macOS forks when it is told to."""
    has_no_fork = method == "spawn" or sys.platform == "win32"
    targets: dict[str, _Row] = {
        "torch.multiprocessing": {"get_all_start_methods": _listing(PACKAGES[0])}
    }
    for package in PACKAGES:
        home = f"{package}.context"
        targets[home] = _contexts_of(home, start, has_no_fork or bool(method), has_no_fork)
        targets[package] = {"get_all_start_methods": _listing(package)}
        targets[f"{package}.synchronize"] = {"SemLock.__init__": _named_locks}
        targets[f"{package}.pool"] = {f"Pool.{TERMINATE_POOL}": closing_first}
        if sys.flags.ignore_environment or sys.flags.no_site:  # No child hears of `install`.
            targets[f"{package}.spawn"] = {"get_start_method": lambda _: lambda **_: "spawn"}
    targets["os"] = {"_exit": _delivering_first}
    if sys.platform == "win32":  # Libraries ask `hasattr(os, "fork")`.
        targets["os"] |= {"__getattr__": lambda _: _missing_from_os}
    elif has_no_fork:
        targets["os"] |= {"fork": lambda _: _refuse_fork}
    return targets


def _contexts_of(home: str, start: Start, takes_fork: bool, takes_fork_server: bool) -> _Row:
    copying = functools.partial(_context_for, home, start)
    row: _Row = {DEFAULT_CONTEXT: lambda _: copying()}
    if takes_fork:
        row[f"{NAMED_CONTEXTS}.fork"] = lambda _: copying()
        row |= {
            "ForkContext": lambda _: type(copying()),
            "ForkProcess": lambda _: copying().Process,
        }
    if takes_fork_server:  # Its children import the script, as spawned ones do.
        row[f"{NAMED_CONTEXTS}.forkserver"] = lambda _: _spawn_context(home)
    return row


def forget_unchosen_default() -> None:
    """Making a lock, as a progress bar does, fixes the default just as `set_start_method` would."""
    running = (frame.f_code for frame, _ in traceback.walk_stack(sys._getframe()))
    if not any("set_start_method" in code.co_names for code in running):
        for module in contexts.loaded("context"):
            if contexts.chosen_context(module) is contexts.default_context(module):
                contexts.choose_context(module, None)


def choose_again() -> None:
    """The context that the program has chosen becomes the one that its name stands for now."""
    for module in contexts.loaded("context"):
        chosen = contexts.chosen_context(module)
        if chosen and chosen is not contexts.default_context(module):
            is_gone = hasattr(chosen, "stands_for_fork")
            named = contexts.named_contexts(module).get(chosen.get_start_method())
            contexts.choose_context(module, None if is_gone else named)


def choose_default() -> None:
    for module in contexts.loaded("context"):
        contexts.choose_context(module, contexts.default_context(module))


def _spawn_context(home: str) -> object:
    return contexts.named_contexts(sys.modules[home])["spawn"]


@functools.cache
def _context_for(home: str, start: Start) -> Any:
    """The context that stands for fork in the module `home`. Its classes pickle as fork's do."""
    module = sys.modules[home]
    members = {"__module__": home, "new_popen": staticmethod(start)}
    process = type("ForkProcess", (Delegating, module.process.BaseProcess), members)
    members = {"__module__": home, "_name": "fork", "stands_for_fork": True, "Process": process}
    return type("ForkContext", (module.BaseContext,), members)()


def _listing(package: str) -> Callable[[object], Callable[[], list[str]]]:
    def get_all_start_methods() -> list[str]:
        module = sys.modules[f"{package}.context"]
        default = contexts.default_context(module).get_start_method()
        named = contexts.named_contexts(module).keys() & {"fork", "spawn", "forkserver"}
        return [default, *sorted(named - {default}, reverse=True)]

    return lambda _: get_all_start_methods


def _named_locks(original: Callable[..., None]) -> Callable[..., None]:
    """A constructor that makes every lock as for spawn. One for fork could reach no copy."""

    @functools.wraps(original)
    def construct(lock: object, *args: object, ctx: object) -> None:
        original(lock, *args, ctx=_spawn_context("multiprocessing.context"))

    return construct


def _delivering_first(end: Callable[[int], NoReturn]) -> Callable[[int], NoReturn]:
    """A process that has been started runs, even if its parent leaves at once."""

    def deliver_and_end(status: int) -> NoReturn:
        if jobs := sys.modules.get(_JOBS):
            jobs.finish_deliveries()
        end(status)

    return deliver_and_end


def _missing_from_os(name: str) -> NoReturn:
    text = _NO_FORK if name == "fork" else f"module 'os' has no attribute {name!r}"
    raise AttributeError(text)


def _refuse_fork() -> NoReturn:
    raise AttributeError(_NO_FORK)  # As on Windows.
