"""The examples in the docs run, and the generated pages are current."""

import importlib.util
import re
import runpy

import pytest
from PIL import Image

from picklable_transforms._cli import main
from picklable_transforms._diagnosis.report import FIXES
from picklable_transforms._workers.handles.table import HANDLES

from .helpers import ROOT, run_python, write

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def blocks(language):
    pattern = re.compile(rf"^```{language}\n(.*?)^```", re.MULTILINE | re.DOTALL)
    return [
        pytest.param(block, id=page.stem)
        for page in PAGES
        for block in pattern.findall(page.read_text("utf-8"))
    ]


@pytest.mark.slow
@pytest.mark.parametrize("code", blocks("python"))
def test_example_runs_with_spawned_workers(code, tmp_path):
    for package in re.findall("albumentations|hydra|skimage", code):
        if not importlib.util.find_spec(package):
            pytest.skip(f"needs {package}")
    assert "assert" in code
    spawning = "import multiprocessing; multiprocessing.set_start_method('spawn', force=True)\n"
    script = write(tmp_path / "example.py", spawning + code)
    run_python(script, cwd=tmp_path, NO_ALBUMENTATIONS_UPDATE="1")


@pytest.mark.parametrize("diff", blocks("diff"))
def test_diff_is_what_the_codemod_writes_or_an_import_that_works(diff, tmp_path):
    before, after = ("".join(re.findall(rf"^[{sign} ](.*\n)", diff, re.MULTILINE)) for sign in "-+")
    if "lambda" in before:
        script = write(tmp_path / "train.py", before)
        assert main(["from-lambda", "--fix", str(tmp_path)]) == 0
        assert script.read_text() == after
    else:
        namespace = {}
        exec(after, namespace)
        assert "MatchPrior" in namespace


@pytest.mark.parametrize("text", blocks("toml"))
def test_settings_are_accepted(text, tmp_path):
    write(tmp_path / "pyproject.toml", text)
    write(tmp_path / "train.py", "steps = Pipeline([lambda x: x])\n")
    assert main(["from-lambda", str(tmp_path)]) == 1


@pytest.mark.slow
def test_the_main_example(tmp_path):
    pytest.importorskip("skimage")
    assert "samples/s" in run_python(ROOT / "examples" / "ssd_workers.py", cwd=tmp_path).stdout
    with Image.open(tmp_path / "preview.jpg") as picture:
        assert picture.size == (1210, 606)


@pytest.mark.slow
def test_the_coco_example(tmp_path):
    pytest.importorskip("skimage")
    pytest.importorskip("pycocotools")
    output = run_python(ROOT / "examples" / "coco_mask_rcnn.py", cwd=tmp_path).stdout
    assert len(re.findall(r"loss \d", output)) == 4  # A loss of NaN has no digit.
    with Image.open(tmp_path / "coco_preview.jpg") as picture:
        assert picture.size == (1210, 606)


def test_reference_pages_are_current():
    for path, text in runpy.run_path(str(ROOT / "docs" / "generate_reference.py"))["pages"]():
        assert path.read_text("utf-8") == text, "run python docs/generate_reference.py"


def test_every_kind_of_finding_is_documented():
    page = (ROOT / "docs" / "diagnosis.md").read_text("utf-8")
    assert not [
        kind for kind in {*FIXES, *(row.kind for row in HANDLES)} if f"`{kind}`" not in page
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / target).exists()
