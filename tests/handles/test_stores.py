import io
import os
import pickle
import shutil
import sqlite3
import sys
import zipfile

import h5py
import lmdb
import numpy as np
import pytest

from ..helpers import can_replace, run_python, write
from ..loading import assert_reads_as_parent, assert_refused, in_worker
from ..workers.stores import make_stores

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def stores(keep, tmp_path):
    make_stores(tmp_path)


class Images(h5py.File):
    def __init__(self, row):
        super().__init__("data.h5")
        self.row = row

    def sample(self):
        return int(self["images"][self.row, 0])


def h5py_options(file):
    access = file.id.get_access_plist()
    return file.driver, access.get_cache(), access.get_file_locking(), file.swmr_mode


@pytest.mark.parametrize(
    "options",
    [
        {"rdcc_nbytes": 1 << 28, "rdcc_nslots": 100_003, "rdcc_w0": 0.5},
        {"driver": "core"},
        {"locking": False},
        {"locking": "best-effort"},
        {"swmr": True},
    ],
)
def test_h5py_keeps_its_options(keep, options):
    file = keep(h5py.File("data.h5", **options))

    def read(held):
        return h5py_options(held[0]), held[1][2].tolist()

    assert_reads_as_parent((file, file["images"]), read, (h5py_options(file), [2, 2]))


def test_h5py_subclasses_groups_wrappers_and_links(keep):
    with h5py.File("links.h5", "w") as out:
        out["outside"], out["group/text"] = h5py.ExternalLink("other.h5", "/images"), ["é"]
        out["group"].attrs["unit"] = "m"
    shutil.copy("data.h5", "other.h5")
    file = keep(h5py.File("links.h5"))
    group = file["group"]
    held = keep(Images(4)), file["outside"], group, group["text"].asstr(), group.attrs

    def read(held):
        return held[0].sample(), held[1][3, 0], list(held[2]), held[3][0], held[4]["unit"]

    assert_reads_as_parent(held, read, (4, 3, ["text"], "é", "m"))


def test_h5py_references(keep):
    with h5py.File("labels.mat", "w") as out:
        out["a"], out["b"] = 1, 2
        out.create_dataset("all", data=[out["b"].ref, out["a"].ref], dtype=h5py.ref_dtype)
    file = keep(h5py.File("labels.mat"))
    read = lambda held: [held[0][reference][()] for reference in held[1]]
    assert_reads_as_parent((file, file["all"][:]), read, [2, 1])


def test_h5py_that_cannot_be_reopened(keep):
    assert_refused(keep(h5py.File("new.h5", "w")), "open for writing")
    assert_refused(keep(h5py.File(keep(open("data.h5", "rb")))), "fileobj driver")


def test_an_npz_keeps_its_encoding(keep):
    header = io.BytesIO()
    description = {"descr": "|O", "fortran_order": False, "shape": (1,)}
    np.lib.format.write_array_header_1_0(header, description)
    # As Python 2 wrote a byte string.
    body = pickle.dumps(np.array(["WORD"], object), 2).replace(b"X\4\0\0\0WORD", b"U\4caf\xe9")
    with zipfile.ZipFile("old.npz", "w") as out:
        out.writestr("x.npy", header.getvalue() + body)
    npz = keep(np.load("old.npz", allow_pickle=True, encoding="latin1"))
    assert_reads_as_parent(npz, lambda npz: (npz["x"][0], npz.f.x[0]), ("café", "café"))


def test_views_of_a_memory_map_are_mapped_again():
    np.save("f.npy", np.asfortranarray(np.arange(12).reshape(3, 4)))
    mapped = np.load("f.npy", mmap_mode="r")
    views = [mapped, mapped[::-1, 1:], np.asarray(mapped)[1]]

    def read(views):
        return [
            (type(v), type(v[:1]), v.tolist(), v.flags.writeable, v.flags.owndata) for v in views
        ]

    assert_reads_as_parent(views, read, read(views))


@can_replace
@pytest.mark.parametrize("old_is_kept", [False, True])
def test_a_memory_map_of_a_replaced_file_keeps_its_values(old_is_kept):
    old = np.load("data.npy", mmap_mode="r")
    os.rename("data.npy", "backup.npy") if old_is_kept else os.remove("data.npy")
    np.save("data.npy", np.full((6, 2), 9))
    new = np.load("data.npy", mmap_mode="r") if sys.platform == "linux" else np.load("data.npy")
    assert_reads_as_parent((old, new), lambda maps: [each[1, 0] for each in maps], [1, 9])


def test_lmdb_after_a_change_of_directory_is_refused(keep):
    shutil.copytree("lmdb", "other/lmdb")
    env = keep(lmdb.open("lmdb", readonly=True, lock=False))
    assert in_worker(env, lambda env: env.begin().get(b"1")) == b"1"
    os.chdir("other")
    assert_refused(env, r"\[lmdb\].*working directory changed")


def test_what_has_no_recipe_gets_advice(keep):
    env = keep(lmdb.open("lmdb", readonly=True))
    assert_refused(keep(env.begin()), "begin transactions in __getitem__")
    connection = sqlite3.connect("data.db")
    assert_refused(connection.cursor(), r"PerProcess\(sqlite3.connect")
    connection.close()


def test_an_lmdb_that_is_a_global_too_is_opened_once(tmp_path):
    script = """
        import lmdb
        from tests.loading import Reads, in_worker
        dataset = Reads(lmdb.open("lmdb", readonly=True), lambda env: env.begin().get(b"2"))
        if __name__ == "__main__":
            print(in_worker(dataset, lambda dataset: dataset[0]))
    """
    assert run_python(write(tmp_path / "train.py", script), cwd=tmp_path).stdout.strip() == "b'2'"
