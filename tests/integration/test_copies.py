"""Real packages, in the user's code and as the user's code. A forked worker is the oracle."""

import re
import shutil
import subprocess
import sysconfig
import textwrap
from ast import literal_eval
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch

from ..helpers import needs_fork, run_python, write

pytestmark = [pytest.mark.slow, needs_fork]

COMPARE = """
import picklable_transforms as pt
from torch import manual_seed
from torch.utils.data import DataLoader

for context in ("fork", pt.worker_context("spawn")):
    manual_seed(0)
    options = {"collate_fn": lambda _: ascii(repr(sample())), "multiprocessing_context": context}
    print("sample:", *DataLoader([0], num_workers=1, **options))
"""
PROGRAMS = {
    "pydantic": """
        import pydantic

        def make(size: "Outer"): ...
        SIZE = 1

        class Inner(pydantic.BaseModel, frozen=True):
            size: int = pydantic.Field(default_factory=lambda: SIZE)
            _cache: dict = pydantic.PrivateAttr(default_factory=dict)

            @pydantic.field_validator("size")
            @classmethod
            def double(cls, size): return size * SIZE

        class Outer(pydantic.BaseModel):
            inners: list[Inner]
            other: "Outer | None" = None

        SIZE, held = 3, Outer(inners=[{"size": "2"}])
        sample = lambda: [Outer(inners=[{}, {"size": 1}], other=held).model_dump(), {Inner()}]
    """,
    "attrs": """
        import attrs

        @attrs.define
        class Options:
            size: int = attrs.field(converter=int, validator=attrs.validators.gt(0))
            names: list = attrs.Factory(lambda: [NAME])

        NAME, held = "late", Options("1", [])
        sample = lambda: [Options("2"), attrs.evolve(held, size=3)]
    """,
    "numba": """
        import numba, numpy as np

        TABLE = np.arange(3)

        @numba.njit("int64(int64)")
        def look_up(index): return TABLE[index]

        @numba.njit
        def twice(index): return 2 * look_up(index)

        @numba.vectorize
        def add(a, b): return a + b

        twice(1)
        sample = lambda: [twice(2), add(TABLE, 1)]
    """,
    "torch.jit": """
        import torch

        @torch.jit.script
        def double(x: torch.Tensor): return x * 2

        class Shift(torch.nn.Module):
            def forward(self, x): return double(x) + 1

        scripted = torch.jit.script(Shift())
        sample = lambda: [scripted(torch.ones(1)), double(torch.ones(1)), torch.jit.script(torch.nn.ReLU())(torch.ones(1))]
    """,  # noqa: E501
    "torchvision": """
        import torch
        from torchvision import tv_tensors
        from torchvision.transforms import functional, v2

        def set_up():
            tv_tensors.set_return_type("TVTensor")
            functional.ten_crop = lambda image: "patched"

        set_up()
        boxes = tv_tensors.BoundingBoxes([[0, 0, 1, 1]], format="XYXY", canvas_size=(4, 4))
        flip = v2.RandomHorizontalFlip(1)
        sample = lambda: [boxes + 1, flip(boxes), functional.ten_crop(None)]
    """,
    "rdkit": """
        from rdkit import Chem

        molecule = Chem.MolFromSmiles("CCO")
        molecule.SetDoubleProp("activity", 1.5), molecule.GetAtomWithIdx(0).SetProp("kind", "a")
        editable = Chem.RWMol(molecule)
        sample = lambda: [molecule.GetPropsAsDict(), editable.GetAtomWithIdx(0).GetProp("kind"), editable.AddAtom(Chem.Atom(6))]
    """,  # noqa: E501
    "pandas": """
        import io, numpy as np, pandas as pd

        table = pd.read_csv(io.StringIO("id,rle\\n0,1 2\\n1,"), dtype={"rle": object})
        table.source, pd.options.display.precision = "train", 2
        sample = lambda: [table.rle[1] is np.nan, table.source, pd.options.display.precision]
    """,
    "jieba": """
        import jieba

        jieba.add_word("云原生训练")
        sample = lambda: ascii(jieba.lcut("云原生训练很快"))
    """,
    "mmengine": """
        from mmengine.logging import MessageHub
        from mmengine.registry import TRANSFORMS, DefaultScope, Registry

        MINE = Registry("transform", parent=TRANSFORMS, scope="mine")
        TRANSFORMS.register_module("Resize", module=lambda: "the parent's")
        MINE.register_module("Resize", module=lambda: "mine")
        DefaultScope.get_instance("run", scope_name="mine")
        MessageHub.get_instance("run").update_info("epoch", 7)
        sample = lambda: [TRANSFORMS.build({"type": "Resize"}), MessageHub.get_current_instance().get_info("epoch")]
    """,  # noqa: E501
    "timm": """
        import timm, torch
        from PIL import Image

        transform = timm.data.create_transform(8, is_training=True, auto_augment="rand-m9")
        image = Image.radial_gradient("L").convert("RGB")
        sample = lambda: [transform(image).sum(), len(timm.list_models()), type(timm.create_model("resnet10t")).__name__]
    """,  # noqa: E501
    "torch.distributed": """
        import torch.distributed as dist

        dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
        groups = dist.group.WORLD, dist.new_group([0])
        sample = lambda: [(dist.get_rank(group), dist.get_backend(group)) for group in (None, *groups)]
    """,  # noqa: E501
}


