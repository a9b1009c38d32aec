import multiprocessing
import os
import sys

import pytest
import torch
from torch.utils.data import DataLoader

import picklable_transforms as pt

from ..helpers import RUN, START_METHODS, needs_fork, run_cells, run_python, write
from ..loading import Reads


def loader(held=1, read=lambda held: held + 1, **options):
    return DataLoader(Reads(held, read), None, **{"num_workers": 1, **options})


def method_of(loader):
    """The start method, if the loader's context is ours."""
    context = loader.multiprocessing_context
    return getattr(context, "sends_by_value", None) and context.get_start_method()


def test_it_covers_loaders_made_earlier_and_subclasses_and_is_undone():
    class Own(DataLoader):
        pass

    before = dict(vars(DataLoader)), dict(os.environ), list(sys.meta_path)
    earlier = loader()
    with pt.install("spawn"):
        later = Own([1])
        later.num_workers = 1
        with pt.install():
            assert list(earlier) == [2]
        assert method_of(earlier) == method_of(later) == "spawn"
    assert earlier.multiprocessing_context is later.multiprocessing_context is None
    assert (dict(vars(DataLoader)), dict(os.environ), sys.meta_path) == before


def test_what_the_loader_was_given():
    plain = multiprocessing.get_context("spawn")
    with pt.install():
        assert loader(multiprocessing_context=plain).multiprocessing_context is plain
        assert method_of(loader(multiprocessing_context="spawn")) == "spawn"
        assert method_of(loader(multiprocessing_context="forkserver")) in START_METHODS
        assert bool(method_of(loader(multiprocessing_context="fork"))) != ("fork" in START_METHODS)
        copied = loader(num_workers=0, multiprocessing_context=loader().multiprocessing_context)
        assert copied.multiprocessing_context is None
        with pytest.raises(ValueError, match="valid start method"):
            loader(multiprocessing_context="spoon")
    with pytest.raises(ValueError, match="'fork'"):
        pt.install("fork")


on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks by default")


@pytest.mark.slow
@on_linux
@pytest.mark.parametrize(
    ("options", "statement", "method"),
    [
        ([], "multiprocessing.Value('i')", "fork"),  # This fixes Python's default method.
        ([], "multiprocessing.set_start_method('fork')", "fork"),
        ([], "multiprocessing.set_start_method('spawn')", "spawn"),
        (["--method", "forkserver"], "", "forkserver"),
    ],
)
def test_linux_forks_unless_a_method_is_named(tmp_path, options, statement, method):
    script = f"""
        import multiprocessing
        from torch.utils.data import DataLoader

        {statement}
        method = lambda _: multiprocessing.get_start_method()
        print(*DataLoader([1], num_workers=1, collate_fn=method))
    """
    assert run_python(*RUN, *options, write(tmp_path / "t.py", script)).stdout == f"{method}\n"


@on_linux
def test_forked_workers_have_their_own_positions_and_return_local_classes(tmp_path):
    class Sample(bytes):
        pass

    (tmp_path / "data").write_bytes(b"abcdef")
    with pt.install(), open(tmp_path / "data", "rb", buffering=0) as file:
        file.read(1)
        read = lambda _: Sample(file.read(1))
        samples = list(DataLoader(range(4), num_workers=2, collate_fn=read))
        assert (samples, file.read(1)) == ([b"b", b"b", b"c", b"c"], b"b")
    assert {type(sample) for sample in samples} == {Sample}


def test_ordinary_tensors_are_private_and_shared_objects_are_shared():
    def change(held):
        ordinary, shared, counter = held
        counter.value += 1
        return ordinary.add_(1).item(), shared.add_(1).item()

    with pt.install():
        held = torch.zeros(1), torch.zeros(1).share_memory_(), multiprocessing.Value("i")
        changing = loader(held, change)
        assert [*changing, *changing] == [[1, 1], [1, 2]]
    assert (held[0].item(), held[1].item(), held[2].value) == (0, 2, 2)


