"""Arrays and random generators change in place, where no attribute shows it."""

import pickle
import random
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..._compat import is_class
from ..program.objects import per_class


class HiddenState(NamedTuple):
    get: Callable[[Any], bytes]
    set: Callable[[Any, bytes], object]


def _get_array(array: Any) -> bytes:
    return b"" if array.dtype.hasobject else np.ndarray.tobytes(array)


def _set_array(array: Any, data: bytes) -> None:
    was_writable, array.flags.writeable = array.flags.writeable, True
    np.asarray(array)[...] = np.frombuffer(data, array.dtype).reshape(array.shape)
    array.flags.writeable = was_writable


def _get_tensor(tensor: Any) -> bytes:
    try:
        return tensor.detach().numpy().tobytes()
    except (RuntimeError, TypeError):  # NumPy has no view of it.
        return b""


def _set_torch_generator(generator: Any, data: bytes) -> None:
    import torch

    generator.set_state(torch.frombuffer(bytearray(data), dtype=torch.uint8))


def _pickled(get: Callable[[Any], object], set_: Callable[[Any, Any], object]) -> HiddenState:
    return HiddenState(
        lambda obj: pickle.dumps(get(obj)), lambda obj, data: set_(obj, pickle.loads(data))
    )


_STATES = {
    ("numpy", "ndarray"): HiddenState(_get_array, _set_array),
    ("torch", "Tensor"): HiddenState(
        _get_tensor, lambda tensor, data: _set_array(tensor.detach().numpy(), data)
    ),
    ("torch", "Generator"): HiddenState(
        lambda generator: _get_tensor(generator.get_state()), _set_torch_generator
    ),
    ("random", "Random"): _pickled(random.Random.getstate, random.Random.setstate),
    ("numpy.random", "RandomState"): _pickled(
        lambda state: state.get_state(legacy=False), lambda state, new: state.set_state(new)
    ),
    ("numpy.random", "Generator"): _pickled(
        lambda rng: rng.bit_generator.state,
        lambda rng, new: setattr(rng.bit_generator, "state", new),
    ),
}


@per_class
def hidden_state(cls: type) -> HiddenState | None:
    return next((state for name, state in _STATES.items() if is_class(cls, *name)), None)


def set_hidden_state(obj: object, data: bytes) -> None:
    cls = type(obj)
    if state := hidden_state(cls):
        state.set(obj, data)
