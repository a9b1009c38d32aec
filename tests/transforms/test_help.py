"""What `help`, `inspect` and IPython show of the catalogue."""

import ast
import inspect
import linecache
import pydoc
import re

import pytest

import picklable_transforms as pt
from picklable_transforms._transforms.storage import catalogue

from ..helpers import ROOT, run_cells

every_class = pytest.mark.parametrize(
    "cls", catalogue(), ids=lambda cls: f"{cls.__module__}.{cls.__name__}"
)


@every_class
def test_each_argument_is_explained(cls):
    _, _, section = inspect.getdoc(cls).partition("\nArgs:\n")
    entries = re.findall(r"^    (\w[\w, ]*): \S", section, re.MULTILINE)
    assert re.findall(r"\w+", " ".join(entries)) == list(inspect.signature(cls).parameters)


@every_class
def test_help_shows_a_short_signature(cls):
    page = pydoc.render_doc(cls, renderer=pydoc.plaintext)
    signatures = re.findall(
        rf"\|  (?:{cls.__name__}|__init__|__call__)\((.*?)\)\s", page, re.DOTALL
    )
    assert len(signatures) >= 2
    for signature in signatures:
        assert ": " not in signature and len(re.sub(r"[\s|]", "", signature)) < 140


def test_tools_still_find_the_annotations():
    assert inspect.signature(pt.RandomHue).parameters["delta"].annotation is float


@every_class
def test_the_source_is_that_of_the_defining_file(cls):
    linecache.checkcache()  # As every traceback does.
    source = inspect.getsource(cls)
    (node,) = ast.parse(source).body
    assert (node.name, ast.get_docstring(node)) == (cls.__name__, inspect.getdoc(cls))
    files = (ROOT / "picklable_transforms").glob("*/*.py")
    assert any(source in file.read_text("utf-8") for file in files)


def test_ipython_shows_a_short_signature_and_the_source():
    printed = run_cells(
        "import picklable_transforms as pt; from IPython.core import page",
        "page.page = lambda bundle, *more, **options: print(bundle['text/plain'])",
        "pt.augment.Letterbox??",
    )
    text = re.sub(r"\x1b\[.*?m", "", printed)
    assert "Letterbox(size, fill=114)" in text and "def transform(self" in text
