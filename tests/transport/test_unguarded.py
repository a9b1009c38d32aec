"""Which code a worker runs again. test_same_as_fork.py compares an unguarded script's batches."""

import sys

import pytest

from ..helpers import run_python, write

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
    (
        write(tmp_path / "tools" / "train.py", script),
        write(tmp_path / "tools" / "__main__.py", script),
    )
    assert run_python(*words.split(), cwd=tmp_path).stdout == "['first', 'second', 'third']\n"


def test_a_diagnosis_does_not_run_it_again_or_ask_for_a_guard(tmp_path):
    ending = """
import picklable_transforms as pt
from tests.loading import loader_for
print(pt.diagnose(loader_for(None, size)))
"""
    assert output_of(tmp_path, ending) == ["top level", "No errors: workers can run this."]
