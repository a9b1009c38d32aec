"""Stopping a script where it would begin to train, in whichever of its processes that is.

This runs before the script, so it imports only the standard library until torch is in use.
"""

from __future__ import annotations

import contextlib
import functools
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from types import CodeType
from typing import TYPE_CHECKING, Any, NoReturn

from ..._compat.pytorch import LOADER_ITERATOR
from ..._workers.installation.patches import Patches, Targets
from ..._workers.installation.subprocesses import CHECK_VARIABLE, pass_on
from ..trial.files import Shield
from ..trial.seeds import watch_seeds
from .pools import process_targets
from .reporting import Relay, Reporter

if TYPE_CHECKING:
    from torch.optim import Optimizer

    from ..trial.plan import Loader
    from .check import MadeLoader
    from .result import Result


def join_check(relay_settings: str) -> None:
    """Watch this process too. sitecustomize calls this in each process that the script starts."""
    relay = Relay(relay_settings)
    Stopper(relay, relay_settings, relay.settings["timeout"]).watch()


def _drop_signal_handlers() -> None:
    """Reset the script's handlers, which might save a checkpoint. Only the main thread can."""
    if threading.current_thread() is threading.main_thread():
        for number in signal.valid_signals():
            if callable(signal.getsignal(number)):
                signal.signal(number, signal.SIG_DFL)
        signal.signal(signal.SIGINT, signal.default_int_handler)


