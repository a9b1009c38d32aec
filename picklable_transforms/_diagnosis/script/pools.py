"""What `check` replaces in multiprocessing, to see each process and pool before it gets to work.

This runs before the script, so it imports the diagnosis only when there is something to check.
"""

from __future__ import annotations

import functools
import inspect
import itertools
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sized
from typing import TYPE_CHECKING, Any, TypeAlias

from ..._compat import is_instance
from ..._workers.installation.patches import Targets
from ..._workers.installation.subprocesses import INSTALL_VARIABLE

if TYPE_CHECKING:
    from .result import Result

# It takes a function from the timeout to a result.
Check: TypeAlias = "Callable[[Callable[[float], Result]], None]"

_MOST_CALLS = 16
_MAPS = ("map", "map_async", "starmap", "starmap_async", "imap", "imap_unordered")


def process_targets(check: Check, is_ours: Callable[[], bool]) -> Targets:
    """`is_ours` tells whether the diagnosis itself is running."""
    watcher = _Watcher(check, is_ours)
    pool = {f"Pool.{name}": watcher.mapping for name in _MAPS}
    return {
        "multiprocessing.process": {"BaseProcess.start": watcher.starting},
        "multiprocessing.pool": pool | {"Pool.apply_async": watcher.applying},
        "concurrent.futures.process": {
            "ProcessPoolExecutor.map": watcher.mapping_columns,
            "ProcessPoolExecutor.submit": watcher.submitting,
        },
    }


class _Watcher:
    """Each function is checked once for each line of the script that hands it over."""

    def __init__(self, check: Check, is_ours: Callable[[], bool]) -> None:
        self._check, self._is_ours = check, is_ours
        self._seen: set[object] = set()

    def _is_new(self, owner: object, function: Any) -> bool:
        """Threads need no check, and nor do copies of the program."""
        if self._is_ours() or INSTALL_VARIABLE in os.environ:
            return False
        if is_instance(owner, "multiprocessing.pool", "ThreadPool"):
            return False
        from ..locations import of_caller

        function = function.func if isinstance(function, functools.partial) else function
        code = getattr(function, "__code__", None) or getattr(function, "__name__", type(function))
        key = type(owner), code, of_caller()
        is_new = key not in self._seen
        self._seen.add(key)
        return is_new

    def starting(self, start: Callable[[Any], None]) -> Callable[[Any], None]:
        @functools.wraps(start)
        def check_and_start(process: Any) -> None:
            from ..._compat.processes import call_of
            from ..._workers.worker_loop import loop_arguments

            target, args = call_of(process)
            if not loop_arguments(target, args) and self._is_new(process, target):
                from .processes import check_process

                self._check(functools.partial(check_process, process))
            start(process)

        return check_and_start

    def mapping(self, method: Callable[..., object]) -> Callable[..., object]:
        @functools.wraps(method)
        def check_and_map(
            pool: object, func: Any, iterable: Any, *args: Any, **options: Any
        ) -> Any:
            if self._is_new(pool, func):
                first, iterable, has_all = _peek(iterable, method.__name__.startswith("imap"))
                calls = first if method.__name__.startswith("star") else [*zip(first)]
                self._check_calls(pool, method.__name__, func, calls, {}, has_all)
            return method(pool, func, iterable, *args, **options)

        return check_and_map

    def mapping_columns(self, method: Callable[..., object]) -> Callable[..., object]:
        @functools.wraps(method)
        def check_and_map(pool: object, fn: Any, *columns: Any, **options: Any) -> Any:
            if columns and self._is_new(pool, fn):
                first, columns, have_all = zip(*map(_peek, columns), strict=True)
                self._check_calls(pool, "map", fn, [*zip(*first, strict=False)], {}, any(have_all))
            return method(pool, fn, *columns, **options)

        return check_and_map

    def applying(self, method: Callable[..., object]) -> Callable[..., object]:
        @functools.wraps(method)
        def check_and_apply(pool: object, *args: Any, **options: Any) -> Any:
            given = inspect.signature(method).bind(pool, *args, **options).arguments
            if self._is_new(pool, given["func"]):
                call, keywords = tuple(given.get("args", ())), given.get("kwds", {})
                self._check_calls(pool, "apply_async", given["func"], [call], keywords, False)
            return method(pool, *args, **options)

        return check_and_apply

    def submitting(self, method: Callable[..., object]) -> Callable[..., object]:
        @functools.wraps(method)
        def check_and_submit(pool: object, fn: Any, /, *args: Any, **keywords: Any) -> Any:
            is_from_map = sys._getframe(1).f_globals.get("__package__") == "concurrent.futures"
            if not is_from_map and self._is_new(pool, fn):
                self._check_calls(pool, "submit", fn, [args], keywords, False)
            return method(pool, fn, *args, **keywords)

        return check_and_submit

    def _check_calls(self, *arguments: Any) -> None:
        from .processes import check_calls

        self._check(functools.partial(check_calls, *arguments))


def _peek(items: Iterable[Any], is_lazy: bool = False) -> tuple[list[Any], Iterable[Any], bool]:
    """The first items, an iterable of all, and whether the first are all.

    A lazy method's items may depend on its results, so only one is taken early from an iterator.
    """
    rest = iter(items)
    count = 1 if is_lazy and not isinstance(items, Sized) else _MOST_CALLS
    first = list(itertools.islice(rest, count))
    is_repeatable = isinstance(items, Sized) and not isinstance(items, Iterator)
    return first, items if is_repeatable else itertools.chain(first, rest), len(first) < count
