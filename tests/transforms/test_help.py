"""What `help`, `inspect` and IPython show of the catalogue."""

import inspect
import pydoc
import re

import pytest

import picklable_transforms as pt
from picklable_transforms._helpers.storage import catalogue

from ..helpers import explained_arguments, run_cells

every_class = pytest.mark.parametrize(
    "cls", catalogue(), ids=lambda cls: f"{cls.__module__}.{cls.__name__}"
)


@every_class
def test_each_argument_is_explained(cls):
    assert explained_arguments(cls) == list(inspect.signature(cls).parameters)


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


def test_ipython_shows_a_short_signature_and_the_docstring():
    printed = run_cells(
        "import picklable_transforms as pt; from IPython.core import page",
        "page.page = lambda bundle, *more, **options: print(bundle['text/plain'])",
        "pt.augment.Letterbox?",
    )
    text = re.sub(r"\x1b\[.*?m", "", printed)
    assert "Letterbox(size, fill=114)" in text and "Args:" in text
