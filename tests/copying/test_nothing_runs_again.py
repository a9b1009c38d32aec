"""A worker neither reads nor runs the user's source, however the program was started."""

import sys

import pytest

from ..helpers import RUN, START_METHODS, run_cells, run_python, write

pytestmark = pytest.mark.slow

METHODS = [method for method in START_METHODS if method != "fork"]
CONFIG = """
    import logging
    import numpy as np

    print("config", flush=True)
    LOG = open("metrics.txt", "w")
    logging.basicConfig(filename="train.log", filemode="w", level="INFO", format="%(message)s")
    FEATURES = np.memmap("features.dat", "i4", "w+", shape=2)
"""
SCRIPT = """
    import faulthandler, logging, os
    from torch.utils.data import DataLoader
    import config

    print("script", flush=True)
    faulthandler.enable(all_threads=False)  # State in compiled code, which is in no table.
    os.environ["PYTHONHASHSEED"] = "1"

    def read(index):
        import config
        print("worker", file=config.LOG), logging.info("worker"), print("printed", flush=True)
        return int(config.FEATURES[index]), faulthandler.is_enabled(), hash("a") == HASH

    if __name__ == "__main__":
        config.FEATURES[:], HASH = [3, 4], hash("a")
        for name in ("config.py", "train.py"):
            with open(name, "a") as source:
                source.write("raise SystemExit('an edit for the next experiment')")
        for epoch in range(2):
            print("parent", file=config.LOG), logging.info("parent")
            print(*DataLoader([epoch], None, num_workers=1, collate_fn=read), flush=True)
        print("parent", file=config.LOG, flush=True), logging.info("parent")
"""


@pytest.mark.parametrize("method", METHODS)
def test_side_effects_happen_once_and_logs_keep_every_line(tmp_path, method):
    write(tmp_path / "config.py", CONFIG), write(tmp_path / "train.py", SCRIPT)
    result = run_python(*RUN, "--method", method, "train.py", cwd=tmp_path)
    epochs = ["printed", "(3, True, True)", "printed", "(4, True, True)"]
    assert (result.stdout.splitlines(), result.stderr) == (["config", "script", *epochs], "")
    for name in ("metrics.txt", "train.log"):
        assert (tmp_path / name).read_text().split() == ["parent", "worker"] * 2 + ["parent"]


TRAINING = """
    import sys, threading
    import picklable_transforms as pt

    print("top level", flush=True)
    SIZE = 1

    def train():
        global SIZE
        SIZE += 1
        results = (context := pt.worker_context(preload=[])).Queue()
        context.Process(target=lambda: results.put(SIZE)).start()
        print(results.get(), flush=True)

    (thread := threading.Thread(target=train)).start(), thread.join()
"""


@pytest.mark.parametrize(
    "command",
    [
        ["-m", "tools.train"],
        ["-c", "import tools.train"],
        ["-m", "pdb", "-c", "continue", "-c", "quit", "tools/train.py"],
        ["-m", "cProfile", "-o", "profile", "tools/train.py"],
    ],
    ids=lambda command: command[1],
)
def test_ways_to_start(tmp_path, command):
    write(tmp_path / "tools" / "train.py", TRAINING)
    assert run_python(*command, cwd=tmp_path).stdout.splitlines()[:2] == ["top level", "2"]


def test_a_script_that_jupyter_runs_twice(tmp_path):
    magic = f"%run {write(tmp_path / 'train.py', TRAINING).as_posix()}"
    assert run_cells(magic, magic, "train()").split("\n")[:-1] == [*["top level", "2"] * 2, "3"]


def test_a_module_of_the_users_that_a_library_imports(tmp_path):
    write(tmp_path / "site-packages" / "library.py", "import settings")
    write(tmp_path / "settings.py", "SIZE = 1")
    script = """
        import sys
        sys.path.append("site-packages")
        import library, settings, picklable_transforms as pt

        settings.SIZE = 2
        work = lambda: print([library.settings is settings, settings.SIZE])
        pt.worker_context(preload=[]).Process(target=work).start()
    """
    assert run_python(write(tmp_path / "train.py", script), cwd=tmp_path).stdout == "[True, 2]\n"


def test_a_worker_can_import_torchs_compiler_after_the_parent_has(tmp_path):
    script = """
        import sys, torch
        from tests.loading import in_worker

        def read(_):
            was_imported = "torch._dynamo" in sys.modules
            import torchvision
            return was_imported, torch.compile(lambda x: x + 1, backend="eager")(torch.ones(1)).item()

        torch.optim.Adam([torch.ones(1, requires_grad=True)]).step()
        print(in_worker(None, read))
    """  # noqa: E501
    assert run_python(write(tmp_path / "train.py", script)).stdout == "(False, 2.0)\n"


@pytest.mark.skipif(sys.version_info < (3, 15), reason="it has no lazy imports")
def test_lazy_imports(tmp_path):
    write(tmp_path / "config.py", "SCALE = 1")
    script = """
        lazy import xml.dom, xml.sax as sax, config
        lazy from email.utils import quote
        import picklable_transforms as pt

        def work():
            print(xml.dom.Node.TEXT_NODE, sax.__name__, quote("a"), config.SCALE)

        __import__("config").SCALE = 5
        pt.worker_context("spawn").Process(target=work).start()
    """
    assert run_python(write(tmp_path / "train.py", script)).stdout == "3 xml.sax a 5\n"
