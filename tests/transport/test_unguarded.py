"""Which code a worker runs again. test_same_as_fork.py compares an unguarded script's batches."""

import sys

import pytest

from ..helpers import RUN, needs_fork, run_python, write

pytestmark = pytest.mark.slow

HEAD = """
import multiprocessing, sys, threading
from tests.loading import in_worker

print("top level", flush=True)
SIZE = 1

def size(held):
    return SIZE

def train():
    global SIZE
    SIZE += 1
    print(in_worker(None, size), flush=True)

"""
GUARDS = [
    "if __name__ == '__main__': train()",
    "if __name__ in {'__main__', 'other'}:\n    train()",
    "is_main = __name__ == '__main__'\nif is_main: train()",
    "if multiprocessing.current_process().name == 'MainProcess': train()",
    "def main():\n    if __name__ == '__main__': train()\nmain()",
    "multiprocessing.set_start_method('spawn')\nif __name__ == '__main__': train()",
]
NO_GUARDS = [
    "train()",
    "if size.__name__ == 'size': train()",
    "exec('train()')",
    "(thread := threading.Thread(target=train)).start(); thread.join()",
    "threading.Thread(target=lambda: (threading.main_thread().join(), train())).start()",
]


def output_of(folder, ending):
    return run_python(write(folder / "train.py", HEAD + ending)).stdout.splitlines()


@pytest.mark.parametrize("ending", GUARDS)
def test_a_guarded_script_is_imported(tmp_path, ending):
    assert output_of(tmp_path, ending) == ["top level", "top level", "2"]


@pytest.mark.parametrize("ending", NO_GUARDS)
def test_an_unguarded_script_is_not(tmp_path, ending):
    if "main_thread" in ending and sys.version_info >= (3, 12):
        pytest.skip("no process can be started once the main thread has ended")
    assert output_of(tmp_path, ending) == ["top level", "2"]


def test_a_guard_that_comes_too_late(tmp_path):
    assert output_of(tmp_path, "train()\n" + GUARDS[0]) == ["top level", "2", "3"]


@pytest.mark.parametrize(
    "script", ["import training", "if __name__ == '__main__': import training"]
)
def test_a_module_that_trains_when_it_is_imported(tmp_path, script):
    write(tmp_path / "training.py", HEAD + "train()")
    assert run_python(write(tmp_path / "main.py", script)).stdout == "top level\n2\n"


@pytest.mark.parametrize("words", ["-m tools.train", "-m tools"])
def test_workers_import_what_it_imported(tmp_path, words):
    script = """
        import importlib, sys
        import tools.first
        from . import second
        from tests.loading import in_worker

        importlib.import_module("tools.third")
        if not sys.argv:
            import tools.never
        print(in_worker(None, lambda _: sys.formats))
    """
    write(tmp_path / "tools" / "__init__.py", "import sys; sys.formats = []")
    for name in ("first", "second", "third", "never"):
        write(tmp_path / "tools" / f"{name}.py", f"import sys; sys.formats.append({name!r})")
    for name in ("train.py", "__main__.py"):
        write(tmp_path / "tools" / name, script)
    assert run_python(*words.split(), cwd=tmp_path).stdout == "['first', 'second', 'third']\n"


def test_a_diagnosis_does_not_run_it_again_or_ask_for_a_guard(tmp_path):
    ending = """
import picklable_transforms as pt
from tests.loading import loader_for
print(pt.diagnose(loader_for(None, size)))
"""
    assert output_of(tmp_path, ending) == ["top level", "No errors: workers can run this."]


def test_a_definition_that_is_found_by_a_computed_name(tmp_path):
    ending = "SIZE = 5; print(in_worker('ze', lambda end: globals()['si' + end](None)))"
    assert output_of(tmp_path, ending) == ["top level", "5"]


@pytest.mark.parametrize("command", [["train.py"], ["-m", "train"], [*RUN, "train.py"]])
def test_a_guarded_script_is_imported_with_its_first_directory_and_arguments(tmp_path, command):
    script = """
        import os, sys
        from tests.loading import in_worker

        config = open(sys.argv[1]).read()

        if __name__ == "__main__":
            os.chdir("outputs")
            sys.argv[1:] = ["later"]
            print(*in_worker(None, lambda _: [config, os.path.basename(os.getcwd()), sys.argv[1]]))
    """
    write(tmp_path / "train.py", script), write(tmp_path / "config.txt", "read")
    (tmp_path / "outputs").mkdir()
    assert run_python(*command, "config.txt", cwd=tmp_path).stdout == "read outputs later\n"


@needs_fork
def test_what_a_workers_import_starts_ends_with_it(tmp_path):
    script = """
        import multiprocessing
        from torch.utils.data import DataLoader

        lock, cache = multiprocessing.Lock(), multiprocessing.get_context("fork").Manager().dict()

        if __name__ == "__main__":
            list(DataLoader([1], num_workers=1, collate_fn=lambda _: cache.setdefault("seen", 1)))
            print(cache)
    """
    # This returns only when no process is left that holds its output.
    result = run_python(*RUN, write(tmp_path / "train.py", script))
    assert (result.stdout, result.stderr) == ("{'seen': 1}\n", "")
