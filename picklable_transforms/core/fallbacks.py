"""Whether a step that takes `rng=None` has a random source of its own to fall back on.

Such a source has other methods than a Generator, or the same ones with another meaning: Python's
`randint(0, 1)` gives 1 half of the time, and NumPy's never does. So the step must keep it.
"""

import dis
import functools
import inspect
import sys
from collections.abc import Callable
from types import CodeType, FunctionType

import numpy as np

from .._workers.program.bytecode import modules_along, uses_of

# What `or` compiles to after its left side: in Python 3.10 and 3.11, and from 3.12 on.
_OR = (["JUMP_IF_TRUE_OR_POP"], ["COPY", "POP_JUMP_IF_TRUE"])


def has_own_fallback(step: Callable[..., object]) -> bool:
    """True if its code says `rng or ...` or assigns to `rng`, and makes no use of `np.random`."""
    function = _function_of(step)
    if function is None or not _replaces_rng(function.__code__):
        return False
    chains = uses_of(function.__code__).chains
    return not any(np.random in modules_along(chain, function.__globals__) for chain in chains)


def _function_of(step: Callable[..., object]) -> FunctionType | None:
    """The Python function that runs when `step` is called, inside any decorators."""
    step = inspect.unwrap(step)
    if isinstance(step, FunctionType):
        return step
    if isinstance(step, functools.partial):
        return _function_of(step.func)
    if inspect.ismethod(step):
        return _function_of(step.__func__)
    torch = sys.modules.get("torch")
    method = step.forward if torch and isinstance(step, torch.nn.Module) else step.__call__
    return _function_of(method) if inspect.ismethod(method) else None


def _replaces_rng(code: CodeType) -> bool:
    """The bytecode is read, since a worker may lack the source and must decide as its parent."""
    steps = [step for step in dis.get_instructions(code) if step.opname != "TO_BOOL"]
    for index, step in enumerate(steps):
        if not step.opname.endswith(("FAST", "FAST_BORROW", "DEREF")):  # It is not on a variable.
            continue
        # From Python 3.13, one instruction may use two variables, as STORE_FAST_LOAD_FAST does.
        names = step.argval if isinstance(step.argval, tuple) else (step.argval,)
        stored = names[: step.opname.count("STORE")]
        following = [each.opname for each in steps[index + 1 : index + 3]]
        if "rng" in stored or (names[-1] == "rng" and (following[:1] in _OR or following in _OR)):
            return True
    return False
