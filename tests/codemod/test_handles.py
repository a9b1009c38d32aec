"""PKL006, and its fix with real files and a real second process."""

import textwrap

import pytest

from picklable_transforms.codemod import rewrite_source

from ..helpers import run_python, write
from .findings import findings

DATASET = """\
import functools, operator, sqlite3, {}
from picklable_transforms import PerProcess
class Data(Dataset):
{}
"""
PROGRAM = """
if __name__ == "__main__":
    import multiprocessing, sys
    data = Data("store")
    if sys.argv[1:]:
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            print(pool.apply(data.__getitem__, (1,)))
    else:
        print(data[1])
"""
MAKERS = {
    "io": "open('store', 'w').write('abcdef')",
    "h5py": "import h5py; h5py.File('store', 'w')['group/y'] = [5, 6, 7]",
    "lmdb": "import lmdb; t = lmdb.open('store').begin(write=True); t.put(b'1', b'x'); t.commit()",
}


def dataset(body, package="h5py"):
    return DATASET.format(package, textwrap.indent(textwrap.dedent(body).strip(), "    "))


@pytest.mark.parametrize(
    ("package", "body"),
    [
        (
            "h5py",
            """
            def __init__(self, path):
                self.file = h5py.File(path, "r")
                self.labels = self.file["group"]["y"]
                self.first = self.labels[0]
            def __getitem__(self, i): return self.labels[i] + self.first
            """,
        ),
        (
            "h5py",
            """
            def __init__(self, path):
                self.file = PerProcess(h5py.File, path, "r")
                self.labels = self.file.get("group/y")
            def __getitem__(self, i): return self.labels[i]
            """,
        ),
        (
            "h5py",
            """
            def __init__(self, path):
                self.path, self._file = path, None
                self.size = len(self.file)
            @property
            def file(self):
                if self._file is None:
                    self._file = h5py.File(self.path)
                return self._file
            def __getitem__(self, i): return self.file["group/y"][i]
            """,
        ),
        (
            "lmdb",
            """
            def __init__(self, path):
                env = lmdb.open(
                    path, readonly=True, lock=False
                )
                self.txn = env.begin()
            def __getitem__(self, i): return self.txn.get(b"%d" % i)
            """,
        ),
        (
            "io",
            """
            def __init__(self, path):
                self.files = [open(name, "rb") for name in (path, path)]
            def __getitem__(self, i):
                self.files[i].seek(i)
                return self.files[i].read(2)
            """,
        ),
    ],
    ids=["a part", "a part of a PerProcess", "in a property", "a transaction", "a list of files"],
)
def test_the_fixed_dataset_reads_the_same_in_a_worker(package, body, tmp_path):
    pytest.importorskip(package)
    run_python("-c", MAKERS[package], cwd=tmp_path)
    source = "class Dataset: pass\n" + dataset(body, package) + PROGRAM
    script = write(tmp_path / "train.py", source)
    expected = run_python(script, cwd=tmp_path).stdout
    assert "pickle" in run_python(script, "spawn", cwd=tmp_path, status=1).stderr
    assert rewrite_source(source) == source
    write(script, fixed := rewrite_source(source, unsafe_fixes=True))
    assert not findings(fixed)
    assert run_python(script, "spawn", cwd=tmp_path).stdout == expected


@pytest.mark.parametrize(
    ("opening", "advice"),
    [
        ("open(path, 'a')", "PerProcess(open, "),
        ("h5py.File(path, mode)", 'PerProcess(h5py.File, path, "r")'),
        ("h5py.File(path, **options)", "PerProcess(h5py.File"),
        ("lmdb.open(path)", "readonly=True"),
    ],
)
def test_what_may_be_written_to_is_not_fixed(opening, advice):
    (found,) = findings(dataset(f"def __init__(self): self.file = {opening}", "h5py, lmdb"))
    assert (found.code, found.fixability) == ("PKL006", "none")
    assert "writing" in found.message and advice in found.message


@pytest.mark.parametrize(
    ("body", "count"),
    [
        ("@functools.cached_property\ndef file(self): return h5py.File(self.path)", 1),
        ("@property\ndef file(self): return h5py.File(self.path)", 0),
        ("def open(self): self.f = h5py.File(p)\ndef __getitem__(self, i): self.open()", 0),
        ("def open(self): self.f = h5py.File(p)\ndef __len__(self): self.open()", 1),
        ("def __init__(self): self.f = h5py.File(p)\ndef __getstate__(self): return {}", 0),
        ("def __init__(self):\n    with h5py.File(p) as f: self.y = f['y'][:]", 0),
        ("def __init__(self): self.y = np.array(h5py.File(p)['y'])", 0),
        ("def __init__(self): self.rows = sqlite3.connect(p).cursor()", 1),
    ],
)
def test_only_a_handle_that_the_parent_may_keep_is_reported(body, count):
    assert [found.code for found in findings(dataset(body))] == ["PKL006"] * count


def test_the_advice_comes_from_the_table_of_handles():
    body = "def __init__(self, path): self.image = rasterio.open(path)"
    (found,) = findings(dataset(body, "rasterio"))
    assert "PerProcess(rasterio.open, path)" in found.message
