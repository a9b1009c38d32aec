"""Whether a module is the user's or a library's, and whether a worker can import it."""

import ast
import functools
import glob
import importlib.machinery
import os
import sys
import warnings
from pathlib import Path, PurePath
from types import ModuleType

import cloudpickle

MAIN_NAMES = ("__main__", "__mp_main__")

# These count as libraries even when they are installed from a checkout.
_ALWAYS_LIBRARIES = {__name__.partition(".")[0], "cloudpickle", "numpy", "torch", "torchvision"}


def is_library(module_name: object) -> bool:
    """Whether a module belongs to Python or to an installed package, and not to the user."""
    if not isinstance(module_name, str) or module_name in MAIN_NAMES:
        return False
    package = module_name.partition(".")[0]
    if package in _ALWAYS_LIBRARIES:
        return True
    location = _location(sys.modules.get(module_name)) or _location(sys.modules.get(package))
    return is_installed(package, location) and not _is_registered_by_value(module_name)


def is_importable(module_name: str) -> bool:
    """Whether a worker that imports this name gets the module that this process has."""
    if module_name in MAIN_NAMES or is_library(module_name):
        return True
    if module_name not in sys.modules:
        return False
    if _is_registered_by_value(module_name):
        return False
    parent = module_name.rpartition(".")[0]
    if parent and not is_importable(parent):
        return False
    search_path = getattr(sys.modules[parent], "__path__", ()) if parent else sys.path
    file = globals_of(sys.modules[module_name]).get("__file__")
    return _is_found(module_name, file, tuple(search_path), os.getcwd())


def is_compiled_module(module: object) -> bool:
    file = globals_of(module).get("__file__")
    return isinstance(file, str) and file.endswith(tuple(importlib.machinery.EXTENSION_SUFFIXES))


def script_file() -> str | None:
    """The file that plain workers import as their main module. A notebook or REPL has none."""
    main = sys.modules["__main__"]
    spec = getattr(main, "__spec__", None)
    if spec and spec.name.rpartition(".")[2] == "__main__":
        return None  # multiprocessing never runs the __main__.py of a package again.
    path = getattr(main, "__file__", None)
    return path if path and os.path.isfile(path) else None


@functools.cache
def parse(file: str) -> ast.Module | None:
    """The syntax tree of a source file, or None if it has none."""
    try:
        with warnings.catch_warnings():  # Python has already shown the warnings about this source.
            warnings.simplefilter("ignore")
            return ast.parse(Path(file).read_bytes())
    # The file is compiled, or was edited since the program started.
    except (OSError, SyntaxError, ValueError):
        return None


def loaded_modules() -> list[tuple[str, dict[str, object]]]:
    """The name and globals of each imported module."""
    return [(name, globals_of(module)) for name, module in sys.modules.copy().items()]


def globals_of(module: object) -> dict[str, object]:
    """`vars(module)`, without making a lazy module load itself. Empty for any other object."""
    is_module = issubclass(type(module), ModuleType)
    return ModuleType.__getattribute__(module, "__dict__") if is_module else {}


def _location(module: object) -> str | None:
    attributes = globals_of(module)
    if isinstance(file := attributes.get("__file__"), str):
        return file
    folders = getattr(attributes.get("__spec__"), "submodule_search_locations", None)
    return next((os.path.join(folder, "__init__.py") for folder in folders or ()), None)


@functools.cache
def is_installed(module_name: str, location: str | None) -> bool:
    """Whether the module at `location` is part of Python or of an installed package."""
    package = module_name.partition(".")[0]
    if package in sys.stdlib_module_names:
        if location is None or PurePath(location).is_relative_to(os.path.dirname(os.__file__)):
            return True
        if not location.endswith(".py"):  # Python keeps its compiled modules in another folder.
            return True
    if location is None:
        return False
    path = PurePath(location)
    if {"site-packages", "dist-packages"}.intersection(path.parts):
        return True
    # `pip install --target` leaves a record beside the package.
    folder = next((folder.parent for folder in path.parents if folder.name == package), path.parent)
    return bool(glob.glob(f"{glob.escape(package)}-*.dist-info", root_dir=folder))


def _is_registered_by_value(module_name: str) -> bool:
    registered = cloudpickle.list_registry_pickle_by_value()
    return any(f"{module_name}.".startswith(f"{name}.") for name in registered)


@functools.lru_cache(maxsize=1024)
def _is_found(name: str, file: str | None, search_path: tuple[str, ...], cwd: str) -> bool:
    """Whether importing `name` would load `file`.

    `cwd` only keys the cache: the answer changes with it if the search path has a relative folder.
    """
    for finder in sys.meta_path:
        find_spec = getattr(finder, "find_spec", None)
        if spec := find_spec and find_spec(name, list(search_path) if "." in name else None):
            if file is None or not spec.has_location:
                return file is None and not spec.has_location
            return os.path.realpath(spec.origin) == os.path.realpath(file)
    return False
