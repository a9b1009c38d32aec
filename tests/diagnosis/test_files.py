"""A check leaves the user's files as a run that forks has left them by its first batch."""

import gzip
import json
import os

import pytest

from ..helpers import ROOT, START_METHODS, run_python, write

pytestmark = pytest.mark.slow

WRITING = """
    import contextlib, gzip, logging, os, pathlib, sqlite3, sys, tempfile
    import cv2, h5py, numpy as np, torch
    from torch.utils.data import DataLoader

    SCALE = 1
    with open("starts.txt", "a") as file:
        file.write("start\\n")
    pathlib.Path("config.json").write_text("{}")
    os.makedirs(f"runs/{len(os.listdir('runs'))}")
    logging.basicConfig(filename="train.log", level=logging.INFO)
    COUNTS = np.memmap("counts.dat", np.uint8, "r+")

    class Data:
        def __len__(self): return 4

        def __getitem__(self, index):
            logging.info("fetched")
            COUNTS[index] += 1
            with open("seen.txt", "a") as file:
                file.write("seen\\n")
            with open(f"draft{index}", "w") as file:
                file.write("new")
            os.replace(f"draft{index}", "index.txt")
            assert open("index.txt").read() == "new"
            with sqlite3.connect("rows.db") as database:
                database.execute("insert into rows values (?)", [index])
            with h5py.File(f"{index}.h5", "a") as store:
                store["once"] = index
            cv2.imwrite("index.png", np.zeros((1, 1), np.uint8))
            for name in ("", "seen.txt/"):
                with contextlib.suppress(OSError):
                    os.mkdir(name)
            os.makedirs("cache", exist_ok=True)
            if not os.path.exists(f"cache/{index}.pt"):
                torch.save(index * SCALE, f"cache/{index}.pt")
            return torch.load(f"cache/{index}.pt")

    if __name__ == "__main__":
        SCALE = int(sys.argv[1])
        logging.info("began")
        sqlite3.connect("rows.db").execute("create table rows (x primary key)")
        plain, packed = open("plain.txt", "w"), gzip.open("packed.gz", "wt")
        plain.write("unflushed"), packed.write("unflushed")
        scratch = tempfile.TemporaryDirectory(dir=".")
        loader = DataLoader(Data(), num_workers=2)
        if sys.argv[2:]:
            next(iter(loader))
        plain.close(), packed.close()
"""
WITHOUT_FORK = "import multiprocessing, os; multiprocessing.set_start_method('spawn'); del os.fork"
BEFORE = {
    "counts.dat": "\0" * 4,
    "seen.txt": "old\n",
    "index.txt": "old",
    "runs/0/model.pt": "model",
}


def contents(folder):
    def read(path):
        return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()

    paths = (path for path in folder.rglob("*") if "__pycache__" not in path.parts)
    return {str(it.relative_to(folder)): it.is_file() and read(it) for it in paths}


def project(folder, source):
    for name, text in {**BEFORE, "train.py": source}.items():
        write(folder / name, text)
    return folder


def check(folder, *arguments, status, has_fork=True):
    environment = {}
    if not has_fork and "fork" in START_METHODS:
        write(folder.parent / "site" / "sitecustomize.py", WITHOUT_FORK)
        environment["PYTHONPATH"] = os.pathsep.join([str(folder.parent / "site"), str(ROOT)])
    words = ["-m", "picklable_transforms", "check", "--format", "json", "train.py", *arguments]
    result = json.loads(run_python(*words, cwd=folder, status=status, **environment).stdout)
    return [(it["severity"], it["kind"], it["path"]) for it in result["loaders"][0]["findings"]]


@pytest.mark.parametrize(("scale", "has_fork"), [(1, True), (2, True), (2, False)])
def test_no_trial_changes_a_file_or_sees_the_cache_of_another(scale, has_fork, tmp_path):
    plain, checked = (project(tmp_path / name, WRITING) for name in ("plain", "checked"))
    run_python("train.py", scale, cwd=plain)
    findings = check(checked, scale, "iterate", status=scale - 1, has_fork=has_fork)
    assert contents(checked) == contents(plain)
    kinds = [kind for _, kind, _ in findings]
    assert kinds == ([] if scale == 1 else ["batch-differs", "global-differs"])


HARMFUL = """
    import os, shutil
    from torch.utils.data import DataLoader

    {}

    if __name__ == "__main__":
        with open("runs/log.txt", "a") as file:
            file.write("epoch 0")
        next(iter(DataLoader([1], num_workers=1)))
"""


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("shutil.rmtree('runs'); os.mkdir('runs')", "runs"),
        ("open('runs/log.txt', 'w').close()", "log.txt"),
    ],
)
def test_a_top_level_that_destroys_files_is_an_error_and_destroys_none(line, name, tmp_path):
    ((severity, kind, path),) = check(project(tmp_path, HARMFUL.format(line)), status=1)
    assert (severity, kind, os.path.basename(path)) == ("error", "rerun", name)
    assert (tmp_path / "runs" / "log.txt").read_text() == "epoch 0"


CONSUMING = """
    import os
    import picklable_transforms as pt

    class Data:
        def __len__(self): return 1
        def __getitem__(self, index): return os.remove("index.txt") or 0

    if __name__ == "__main__":
        report = pt.diagnose(Data())
        print(report.ok, *report.unchecked)
"""


def test_a_dataset_that_deletes_its_files_is_not_let(tmp_path):
    output = run_python("train.py", cwd=project(tmp_path, CONSUMING)).stdout
    assert output.startswith("True whether the data is right, as a worker would delete")
    assert (tmp_path / "index.txt").read_text() == "old"