@pytest.mark.slow
def test_in_a_jupyter_kernel_with_cells_that_are_run_again():
    printed = run_cells(
        "from torch.utils.data import DataLoader",
        "def scaled(batch): return batch[0] * factor",
        "loader = DataLoader([1, 2], num_workers=1, collate_fn=lambda batch: scaled(batch))",
        "import picklable_transforms as pt; pt.install('spawn');",
        "factor = 3; print(*loader)",
        "import math; math.negate = lambda number: -number",
        "def scaled(batch): return math.negate(batch[0]) * factor",
        "factor = 4; print(*loader)",
    )
    assert printed == "3 6\n-4 -8\n"


RANKS = """
    import os, sys, torch, torch.distributed as distributed
    from torch.utils.data import DataLoader

    def train(rank, folder):
        global shift
        shift = 10 * rank + 1
        store = distributed.FileStore(os.path.join(folder, "store"), 2)
        distributed.init_process_group("gloo", store=store, rank=rank, world_size=2)
        place = lambda: distributed.get_rank() + distributed.get_world_size()
        add = lambda batch: torch.tensor(shift + place())
        (batch,) = DataLoader([1], num_workers=1, collate_fn=add, multiprocessing_context="spawn")
        store.set(str(rank), str(batch.item()))
        if rank == 0:
            print(int(store.get("0")), int(store.get("1")))
        if sys.platform != "win32":  # Under Wine, gloo's collectives never return.
            distributed.all_reduce(batch)
            assert batch == 17
        distributed.destroy_process_group()

    if __name__ == "__main__" and "RANK" in os.environ:
        train(int(os.environ["RANK"]), sys.argv[1])
    elif __name__ == "__main__":
        torch.multiprocessing.spawn(train, (sys.argv[1],), nprocs=2)
"""


TORCHRUN = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "launcher", [[], [*TORCHRUN, "--nproc-per-node=2"]], ids=["mp.spawn", "torchrun"]
)
def test_two_ranks(tmp_path, launcher):
    if launcher and sys.platform == "win32":
        pytest.skip("torchrun's own TCP store crashes under Wine")
    script = write(tmp_path / "train.py", RANKS)
    result = run_python(*RUN, *launcher, script, tmp_path)
    assert result.stdout == "3 14\n"


@pytest.mark.slow
@needs_fork
def test_a_process_group_that_is_joined_outside_the_guard(tmp_path):
    script = """
        import torch.distributed as distributed
        from torch.utils.data import DataLoader

        distributed.init_process_group("gloo")
        distributed.barrier()

        if __name__ == "__main__":
            (rank,) = DataLoader([1], num_workers=1, collate_fn=lambda _: distributed.get_rank())
            print(rank, end="")
            distributed.destroy_process_group()
    """
    result = run_python(*RUN, *TORCHRUN, "--nproc-per-node=2", write(tmp_path / "t.py", script))
    assert sorted(result.stdout) == ["0", "1"]


@pytest.mark.slow
@needs_fork
def test_the_fork_server_imports_the_scripts_libraries_once_and_from_its_path(tmp_path):
    library = "import os; open('imported', 'a').write('x'); import namesake"
    write(tmp_path / "site-packages" / "library.py", library)
    write(tmp_path / "site-packages" / "namesake.py", "NAME = 'installed'")
    write(tmp_path / "project" / "namesake.py", "NAME = 'own'")
    script = """
        import sys
        sys.path.append("site-packages")
        import library, picklable_transforms as pt
        from torch.utils.data import DataLoader

        pt.install("forkserver")
        loader = DataLoader([1, 2], num_workers=2, collate_fn=lambda _: library.namesake.NAME)
        print(*loader, *loader, open("imported").read())
    """
    result = run_python(write(tmp_path / "project" / "train.py", script), cwd=tmp_path)
    assert result.stdout == "own own own own xx\n"