if not hasattr(torch.jit, "script"):
    del PROGRAMS["torch.jit"]


def forked_and_copied(folder, program):
    script = write(folder / "train.py", textwrap.dedent(program) + COMPARE)
    output = run_python(script, cwd=folder, TMPDIR=str(folder)).stdout
    return re.findall("^sample: (.*)", output, re.MULTILINE)


def assert_same_as_fork(folder, program):
    forked, copied = forked_and_copied(folder, program)
    assert copied == forked


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    """What each program gives under fork and in a copy. All are modules of one project."""
    folder = tmp_path_factory.mktemp("project")
    packages = [package for package in PROGRAMS if find_spec(package.partition(".")[0])]
    for number, package in enumerate(packages):
        write(folder / f"program{number}.py", PROGRAMS[package])
    program = f"""
        programs = [__import__(f"program{{number}}") for number in range({len(packages)})]
        sample = lambda: [repr(program.sample()) for program in programs]
    """
    results = (literal_eval(literal_eval(text)) for text in forked_and_copied(folder, program))
    return dict(zip(packages, zip(*results, strict=True), strict=True))


@pytest.mark.parametrize("package", PROGRAMS)
def test_an_installed_package(needs, samples, package):
    needs(package)
    forked, copied = samples[package]
    assert copied == forked


@pytest.mark.parametrize("setup", ["", "rasterio.Env().__enter__()"])
def test_rasterio_has_its_drivers(needs, tmp_path, setup):
    needs("rasterio")
    program = f"""
        import numpy as np, rasterio
        with rasterio.open("a.tif", "w", "GTiff", 2, 2, 1, dtype="uint8") as raster:
            raster.write(np.ones((1, 2, 2), np.uint8))
        {setup}
        sample = lambda: rasterio.open("a.tif").read().sum()
    """
    assert_same_as_fork(tmp_path, program)


@pytest.mark.parametrize("package", ["timm", "mmengine"])
def test_a_package_that_is_part_of_the_project(needs, tmp_path, package):
    """As an editable install is. Its source is removed, so that no worker can import it."""
    shutil.copytree(Path(needs(package).__file__).parent, tmp_path / package)
    removal = f"\n        sample(), __import__('shutil').rmtree({package!r})\n"
    assert_same_as_fork(tmp_path, PROGRAMS[package] + removal)


def test_a_mapped_arrow_table_that_pickles_as_its_path_is_not_copied(needs, tmp_path):
    needs("pyarrow")
    program = """
        import numpy as np, pyarrow as pa

        class Table:
            def __init__(self, path):
                self.path, self.table = path, pa.ipc.open_file(pa.memory_map(path)).read_all()
            def __reduce__(self):
                return Table, (self.path,)

        columns = pa.table({"x": np.arange(4_000_000)})
        with pa.ipc.new_file("rows.arrow", columns.schema) as out:
            out.write(columns)
        table = Table("rows.arrow")
        sample = lambda: [table.table["x"][-1], "rows.arrow" in open("/proc/self/maps").read()]
    """
    assert_same_as_fork(tmp_path, program)


def test_a_vendored_library(needs, tmp_path):
    write(tmp_path / "vendor" / "__init__.py", "")
    shutil.copy(needs("six").__file__, tmp_path / "vendor")
    shutil.copytree(Path(needs("packaging").__file__).parent, tmp_path / "vendor" / "packaging")
    program = """
        from vendor import six
        from vendor.packaging.version import Version

        def sample():
            from vendor.six.moves.urllib.parse import quote
            return Version("1.10") > Version("1.9"), quote("a b"), six.moves.range(2)
    """
    assert_same_as_fork(tmp_path, program)


EXTENSION = """
    #include <Python.h>
    static PyObject *twice(PyObject *self, PyObject *x) { return PyNumber_Add(x, x); }
    static PyMethodDef methods[] = {{"twice", twice, METH_O}, {NULL}};
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, "fast", NULL, -1, methods};
    PyMODINIT_FUNC PyInit_fast(void) { return PyModule_Create(&module); }
"""


@pytest.mark.skipif(not shutil.which("cc"), reason="there is no compiler")
def test_a_compiled_extension_inside_the_project(tmp_path):
    write(tmp_path / "ops" / "__init__.py", "from .fast import twice\nprint('imported')")
    source, include = write(tmp_path / "fast.c", EXTENSION), sysconfig.get_path("include")
    command = ["cc", "-shared", "-fPIC", f"-I{include}", source, "-o", tmp_path / "ops" / "fast.so"]
    subprocess.run(command, check=True)
    program = """
        import ops
        ops.fast.SIZE = 4
        sample = lambda: [ops.twice(2), ops.fast.twice is ops.twice, ops.fast.SIZE]
    """
    assert_same_as_fork(tmp_path, program)
