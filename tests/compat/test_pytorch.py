"""Each of these fails if a release of torch or torchvision changes a private name that we use."""

import pkgutil
import sys

import pytest
import torch
from torch.utils.data import DataLoader, dataloader
from torch.utils.data.datapipes.iter import IterableWrapper
from torchvision.transforms import v2

from picklable_transforms._compat import pytorch

from ..loading import needs_torchscript


class OwnIteration(DataLoader):
    def __iter__(self):
        return iter("own")


def test_the_iterator_of_a_loader():
    loader = OwnIteration([5, 6], None)
    iterator = pytorch.new_iterator(loader)
    assert isinstance(iterator, getattr(dataloader, pytorch.LOADER_ITERATOR))
    assert list(iterator) == [5, 6]
    assert pytorch.iterating_class(loader) is DataLoader


def test_a_wrapped_datapipe():
    pipe = IterableWrapper([1])
    assert pytorch.wrapped_datapipe(DataLoader(pipe).dataset) is pipe
    assert pytorch.wrapped_datapipe(pipe) is None


def test_a_wrapped_error_is_raised_again():
    wrapper = pytorch.error_wrapper_class()((ValueError, ValueError("bad"), None), "in a test")
    assert isinstance(wrapper, dataloader.ExceptionWrapper)
    with pytest.raises(ValueError, match=r"(?s)in a test.*bad"):
        wrapper.reraise()


def test_a_negated_view():
    view = pytorch.negated_view(torch.ones(1))
    assert view.is_neg() and view.item() == -1


def test_a_subclass_is_treated_as_a_plain_tensor():
    tensor = torch.ones(1).as_subclass(type("Subclass", (torch.Tensor,), {}))
    with pytorch.as_plain_tensors():
        assert type(tensor + 1) is torch.Tensor


def test_the_compilers_wrappers():
    wrapper = torch.compile(abs, backend="eager") and torch.manual_seed
    assert wrapper.__globals__["__name__"].startswith((*pytorch.TORCH_COMPILER, "torch.random"))


def test_the_registry_of_backends():
    assert pkgutil.resolve_name(":".join(pytorch.BACKEND_REGISTRY)) is torch.distributed.Backend


@pytest.mark.parametrize("size", [0, 3])
def test_a_shared_copy(size):
    storage = torch.arange(size, dtype=torch.uint8).untyped_storage()
    copied = pytorch.shared_copy(storage)
    assert copied.tolist() == list(range(size))
    assert (storage.is_shared(), copied.is_shared()) == (False, size > 0)


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, tensors are shared by name")
def test_the_descriptor_of_a_storage():
    storage = torch.ones(2, dtype=torch.uint8).untyped_storage()
    assert pytorch.shared_descriptor(storage) is None
    with open(f"/dev/fd/{pytorch.shared_descriptor(storage.share_memory_())}", "rb") as file:
        assert file.read() == b"\1\1"


@pytest.mark.filterwarnings("ignore:.*torch.jit")
@needs_torchscript
def test_a_traced_module():
    traced = torch.jit.trace(torch.nn.ReLU(), torch.ones(1))
    assert type(traced) is pkgutil.resolve_name(pytorch.TRACED_MODULE)


def test_a_compiled_function():
    assert pytorch.is_compiled(torch.compile(lambda x: x, backend="eager"))
    assert not pytorch.is_compiled(lambda x: x)


def test_the_modules_of_v2():
    def modules(*classes):
        return {cls.__module__.rpartition(".")[2] for cls in classes}

    keeping = modules(v2.RandomErasing, v2.ColorJitter, v2.ToTensor, v2.GaussianBlur, v2.ToImage)
    assert keeping == set(pytorch.V2_PIXEL_MODULES)
    assert keeping.isdisjoint(modules(v2.Resize, v2.RandAugment, v2.ClampBoundingBoxes))


def test_modes():
    assert not pytorch.has_modes()
    with torch.device("meta"):
        assert pytorch.has_modes()


def test_the_module_of_a_worker():
    assert torch.utils.data.get_worker_info.__module__ == pytorch.WORKER_MODULE


def test_place_of_generator():
    places = []
    for seed, count in [(1, 0), (1, 1), (1, 2), (1, 624), (1, 625), (2, 0), (1, 2)]:
        torch.manual_seed(seed)
        for _ in range(count):
            torch.rand(1)
        place, found_seed, is_unused = pytorch.place_of_generator(torch)
        assert (found_seed, is_unused) == (seed, count == 0)
        places.append(place)
    assert len(set(places)) == 6 and places[2] == places[-1]


def finds_init_fn(batch):
    return getattr(pytorch.worker_init_fn(), "__name__", None)


@pytest.mark.parametrize("init", [None, abs])
def test_worker_init_fn(init):
    loader = DataLoader([0], num_workers=1, collate_fn=finds_init_fn, worker_init_fn=init)
    assert list(loader) == [init and "abs"]
    assert pytorch.worker_init_fn() is None


def test_the_state_of_a_module():
    module, child = object.__new__(torch.nn.Module), torch.nn.Identity()
    assert not pytorch.has_module_state(module)
    module.__init__()
    pytorch.set_children(module, {"child": child})
    assert pytorch.has_module_state(module) and list(module.children()) == [child]
    assert not pytorch.has_hooks(module)
    module.register_forward_hook(print)
    assert pytorch.has_hooks(module)


def test_the_insides_of_a_v2_step():
    assert pytorch.v2_kernel(v2.CenterCrop(2))(torch.ones(1, 4, 4), {}).shape == (1, 2, 2)
    assert vars(v2.MixUp(labels_getter=abs))[pytorch.V2_LABELS_FUNCTION] is abs
    # torchvision 0.21 made each of them public.
    public = {"make_params", "transform", "check_inputs"}
    assert {name.lstrip("_").replace("get", "make") for name in pytorch.V2_OLD_HOOKS} == public


def test_the_names_by_which_a_policy_is_changed():
    from torchvision import transforms
    from torchvision.transforms import v2

    assert all(hasattr(transforms.AutoAugment(), name) for name in pytorch.V1_POLICY_NAMES)
    names = pytorch.V2_POLICY_DATA + pytorch.V2_POLICY_HOOKS
    assert all(hasattr(v2.AutoAugment(), name) for name in names)


def test_is_inside_vmap():
    seen = [pytorch.is_inside_vmap(torch, torch.ones(2))]
    torch.vmap(lambda row: seen.append(pytorch.is_inside_vmap(torch, row)) or row)(torch.ones(2, 2))
    assert seen == [False, True]
