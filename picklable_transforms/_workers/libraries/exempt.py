"""The modules whose state a worker does not take from its parent."""

import re

from ..program.modules import is_library

# These run the program or watch it, and are no part of it. A worker does not import them.
_HOSTS = """
    IPython ipykernel ipykernel_launcher jupyter_client jupyter_core comm zmq tornado traitlets jedi
    parso prompt_toolkit stack_data matplotlib_inline google.colab _pyrepl readline rlcompleter
    pdb ipdb bdb debugpy pydevd pydevconsole _pydevd_bundle _pydev_bundle coverage
"""
# These describe the process that they are in: its threads, its children, its imports, its caches.
_PROCESS = """
    sys posix nt gc site sitecustomize runpy signal threading _thread multiprocessing concurrent
    asyncio subprocess selectors weakref _weakrefset importlib _frozen_importlib zipimport
    _frozen_importlib_external encodings linecache re ctypes inspect sysconfig typing
    torch.utils.data._utils.signal_handling picklable_transforms._workers picklable_transforms.cli
    picklable_transforms._compat picklable_transforms.diagnosis picklable_transforms.culprits
"""
# These keep a record of what compiled code has set up, which in a worker has not happened.
_MIRRORS = "torchgen cuda sympy triton numba llvmlite jax jaxlib tensorflow cupy"
# So does most of torch, with its compiler and its devices. These are the other parts.
_OF_TORCH = """
    nn utils.data utils._device functional _tensor _tensor_str _utils random serialization storage
    hub backends distributions fft linalg special signal sparse distributed.distributed_c10d
"""


def _any_of(names: str) -> str:
    return rf"({'|'.join(map(re.escape, names.split()))})($|\.)"


_HOST = re.compile(_any_of(_HOSTS))
_EXEMPT = re.compile(
    rf"{_any_of(_HOSTS + _PROCESS + _MIRRORS)}|torch\.(?!{_any_of(_OF_TORCH)}|distributed$)"
)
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
