"""The examples in the docs run, and the generated pages are current."""

import inspect
import json
import re
import runpy
import shutil
from importlib.metadata import version

import pytest
from PIL import Image

import picklable_transforms as pt
from picklable_transforms import augment, codemod
from picklable_transforms._cli import main
from picklable_transforms._diagnosis.report import FIXES
from picklable_transforms._workers.handles.table import HANDLES

from .helpers import ROOT, RUN, explained_arguments, run_cells, run_python, write

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


RELEASED = ROOT / "tests" / "fixtures" / "examples-0.2.0.md"
EXAMPLE = ROOT / "examples" / "train.py"
SPAWNING = "import multiprocessing; multiprocessing.set_start_method('spawn', force=True)\n"


def blocks(language, pages=PAGES):
    """Each block once, with the name of its page."""
    pattern = re.compile(rf"^```{language}\n(.*?)^```", re.MULTILINE | re.DOTALL)
    return {
        block: page.stem for page in pages for block in pattern.findall(page.read_text("utf-8"))
    }


def starts_workers(code):
    return bool(re.search("DataLoader|diagnose|multiprocessing", code))


EXAMPLES = [
    pytest.param(code, id=page, marks=[pytest.mark.slow] if starts_workers(code) else [])
    for code, page in blocks("python", [RELEASED, *PAGES]).items()
    if code != EXAMPLE.read_text("utf-8")
]


@pytest.mark.parametrize("code", EXAMPLES)
def test_example_runs(code, needs, tmp_path, monkeypatch):
    monkeypatch.setenv("NO_ALBUMENTATIONS_UPDATE", "1")
    monkeypatch.chdir(tmp_path)
    for package in re.findall("albumentations|hydra|skimage", code):
        needs(package)
    assert "assert" in code
    if starts_workers(code):
        run_python(write(tmp_path / "example.py", SPAWNING + code))
    else:
        runpy.run_path(str(write(tmp_path / "example.py", code)), run_name="__main__")


def test_the_readmes_script_fails_as_it_says():
    assert EXAMPLE.read_text("utf-8") in blocks("python", [ROOT / "README.md"])
    code = f"{SPAWNING}import runpy; runpy.run_path({str(EXAMPLE)!r})"
    assert re.search("Can't (pickle|get) local object", run_python("-c", code, status=1).stderr)


def test_run_gives_the_readmes_script_the_batches_of_fork():
    from_fork = ["tensor([9, 1, 7, 3])", "tensor([9, 7, 7, 9])"]
    output = run_python(*RUN, "--method", "spawn", EXAMPLE).stdout
    assert output.splitlines() == [f"torch.Size([32, 3, 32, 32]) {labels}" for labels in from_fork]


@pytest.mark.slow
def test_the_notebook():
    cells = json.loads((ROOT / "examples" / "notebook.ipynb").read_bytes())["cells"]
    code = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
    printed = run_cells(*code, "print(_.size)")
    assert "error [lambda] dataset.transform" in printed
    assert printed.splitlines()[-3:] == [
        "[tensor([ 0, 10, 40]), tensor([ 90, 160, 250])]",
        "[tensor([  0, 100, 400]), tensor([ 900, 1600, 2500])]",
        "(1210, 606)",
    ]


@pytest.mark.parametrize("diff", blocks("diff"), ids=blocks("diff").get)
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


@pytest.mark.parametrize("text", blocks("toml"), ids=blocks("toml").get)
def test_settings_are_accepted(text, tmp_path):
    write(tmp_path / "pyproject.toml", text)
    write(tmp_path / "train.py", "steps = Pipeline([lambda x: x])\n")
    assert main(["from-lambda", str(tmp_path)]) == 1


@pytest.mark.slow
def test_the_ssd_example(tmp_path):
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


@pytest.mark.skipif(not version("torchvision").startswith("0.29."), reason="it has other names")
def test_reference_pages_are_current():
    pages = runpy.run_path(str(ROOT / "docs" / "generate_reference.py"))["pages"]()
    for path, text in pages.items():
        assert path.read_text("utf-8") == text, "run python docs/generate_reference.py"


def test_the_reference_explains_the_arguments_of_every_public_name():
    public = [*(getattr(pt, name) for name in pt.__all__), augment.trace, codemod.rewrite_source]
    reference = "".join(page.read_text("utf-8") for page in ROOT.glob("docs/reference/*.md"))
    for obj in public:
        assert f"## {obj.__name__}\n\n`{obj.__name__}(" in reference
        assert explained_arguments(obj) == [*inspect.signature(obj).parameters], obj


def test_every_kind_of_finding_is_documented():
    page = (ROOT / "docs" / "diagnosis.md").read_text("utf-8")
    assert not [
        kind for kind in {*FIXES, *(row.kind for row in HANDLES)} if f"`{kind}`" not in page
    ]


def test_the_site_is_searchable_and_a_broken_link_fails_it(needs, tmp_path):
    needs("mkdocs")
    for folder in ("docs", "examples"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    for file in (ROOT / "mkdocs.yml", *ROOT.glob("*.md")):
        shutil.copy(file, tmp_path)
    run_python("-m", "mkdocs", "build", cwd=tmp_path)
    index = json.loads((tmp_path / "site" / "search" / "search_index.json").read_bytes())
    assert "PerProcess" in {entry["title"] for entry in index["docs"]}
    write(tmp_path / "docs" / "run.md", "# Run\n[page](missing.md) [part](workers.md#missing)")
    errors = run_python("-m", "mkdocs", "build", cwd=tmp_path, status=1).stderr
    assert "'missing.md'" in errors and "'#missing'" in errors
