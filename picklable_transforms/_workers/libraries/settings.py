"""The state that lives in compiled code or in an exempt module, where no comparison sees it."""

import contextlib
import io
import math
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

from ..program.modules import is_library


class _Setting(NamedTuple):
    """How to read one setting, and how to apply it. Both functions take the imported module."""

    module: str
    get: Callable[[Any], object]
    set: Callable[[Any, Any], object]
    getter: str = ""  # The name of a public function that reads it, if there is one.


def _functions(module: str, getter: str, setter: str) -> _Setting:
    return _Setting(
        module,
        lambda imported: getattr(imported, getter)(),
        lambda imported, value: getattr(imported, setter)(value),
        getter,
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
    timeless = {
        name: entry for name, entry in linecache.cache.copy().items() if entry[1:2] == (None,)
    }
    return {name: entry for name, entry in timeless.items() if "ipy" in name}


def options_of(dialect: object) -> dict[str, object]:
    """The arguments that make this dialect of csv."""
    names = "delimiter quotechar escapechar doublequote skipinitialspace lineterminator quoting"
    return {name: getattr(dialect, name) for name in (*names.split(), "strict")}


def _csv_dialects(csv: ModuleType) -> dict[str, dict[str, object]]:
    return {name: options_of(csv.get_dialect(name)) for name in csv.list_dialects()}


def _is_users(code: object) -> bool:
    return not is_library(getattr(code, "__module__", "builtins"))


def _signal_handlers(signal: ModuleType) -> dict[int, object]:
    handlers = {int(number): signal.getsignal(number) for number in signal.valid_signals()}
    return {
        number: handler
        for number, handler in handlers.items()
        if handler is signal.SIG_IGN or _is_users(handler)
    }


def _import_hooks(sys: ModuleType) -> list[tuple[int, object]]:
    return [(index, finder) for index, finder in enumerate(sys.meta_path) if _is_users(finder)]


def _set_csv_dialects(csv: ModuleType, dialects: dict[str, Any]) -> None:
    for name in csv.list_dialects():
        csv.unregister_dialect(name)
    for name, options in dialects.items():
        csv.register_dialect(name, **options)


def _resource_limits(resource: ModuleType) -> dict[int, object]:
    kinds = (kind for name, kind in vars(resource).items() if name.startswith("RLIMIT_"))
    return {kind: resource.getrlimit(kind) for kind in kinds}


def _gdal_options(env: ModuleType) -> dict[str, object]:
    names = env.getenv() if env.hasenv() else ()
    return {name: env.get_gdal_config(name) for name in names}


def _set_gdal_options(env: ModuleType, options: dict[str, object]) -> None:
    for name, value in options.items():
        env.set_gdal_config(name, value)


def _error_modes(module: ModuleType) -> dict[str, str]:
    return module.geterr()


def _set_error_modes(module: ModuleType, modes: dict[str, str]) -> None:
    module.seterr(**modes)


_modes = contextlib.ExitStack()
_SETTINGS = [
    _Setting(
        "torch",
        lambda torch: torch.is_inference_mode_enabled(),
        lambda torch, is_on: _modes.enter_context(torch.inference_mode(is_on)),
    ),
    _Setting(
        "torch",
        lambda torch: torch.is_autocast_enabled("cpu") and torch.get_autocast_dtype("cpu"),
        lambda torch, dtype: _modes.enter_context(
            torch.autocast("cpu", dtype or None, bool(dtype))
        ),
    ),
    _Setting(
        "torch.backends.mkldnn",
        lambda mkldnn: mkldnn.enabled,
        lambda mkldnn, is_on: setattr(mkldnn, "enabled", is_on),
    ),
    _functions("torch", "is_anomaly_enabled", "set_anomaly_enabled"),
    # A processor that flushes denormal numbers takes the smallest of them for 0.
    _Setting(
        "torch", lambda _: not math.ulp(0) * 1.0, lambda torch, on: torch.set_flush_denormal(on)
    ),
    _functions("torch", "get_deterministic_debug_mode", "set_deterministic_debug_mode"),
    _functions("torch", "get_default_dtype", "set_default_dtype"),
    _functions("torch", "get_num_threads", "set_num_threads"),
    _functions("torch", "is_grad_enabled", "set_grad_enabled"),
    _functions("torch", "get_float32_matmul_precision", "set_float32_matmul_precision"),
    _functions("torch.multiprocessing", "get_sharing_strategy", "set_sharing_strategy"),
    _functions("cv2", "getNumThreads", "setNumThreads"),
    _functions("cv2", "useOptimized", "setUseOptimized"),
    _functions("csv", "field_size_limit", "field_size_limit"),
    _functions("socket", "getdefaulttimeout", "setdefaulttimeout"),
    _functions("sys", "getrecursionlimit", "setrecursionlimit"),
    _functions("sys", "get_int_max_str_digits", "set_int_max_str_digits"),
    _Setting("numpy", _error_modes, _set_error_modes, "geterr"),
    _Setting(
        "decimal",
        lambda decimal: decimal.getcontext(),
        lambda decimal, new: decimal.setcontext(new),
        "getcontext",
    ),
    _Setting(
        "locale",
        lambda locale: locale.setlocale(locale.LC_ALL),
        lambda locale, new: locale.setlocale(locale.LC_ALL, new),
    ),
    _Setting(
        "signal",
        lambda signal: signal.pthread_sigmask(signal.SIG_BLOCK, []),
        lambda signal, blocked: signal.pthread_sigmask(signal.SIG_SETMASK, blocked),
    ),
    _Setting("csv", _csv_dialects, _set_csv_dialects),
    _Setting(
        "os", lambda os: os.sched_getaffinity(0), lambda os, new: os.sched_setaffinity(0, new)
    ),
    _Setting(
        "resource",
        _resource_limits,
        lambda resource, new: [*map(resource.setrlimit, new, new.values())],
    ),
    _Setting("rasterio.env", _gdal_options, _set_gdal_options),
    _Setting("scipy.special", _error_modes, _set_error_modes, "geterr"),
]
# These belong to objects that the copy brings, and are applied each time.
_ADDITIONS = [
    # The parent's Env arrives as if it had been started, so nothing else would register a driver.
    _Setting("rasterio.env", lambda env: env.hasenv(), lambda env, _: env.GDALEnv().start()),
    _Setting(
        "signal", _signal_handlers, lambda signal, new: [*map(signal.signal, new, new.values())]
    ),
    _Setting("sys", _import_hooks, lambda sys, new: [sys.meta_path.insert(*hook) for hook in new]),
    _Setting("sys", _redirected_streams, lambda sys, new: vars(sys).update(new)),
    _Setting("linecache", _cell_sources, lambda linecache, new: linecache.cache.update(new)),
]


def current_settings() -> dict[int, object]:
    """The settings of the libraries that this process has imported, by the number of their row."""
    additions = _values_of(_ADDITIONS).items()
    return restorable_settings() | {
        len(_SETTINGS) + row: value for row, value in additions if value
    }


def restorable_settings() -> dict[int, object]:
    return _values_of(_SETTINGS)


def named_settings() -> dict[str, object]:
    """The same, each by an expression or a phrase for the user."""
    return {_name_of(row): value for row, value in restorable_settings().items()}


def _name_of(row: int) -> str:
    module, _, _, getter = _SETTINGS[row]
    return f"{module}.{getter}()" if getter else f"a setting of {module}"


def _values_of(settings: list[_Setting]) -> dict[int, object]:
    values = {}
    for row, setting in enumerate(settings):
        with contextlib.suppress(KeyError, AttributeError):  # Not imported, or another version.
            values[row] = setting.get(sys.modules[setting.module])
    return values


def apply_settings(values: dict[int, object]) -> None:
    for row, value in values.items():
        setting = [*_SETTINGS, *_ADDITIONS][row]
        module = sys.modules.get(setting.module)
        if module and (setting in _ADDITIONS or setting.get(module) != value):
            setting.set(module, value)


def restore(values: dict[int, object]) -> None:
    _modes.close()
    apply_settings(values)
