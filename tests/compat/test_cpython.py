"""Each of these fails if a release of Python changes a private name that we use."""

import abc
import bz2
import dataclasses
import gzip
import io
import linecache
import lzma
import sys
import threading

import pytest

from picklable_transforms import _compat
from picklable_transforms._compat import cpython

from ..helpers import run_python, write


def test_is_instance_imports_nothing_and_ignores_a_faked_class():
    class Proxy:
        __class__ = io.BytesIO

    assert _compat.is_instance(io.BytesIO(), "io", "BytesIO")
    assert not _compat.is_instance(Proxy(), "io", "BytesIO")
    assert not _compat.is_instance(1, "this", "Zen")
    assert "this" not in sys.modules


def test_abc_cache():
    assert cpython.ABC_CACHE in vars(abc.ABCMeta("Base", (), {}))


def test_a_module_runs_in_the_current_main(tmp_path):
    write(tmp_path / "tool.py", "import sys\nseen = __name__, sys.argv[0][-7:]\n")
    code = "from picklable_transforms._compat import cpython\n"
    code += "cpython.run_module_as_main('tool'); print(*seen)"
    assert run_python("-c", code, cwd=tmp_path).stdout.split() == ["__main__", "tool.py"]


def test_who_holds_a_lock():
    lock = threading.RLock()
    assert not cpython.is_held_by_this_thread(lock)
    with lock:
        assert cpython.is_held_by_this_thread(lock)


@pytest.mark.parametrize("module", [gzip, bz2, lzma])
def test_compressed_source(module):
    source = io.BytesIO(module.compress(b"text"))
    assert cpython.compressed_source(module.open(source)) is source


@pytest.mark.parametrize("newline", [None, "", "\n", "\r", "\r\n"])
def test_newline(newline):
    file = io.TextIOWrapper(io.BytesIO(b"a\r\nb"), "utf-8", newline=newline)
    assert cpython.newline_of(file) == newline
    file.read(1)
    assert cpython.newline_of(file) == newline


def test_source_lines_outlast_a_check_of_the_file(tmp_path):
    path = str(write(tmp_path / "file.py", "real = 1\n"))
    cpython.set_source_lines(path, ["shown = 1\n"])
    linecache.checkcache(path)
    assert linecache.getlines(path) == ["shown = 1\n"]


def test_a_hidden_dataclass_keeps_its_fields():
    cls = dataclasses.make_dataclass("Point", ["x"])
    cpython.hide_from_is_dataclass(cls)
    assert not dataclasses.is_dataclass(cls)
    assert not dataclasses.is_dataclass(cls(1))
    assert [field.name for field in dataclasses.fields(cls)] == ["x"]
    assert dataclasses.replace(cls(1), x=2).x == 2


@pytest.mark.skipif(sys.platform != "win32", reason="only Windows has sharing modes")
def test_sharing_conflicts(tmp_path):
    path = str(write(tmp_path / "file.txt", "text"))

    def conflicts():
        return [cpython.has_sharing_conflict(path, allows_readers=it) for it in (False, True)]

    assert conflicts() == [False, False]
    with open(path, "rb"):
        assert conflicts() == [True, False]
    with open(path, "ab"):
        assert conflicts() == [True, True]
