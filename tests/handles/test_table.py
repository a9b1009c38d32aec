import copyreg
import pickle
import queue
import threading

import cv2
import h5py
import pytest
import torch

import picklable_transforms as pt
from picklable_transforms._workers.handles.table import row_of

from ..helpers import noise, run_python
from ..loading import assert_reads_as_parent, assert_refused, in_worker, needs_torchscript

pytestmark = pytest.mark.slow


def test_the_table_needs_only_the_standard_library():
    code = "import sys, picklable_transforms._workers.handles.table; print(*sys.modules)"
    assert not {"numpy", "cloudpickle", "torch", "h5py"} & set(
        run_python("-c", code).stdout.split()
    )


def test_free_locks_are_renewed_and_held_ones_refused():
    locks = threading.Lock(), threading.RLock(), threading.Condition(), queue.Queue()
    locks[3].put("kept")

    def use(locks):
        with locks[0], locks[1], locks[1], locks[2]:
            return locks[3].get()

    assert_reads_as_parent(locks, use, "kept")
    with locks[0], locks[1]:
        assert_refused(locks[0], r"\[lock\].*a thread holds it")
        assert in_worker(locks[1], lambda lock: lock.acquire(blocking=False))  # As after a fork.


def test_clahe():
    clahe, image = cv2.createCLAHE(1.5, (3, 2)), noise(channels=0)
    assert_reads_as_parent(clahe, lambda it: it.apply(image).tolist(), clahe.apply(image).tolist())


def test_a_video_capture_gets_advice_of_its_own():
    assert_refused(cv2.VideoCapture(), r"PerProcess\(cv2.VideoCapture, path\), and seek")


def double(x):
    return x * 2


@pytest.mark.filterwarnings("ignore:.*torch.jit")
@needs_torchscript
def test_torchscript():
    network = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.Dropout()).eval()
    x = torch.ones(2)
    scripts = torch.jit.script(network), torch.jit.trace(network, x), torch.jit.script(double)
    expected = [network(x).tolist()] * 2 + [[2, 2]]
    assert_reads_as_parent(
        scripts, lambda scripts: [each(x).tolist() for each in scripts], expected
    )
    assert [found.path for found in pt.diagnose([scripts[0]]).findings] == ["obj[0]"]


def test_a_torch_generator_goes_on_from_its_state():
    generator, twin = (torch.Generator().manual_seed(4) for _ in "12")
    draw = lambda generator: (
        generator.initial_seed(),
        torch.randn(3, generator=generator).tolist(),
    )
    draw(generator), draw(twin)
    assert_reads_as_parent(generator, draw, draw(twin))


class Client:
    def __init__(self, address):
        self.address, self.replies = address, (reply for reply in address)


class Unlisted(Client):
    pass


def test_a_users_row_serves_the_workers_and_the_diagnosis():
    def reopen(client):
        if not client.address:
            raise pickle.PicklingError("it has no address")
        return type(client), (client.address,)

    pt.register_handle(Client, reopen, advice="Connect in worker_init_fn.")
    assert in_worker(Unlisted("ab"), lambda client: (type(client), next(client.replies))) == (
        Unlisted,
        "a",
    )
    assert_refused(Client(""), "it has no address\n  fix: Connect in worker_init_fn")
    (found,) = pt.diagnose([Client("ab")]).findings
    assert (found.path, found.kind) == ("obj[0]", "handle")
    assert found.fix.startswith("Connect in worker_init_fn. Or start")
    pt.register_handle(Client, lambda client: client.address)
    assert_refused(Client("ab"), r"expected reopen to return \(factory")
    with pytest.raises(TypeError, match="expected a class"):
        pt.register_handle(Client("ab"))


def test_a_users_own_way_to_pickle_a_handle_is_respected():
    class SelfPickling(h5py.File):
        def __reduce__(self):
            return str, ("own",)

    class Registered(h5py.File):
        pass

    copyreg.pickle(Registered, SelfPickling.__reduce__)
    assert row_of(h5py.File) and not row_of(SelfPickling) and not row_of(Registered)
