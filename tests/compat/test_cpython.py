"""Each of these fails if a release of Python changes a private name that we use."""

import abc
import bz2
import dataclasses
import functools
import gzip
import io
import lzma
import sys

import pytest

from picklable_transforms import _compat
from picklable_transforms._compat import cpython

from ..helpers import run_python, write


def test_is_instance_imports_nothing_and_ignores_a_faked_class():
    class Proxy:
        __class__ = io.BytesIO

    assert _compat.is_instance(io.BytesIO(), "io", "BytesIO")
    assert not _compat.is_instance(Proxy(), "io", "BytesIO")
    assert _compat.is_class(bool, "builtins", "int")
    assert not _compat.is_instance(1, "this", "Zen")
    assert "this" not in sys.modules


def test_abc_cache():
    assert cpython.ABC_CACHE in vars(abc.ABCMeta("Base", (), {}))


def test_a_module_runs_in_the_current_main(tmp_path):
    write(tmp_path / "tool.py", "import sys\nseen = __name__, sys.argv[0][-7:]\n")
    code = "from picklable_transforms._compat import cpython\n"
    code += "cpython.run_module_as_main('tool'); print(*seen)"
    assert run_python("-c", code, cwd=tmp_path).stdout.split() == ["__main__", "tool.py"]


def test_a_class_without_its_metaclasss_constructor():
    cls = type.__new__(abc.ABCMeta, "Base", (), {"size": 1})
    cpython.set_up_abc(cls)
    assert cpython.registered_with(cls) == []
    cls.register(int)
    assert cpython.registered_with(cls) == [int] and isinstance(1, cls)
    cpython.class_namespace(cls)["size"] = 2
    assert vars(cls)["size"] == 2


@pytest.mark.parametrize("maxsize", [None, 9])
@pytest.mark.parametrize("typed", [False, True])
def test_cached_calls(maxsize, typed):
    cached = functools.lru_cache(maxsize, typed)(lambda *args, **kwargs: {"mark": object()})
    calls = [((), {}), ((1,), {}), (((1, 2),), {}), (("a", 2.0), {"k": 3, "l": 4}), ((), {"k": 1})]
    expected = [(args, kwargs, cached(*args, **kwargs)) for args, kwargs in calls]
    assert cpython.cached_calls(cached) == expected


@pytest.mark.skipif(sys.version_info < (3, 15), reason="it has no lazy imports")
@pytest.mark.parametrize(
    "source", ["import xml.dom", "import xml.sax as module", "from this import s"]
)
def test_lazy_imports(source):
    exec(f"lazy {source}", namespace := {})
    assert cpython.lazy_import_source([*namespace.values()][-1]) == f"lazy {source}"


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


def test_a_hidden_dataclass_keeps_its_fields():
    cls = dataclasses.make_dataclass("Point", ["x"])
    cpython.hide_from_is_dataclass(cls)
    assert not dataclasses.is_dataclass(cls)
    assert not dataclasses.is_dataclass(cls(1))
    assert [field.name for field in dataclasses.fields(cls)] == ["x"]
    assert dataclasses.replace(cls(1), x=2).x == 2


def test_set_layout():
    members = {1, 2, 12}
    members.remove(2)
    assert cpython.set_layout(members) == (8, [1, 4], [2])


def test_the_same_items():
    items = [[], 1, object()] * 100
    assert cpython.has_same_items(items, items.copy())
    assert cpython.has_same_items([], [])
    for other in (items[:-1], [[], *items[1:]], [*items[:-2], True, items[-1]]):
        assert not cpython.has_same_items(items, other)


def test_an_abstract_class_forgets():
    abstract = abc.ABCMeta("Abstract", (), {})
    abstract.register(int)
    assert isinstance(True, abstract)
    cpython.forget_registrations(abstract)
    assert isinstance(True, abstract)
    cpython.forget_answers(abstract)
    assert not isinstance(True, abstract)
