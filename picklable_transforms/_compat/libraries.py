"""Private names of NumPy, cloudpickle, and the optional libraries that a dataset may use."""

import ctypes
import sys
from functools import lru_cache
from types import ModuleType
from typing import Any

# The class of what `Environment.open_db` returns.
LMDB_DATABASE = "lmdb:_Database"
# What a view of a np.memmap takes over from it.
MEMMAP_ATTRIBUTES = ("_mmap", "filename", "offset", "mode")


def global_bit_generator(np_random: ModuleType) -> Any:
    """`np.random.get_bit_generator()`, which came only with NumPy 1.24."""
    return np_random.mtrand._rand._bit_generator


def unused_seed(bit_generator: Any) -> int | None:
    """The integer that `np.random.seed` was given, if nothing has been drawn since.

    The Mersenne Twister then starts with the seed, and its next word follows from that.
    """
    seed, following = _first_words(bit_generator)
    return seed if following == (1812433253 * (seed ^ seed >> 30) + 1) % 2**32 else None


@lru_cache(maxsize=1)
def _first_words(bit_generator: Any) -> Any:
    """A live view, since a copy of the state costs a hundred times as much as a draw."""
    return (ctypes.c_uint32 * 2).from_address(bit_generator.ctypes.state_address)


def class_by_value(cls: type) -> tuple[Any, ...]:
    """cloudpickle's parts for a class. Its public functions send by name any class that has one."""
    import cloudpickle

    return cloudpickle.cloudpickle._dynamic_class_reduce(cls)


def h5py_owner_id(attributes: Any) -> Any:
    """The id of the group or dataset that has these `attrs`."""
    return attributes._id


def openslide_path(slide: Any) -> str:
    return slide._filename


def onnx_model(session: Any) -> bytes | str:
    """The bytes that the session was made from, or else the path."""
    return session._model_path if session._model_bytes is None else session._model_bytes


def lightning_training_source(trainer: Any) -> object:
    """The model, data module or loader from which `Trainer.fit` takes its training data."""
    return trainer.fit_loop._data_source.instance


def entropy_of(generator: Any) -> object:
    """The seed of any of NumPy's generators. None after the old kind of seeding."""
    bits = getattr(generator, "_bit_generator", generator)
    return getattr(bits._seed_seq, "entropy", None)


def copy_rgb_into(array: Any, image: Any, left: int, top: int) -> None:
    """Fill an H x W x 4 array of bytes from that place of a PIL image, which has that layout.

    Pillow's public ways copy three times. The fourth byte of a pixel means nothing.
    """
    image.load()
    (width, height), core = image.size, sys.modules["PIL.Image"].core
    view = core.map_buffer(array, array.shape[1::-1], "raw", 0, ("RGBX", 0, 1))
    view.paste(image.im, (-left, -top, width - left, height - top))
