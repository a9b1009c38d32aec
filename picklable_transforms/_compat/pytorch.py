"""Private names of torch and torchvision."""

from __future__ import annotations

import ctypes
import struct
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager
from types import FrameType
from typing import TYPE_CHECKING, Any

from . import is_instance

if TYPE_CHECKING:
    from torch import Tensor, UntypedStorage
    from torch.utils.data import DataLoader

# The base class of every DataLoader's iterator, in torch.utils.data.dataloader.
LOADER_ITERATOR = "_BaseDataLoaderIter"
# The module of a worker's loop, and of its `get_worker_info`.
WORKER_MODULE = "torch.utils.data._utils.worker"
# The class of what `torch.jit.trace` makes of a module.
TRACED_MODULE = "torch.jit._trace:TopLevelTracedModule"
# The modules whose wrappers take the place of torch's functions once its compiler is imported.
TORCH_COMPILER = ("torch._compile", "torch._dynamo")
# Importing the compiler registers a backend with this class, and torch 2.5 refuses a second time.
BACKEND_REGISTRY = ("torch.distributed.distributed_c10d", "Backend")
# The modules of torchvision.transforms.v2 that hold the steps which move no pixel.
V2_PIXEL_MODULES = ("_augment", "_color", "_deprecated", "_misc", "_type_conversion")
# Where a v2 step keeps the function that it has made of its `labels_getter`.
V2_LABELS_FUNCTION = "_labels_getter"
# What a subclass of a v2 step overrode before torchvision 0.21.
V2_OLD_HOOKS = ("_get_params", "_transform", "_check_inputs")
# What people replace to change the operations of RandAugment and its kin, in v1 or in v2.
V1_POLICY_NAMES = ("_augmentation_space",)
V2_POLICY_DATA = ("_AUGMENTATION_SPACE", "_policies")
V2_POLICY_HOOKS = ("_apply_image_or_video_transform", "_get_policies", "_get_random_item")


def negated_view(tensor: Tensor) -> Tensor:
    """A view for which `is_neg()` is true, as it is for the imaginary part of a conjugate."""
    return tensor._neg_view()


def as_plain_tensors() -> AbstractContextManager[None]:
    """Within the block, no subclass's `__torch_function__` is called."""
    import torch

    return torch._C.DisableTorchFunctionSubclass()


def shared_descriptor(storage: UntypedStorage) -> int | None:
    """The file descriptor of a storage that is shared by one, and else None."""
    try:
        descriptor = storage._get_shared_fd()  # type: ignore[attr-defined]
    except RuntimeError:
        return None
    return descriptor if descriptor >= 0 else None


def shared_copy(storage: UntypedStorage) -> UntypedStorage:
    """A copy that is made in shared memory. `clone().share_memory_()` would copy twice."""
    size = storage.nbytes()
    return (storage._new_shared(size) if size else storage.clone()).copy_(storage)


def wrapped_datapipe(obj: Any) -> object | None:
    """The user's DataPipe, if `obj` is the wrapper that DataLoader puts around one."""
    module = "torch.utils.data.datapipes.datapipe"
    return obj._datapipe if is_instance(obj, module, "_DataPipeSerializationWrapper") else None


def new_iterator(loader: DataLoader[Any]) -> Iterator[object]:
    """Start the loader's workers, without going through a subclass's `__iter__`."""
    return loader._get_iterator()


def iterating_class(loader: DataLoader[Any]) -> type:
    """The class, among the loader's own and its bases, that chooses its kind of iterator."""
    return next(cls for cls in type(loader).__mro__ if "_get_iterator" in vars(cls))


def error_wrapper_class() -> Any:
    """What a worker sends in place of a batch that raised. The loader raises its error again."""
    from torch._utils import ExceptionWrapper

    return ExceptionWrapper


def is_compiled(function: object) -> bool:
    """Whether `torch.compile` made this function."""
    return hasattr(function, "_torchdynamo_orig_callable")


def has_modes() -> bool:
    """Whether a mode such as a default device intercepts torch's functions in this thread."""
    torch = sys.modules.get("torch")
    core = torch and torch._C
    return bool(core and core._len_torch_function_stack() + core._len_torch_dispatch_stack())


def worker_init_fn() -> object:
    """The `worker_init_fn` of the DataLoader in whose worker this thread runs, or None."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code.co_name != "_worker_loop":
        frame = frame.f_back
    return frame and frame.f_locals.get("init_fn")


def has_module_state(module: object) -> bool:
    """Whether `nn.Module.__init__` has run on this object."""
    return "_modules" in vars(module)


def has_hooks(module: object) -> bool:
    """Also true if `forward` was replaced on this object."""
    get = vars(module).get
    return bool(get("_forward_hooks") or get("_forward_pre_hooks")) or callable(get("forward"))


def is_inside_vmap(torch: Any, tensor: Tensor) -> bool:
    """Or inside another of `torch.func`'s transforms, where a tensor has no memory of its own."""
    return bool(torch._C._functorch.is_functorch_wrapped_tensor(tensor))


def set_children(module: Any, children: dict[str, Any]) -> None:
    """Register submodules, without taking over the attributes of the same names."""
    module._modules.update(children)


def v2_kernel(step: Any) -> Any:
    """The method by which a v2 step transforms one input with given parameters."""
    return step.transform if hasattr(step, "transform") else step._transform


def place_of_generator(torch: Any) -> tuple[bytes, int, bool]:
    """What tells the global generator's states apart, its seed, and whether it has not drawn since.

    A state starts with the seed, a count, a flag, the position and the first words.
    """
    state = torch.default_generator.get_state()
    start = ctypes.string_at(state.data_ptr(), 64)
    seed, _, position = struct.unpack_from("3Q", start)
    return start, seed, not position