class Stopper:
    """Notes each DataLoader. At the first use of one, it diagnoses them all and reports."""

    def __init__(self, reporter: Reporter, relay_settings: str, timeout: float) -> None:
        self._reporter, self._timeout = reporter, timeout
        self._loaders: dict[int, MadeLoader] = {}
        self._already_run: set[CodeType] = set()  # The code on the stack as each loader was made.
        self._wrapped: set[type] = set()
        self._inner: set[int] = set()  # The loaders that a dataset's constructor has iterated.
        self._thread = threading.local()
        if sys.platform != "win32":
            os.register_at_fork(
                after_in_child=lambda: setattr(self, "_reporter", Relay(relay_settings))
            )

    def watch(self) -> None:
        """Patch loaders, optimizers and processes, as soon as the script imports them."""
        loading = {
            # torchdata's loader has a constructor and an `__iter__` of its own, but uses these.
            "DataLoader.__setattr__": self._noting_loaders,
            f"{LOADER_ITERATOR}.__init__": self._stopping,
        }
        optimising = {"Optimizer.__init__": self._watching_steps}
        targets: Targets = {
            "torch.utils.data.dataloader": loading,
            "torch.optim.optimizer": optimising,
            **process_targets(self._check_on_the_way, self._is_part_of_diagnosis),
        }
        Patches(targets).switch(is_on=True)
        watch_seeds()

    def stop(self, loader: Loader | None = None) -> None:
        """Diagnose and exit, unless the caller is the diagnosis, which iterates loaders too.

        A dataset that is still being made, and uses a loader for that, is let finish.
        """
        if self._is_part_of_diagnosis():
            return
        from .census import is_making_a_dataset

        if loader is None or not is_making_a_dataset():
            self.diagnose_and_exit(loader)
        if id(loader) not in self._inner:
            self._inner.add(id(loader))
            if loader.num_workers:
                self._check_on_the_way(functools.partial(self._inner_result, loader))

    def _inner_result(self, loader: Loader, timeout: float) -> Result:
        from .check import entry_for
        from .result import Result

        _, line = self._loaders.get(id(loader), (loader, None))
        return Result([entry_for(loader, line, timeout)])

    def _check_on_the_way(self, check: Callable[[float], Result]) -> None:
        """After an error the script goes on only if it forks, and can still deliver the report."""
        with self._diagnosing():
            result = self._or_error(functools.partial(check, self._timeout))
        forks = bool(result.processes) and all(entry.forks for entry in result.processes)
        if result.ok or (forks and not isinstance(self._reporter, Relay)):
            self._reporter.earlier.append(result)
            return
        from ..locations import of_caller

        self._reporter.wait_for_turn()
        self._reporter.finish(result._replace(stopped_at=of_caller()))

    def diagnose_and_exit(self, loader: Loader | None) -> NoReturn:
        self._reporter.wait_for_turn()
        _drop_signal_handlers()
        from .check import check_all

        made = self._loaders, self._inner, self._already_run
        with self._diagnosing():
            result = self._or_error(functools.partial(check_all, *made, loader, self._timeout))
            self._reporter.finish(result)

    @contextlib.contextmanager
    def _diagnosing(self) -> Iterator[None]:
        """The processes that start within the block are not the script's."""
        settings = os.environ.get(CHECK_VARIABLE)
        pass_on(CHECK_VARIABLE, None)
        self._thread.is_diagnosing = True
        try:
            yield
        finally:
            self._thread.is_diagnosing = False
            pass_on(CHECK_VARIABLE, settings)

    @staticmethod
    def _or_error(check: Callable[[], Result]) -> Result:
        from .result import Result

        try:
            return check()
        except BaseException as error:  # Whatever it is, the script must not catch it and go on.
            traceback.print_exc()
            return Result(error=f"the diagnosis stopped at {type(error).__name__}: {error}")

    def _is_part_of_diagnosis(self) -> bool:
        data = sys.modules.get("torch.utils.data")
        is_worker = data is not None and data.get_worker_info() is not None
        return (
            is_worker or Shield.current is not None or getattr(self._thread, "is_diagnosing", False)
        )

    def _noting_loaders(self, set_attribute: Callable[..., None]) -> Callable[..., None]:
        def set_and_note(loader: Loader, name: str, value: object) -> None:
            set_attribute(loader, name, value)
            # Constructors set collate_fn near their end, so the loader is nearly complete by now.
            if name == "collate_fn" and id(loader) not in self._loaders:
                from ..locations import of_caller

                self._loaders[id(loader)] = loader, of_caller()
                self._already_run.update(frame.f_code for frame, _ in traceback.walk_stack(None))
                self._watch_own_iteration(type(loader))

        return set_and_note

    def _stopping(self, construct: Callable[..., None]) -> Callable[..., None]:
        def stop_and_construct(iterator: object, loader: Loader) -> None:
            self.stop(loader)
            construct(iterator, loader)

        return stop_and_construct

    def _watch_own_iteration(self, cls: Any) -> None:
        """Stop at a subclass's own `__iter__` too, which may use no iterator of torch's."""
        iterate = cls.__iter__
        if cls in self._wrapped or iterate.__module__ == "torch.utils.data.dataloader":
            return
        self._wrapped.add(cls)

        @functools.wraps(iterate)
        def iterate_and_stop(loader: Loader) -> Iterator[object]:
            if not self._is_part_of_diagnosis():
                next(iterate(loader), None)  # `__iter__` may finish setting the loader up.
                self.stop(loader)
            return iterate(loader)

        cls.__iter__ = iterate_and_stop

    def _watching_steps(self, construct: Callable[..., None]) -> Callable[..., None]:
        """Stop at an optimizer's first step, for a script that trains without a DataLoader."""

        def before_step(
            optimizer: Optimizer, args: tuple[object, ...], kwargs: dict[str, object]
        ) -> None:
            # A step with no closure and no gradients is not training: some schedulers ask for one.
            parameters = (
                parameter for group in optimizer.param_groups for parameter in group["params"]
            )
            if args[1:] or kwargs or any(parameter.grad is not None for parameter in parameters):
                self.stop()

        @functools.wraps(construct)
        def construct_and_watch(optimizer: Optimizer, *args: object, **kwargs: object) -> None:
            construct(optimizer, *args, **kwargs)
            optimizer.register_step_pre_hook(before_step)

        return construct_and_watch
