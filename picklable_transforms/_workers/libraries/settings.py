"""The state that lives in compiled code or in an exempt module, where no comparison sees it."""

import abc
import contextlib
import functools
import io
import math
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

from ..._compat.cpython import registered_with
from ..program.modules import is_library
from ..program.objects import all_classes


class _Setting(NamedTuple):
    """How to read one setting, and how to apply it. Both functions take the imported module."""

    module: str
    get: Callable[[Any], object]
    set: Callable[[Any, Any], object]


def _functions(module: str, getter: str, setter: str) -> _Setting:
    return _Setting(
        module,
        lambda imported: getattr(imported, getter)(),
        lambda imported, value: getattr(imported, setter)(value),
    )


def is_redirected(stream: object) -> bool:
    """Whether the program has replaced a standard stream by a file or an object of its own."""
    is_file = type(stream) is io.TextIOWrapper and stream not in (sys.__stdout__, sys.__stderr__)
    return is_file or not is_library(type(stream).__module__)


def _redirected_streams(sys: ModuleType) -> dict[str, object]:
    streams = {"stdout": sys.stdout, "stderr": sys.stderr}
    return {name: stream for name, stream in streams.items() if is_redirected(stream)}


def _cell_sources(linecache: ModuleType) -> dict[str, object]:
    """The source of a notebook's cells, which is in no file. Tracebacks show it."""
    timeless = {name: it for name, it in linecache.cache.copy().items() if it[1:2] == (None,)}
    return {name: entry for name, entry in timeless.items() if "ipy" in name}


@functools.lru_cache(maxsize=1)
def _virtual_subclasses(cache_token: object) -> list[tuple[abc.ABCMeta, type]]:
    """The calls of an abstract class's `register` that involve a class of the user's."""
    abstract = (cls for cls in all_classes() if isinstance(cls, abc.ABCMeta))
    pairs = ((base, cls) for base in abstract for cls in registered_with(base))
    return [pair for pair in pairs if not all(is_library(cls.__module__) for cls in pair)]


def _csv_dialects(csv: ModuleType) -> dict[str, dict[str, object]]:
    options = [name for name in vars(csv.Dialect) if not name.startswith("_")] + ["strict"]
    dialects = {name: csv.get_dialect(name) for name in csv.list_dialects()}
    return {name: {key: getattr(it, key) for key in options} for name, it in dialects.items()}


def _is_users(code: object) -> bool:
    return not is_library(getattr(code, "__module__", "builtins"))


def _signal_handlers(signal: ModuleType) -> dict[int, object]:
    handlers = {int(number): signal.getsignal(number) for number in signal.valid_signals()}
    return {number: handler for number, handler in handlers.items() if _is_users(handler)}


def _import_hooks(sys: ModuleType) -> list[tuple[int, object]]:
    return [(index, finder) for index, finder in enumerate(sys.meta_path) if _is_users(finder)]


def _set_inference_mode(torch: ModuleType, is_enabled: bool) -> None:
    mode = torch.inference_mode(is_enabled)
    _ENTERED.append(mode)
    mode.__enter__()


_ENTERED: list[object] = []  # Dropping one of these would end its effect.
_SETTINGS = [
    _Setting("torch", lambda torch: torch.is_inference_mode_enabled(), _set_inference_mode),
    _Setting(
        "torch",
        lambda torch: torch.is_autocast_enabled("cpu") and torch.get_autocast_dtype("cpu"),
        lambda torch, dtype: torch.autocast("cpu", dtype).__enter__(),
    ),
    # A processor that flushes denormal numbers takes the smallest of them for 0.
    _Setting(
        "torch", lambda _: not math.ulp(0) * 1.0, lambda torch, on: torch.set_flush_denormal(on)
    ),
    _functions("torch", "get_deterministic_debug_mode", "set_deterministic_debug_mode"),
    _functions("torch", "get_default_dtype", "set_default_dtype"),
    _functions("torch", "is_grad_enabled", "set_grad_enabled"),
    _functions("torch", "get_float32_matmul_precision", "set_float32_matmul_precision"),
    _functions("torch.multiprocessing", "get_sharing_strategy", "set_sharing_strategy"),
    _functions("cv2", "getNumThreads", "setNumThreads"),
    _functions("cv2", "useOptimized", "setUseOptimized"),
    _functions("csv", "field_size_limit", "field_size_limit"),
    _functions("socket", "getdefaulttimeout", "setdefaulttimeout"),
    _functions("sys", "getrecursionlimit", "setrecursionlimit"),
    _functions("sys", "get_int_max_str_digits", "set_int_max_str_digits"),
    _Setting("numpy", lambda numpy: numpy.geterr(), lambda numpy, new: numpy.seterr(**new)),
    _Setting(
        "decimal",
        lambda decimal: decimal.getcontext(),
        lambda decimal, new: decimal.setcontext(new),
    ),
    _Setting(
        "locale",
        lambda locale: locale.setlocale(locale.LC_ALL),
        lambda locale, new: locale.setlocale(locale.LC_ALL, new),
    ),
    _Setting(
        "csv",
        _csv_dialects,
        lambda csv, new: [csv.register_dialect(name, **options) for name, options in new.items()],
    ),
    _Setting(
        "rasterio.env",
        lambda env: {
            name: env.get_gdal_config(name) for name in (env.getenv() if env.hasenv() else ())
        },
        lambda env, new: [env.set_gdal_config(name, value) for name, value in new.items()],
    ),
    _Setting("scipy.special", lambda it: it.geterr(), lambda it, new: it.seterr(**new)),
    _Setting("signal", _signal_handlers, lambda it, new: [*map(it.signal, new, new.values())]),
    _Setting("sys", _import_hooks, lambda sys, new: [sys.meta_path.insert(*it) for it in new]),
    _Setting("sys", _redirected_streams, lambda sys, new: vars(sys).update(new)),
    _Setting("linecache", _cell_sources, lambda linecache, new: linecache.cache.update(new)),
    _Setting(
        "abc",
        lambda abc: _virtual_subclasses(abc.get_cache_token()),
        lambda abc, new: [abc.ABCMeta.register(base, cls) for base, cls in new],
    ),
]


def current_settings() -> dict[int, object]:
    """The settings of the libraries that this process has imported, by index in `_SETTINGS`."""
    values = {}
    for row, setting in enumerate(_SETTINGS):
        with contextlib.suppress(KeyError, AttributeError):  # Not imported, or another version.
            values[row] = setting.get(sys.modules[setting.module])
    return values


def apply_setting(row: int, value: object) -> None:
    setting = _SETTINGS[row]
    module = sys.modules.get(setting.module)
    if module and setting.get(module) != value:
        setting.set(module, value)
