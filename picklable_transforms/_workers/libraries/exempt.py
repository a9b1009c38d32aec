"""The modules whose state a worker does not take from its parent."""

import functools
import re
from collections.abc import Callable, Container
from types import FunctionType
from typing import Any

from ..._compat.pytorch import BACKEND_REGISTRY
from ..program.modules import is_library, loaded_modules
from ..program.objects import CONTAINERS, is_immutable, per_class

# These run the program or watch it, and are no part of it. A worker does not import them.
_HOSTS = """
    IPython ipykernel ipykernel_launcher jupyter_client jupyter_core comm zmq tornado traitlets jedi
    parso prompt_toolkit stack_data matplotlib_inline google.colab _pyrepl readline rlcompleter
    pdb ipdb bdb debugpy pydevd pydevconsole _pydevd_bundle _pydev_bundle coverage
"""
# These describe the process that they are in: its threads, its children, its imports, its caches.
_PROCESS = """
    sys posix nt gc site sitecustomize runpy signal threading _thread multiprocessing multiprocess
    concurrent asyncio subprocess selectors weakref _weakrefset importlib _frozen_importlib
    _frozen_importlib_external zipimport encodings linecache re ctypes inspect sysconfig typing
    torch.utils.data._utils.signal_handling picklable_transforms._workers picklable_transforms._cli
    picklable_transforms._compat picklable_transforms._diagnosis
"""
# A test runner's state leads to every test that it has collected.
_RUNNERS = "_pytest pluggy xdist execnet "
# These keep a record of what compiled code has set up, which in a worker has not happened.
_MIRRORS = "torchgen cuda sympy triton numba llvmlite jax jaxlib tensorflow cupy"
# So does most of torch, with its compiler and its devices. These are the other parts.
_OF_TORCH = """
    nn utils.data utils._device functional _tensor _tensor_str _utils random serialization storage
    hub backends distributions fft linalg special signal sparse distributed.distributed_c10d
    _weights_only_unpickler utils._pytree
"""


def _any_of(names: str) -> str:
    return rf"({'|'.join(map(re.escape, names.split()))})($|\.)"


_HOST = re.compile(_any_of(_HOSTS))
_OUTSIDE_TORCH = _any_of(_HOSTS + _PROCESS + _RUNNERS + _MIRRORS)
_EXEMPT = re.compile(rf"{_OUTSIDE_TORCH}|torch\.(?!{_any_of(_OF_TORCH)}|distributed$)")
_TORCHS_OWN = re.compile(_any_of("torch torchgen sympy mpmath triton"))


def is_host(module_name: object) -> bool:
    """Whether this is a module of a notebook's kernel, a debugger or the like."""
    return (
        isinstance(module_name, str) and bool(_HOST.match(module_name)) and is_library(module_name)
    )


def is_exempt(module_name: object) -> bool:
    """Whether each process keeps its own state of this module."""
    return isinstance(module_name, str) and bool(_EXEMPT.match(module_name))


def is_left_to_torch(module_name: object) -> bool:
    """Whether a worker imports this module only if the user's code or a library asks for it.

    Making an optimiser imports torch's compiler, which takes nearly as long as torch itself.
    """
    return isinstance(module_name, str) and bool(_TORCHS_OWN.match(module_name))


def exempt_tables(is_left_out: Callable[[str], bool]) -> set[int]:
    """The ids of the tables of these modules, which are theirs wherever else they are held.

    The parts of torch import each other's, so there one that is not left out has the first claim.
    """
    theirs, torchs = set[int](), set[int]()
    for name, namespace in loaded_modules():
        tables = (id(value) for value in namespace.values() if type(value) in CONTAINERS)
        if is_left_out(name):
            theirs.update(tables)
        elif name.startswith("torch."):
            torchs.update(tables)
    return theirs - torchs


def opaqueness(
    is_left_out: Callable[[str], bool], but_for: Container[type]
) -> Callable[[Any], bool]:
    """A test of whether an object belongs to such a module, or is a class that nobody can change.

    The objects of the classes in `but_for` hold what is not their module's, and so never belong.
    """
    is_name_left_out = functools.cache(is_left_out)

    @per_class
    def has_opaque_objects(cls: type) -> bool:
        return is_left_out(cls.__module__) and cls not in but_for

    def is_opaque(obj: Any) -> bool:
        cls = type(obj)
        if cls is FunctionType:
            return is_name_left_out(str(obj.__globals__.get("__name__")))
        if issubclass(cls, type):
            module = str(vars(obj).get("__module__"))
            is_registry = (module, obj.__name__) == BACKEND_REGISTRY
            return is_immutable(obj) or is_name_left_out(module) or is_registry
        return has_opaque_objects(cls)

    return is_opaque
