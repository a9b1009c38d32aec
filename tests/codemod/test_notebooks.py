import json
import re

import pytest

from picklable_transforms._cli import main

from ..helpers import run_cells

ADDED = "import picklable_transforms\npicklable_transforms.install()"
STEPS = "steps = Compose([lambda x: x])"
LOADER = "loader = DataLoader(MyDataset(steps), num_workers=2)"


def notebook(*cells, in_lines=True, language="python", **layout):
    def cell(text):
        kind = "markdown" if text.startswith("# ") else "code"
        source = text.splitlines(keepends=True) if in_lines else text
        return {"cell_type": kind, "metadata": {}, "outputs": [{"text": STEPS}], "source": source}

    metadata = {"kernelspec": {"language": language}}
    content = {"cells": list(map(cell, cells)), "metadata": metadata, "nbformat": 4}
    return json.dumps(content, **layout).encode()


def run(path, data, capfd, *flags):
    path.write_bytes(data)
    main(["from-lambda", str(path.parent), "--format", "json", *flags])
    return json.loads(capfd.readouterr().out)


def code_of(path):
    cells = json.loads(path.read_bytes())["cells"]
    return ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "train.ipynb"


@pytest.mark.parametrize(
    ("cell", "place"),
    [
        (f"%matplotlib inline\n!pip install \\\n  torch\n{STEPS}", (4, 18)),
        (f"files = !ls\nif files:\n    %cd data\nlen?\n{STEPS}", (5, 18)),
        (f"%%time\n{STEPS}", (2, 18)),
        (f"%time {STEPS}", (1, 24)),
        (f"pip install torch\n{STEPS}", (2, 18)),
        (f'text = """\n%s\n!"""\nrest = (7\n  % 2)\n{STEPS}', (6, 18)),
        (f"  a = 1\n  {STEPS}", (2, 20)),
        (f"await ready()\r\n{STEPS}", (2, 18)),
        (f"%%bash\n{STEPS}", None),
        (f"{STEPS}  # noqa: PKL001", None),
    ],
)
def test_a_finding_is_told_by_cell_and_line(cell, place, path, capfd):
    report = run(path, notebook("# Title", "", cell, LOADER), capfd)
    places = [(found["cell"], found["line"], found["column"]) for found in report["findings"]]
    assert places == ([(3, *place)] if place else [])
    assert not report["warnings"]


def test_text_output_and_a_cell_that_does_not_parse(path, capfd):
    path.write_bytes(notebook("answer = ", STEPS))
    assert main(["from-lambda", str(path)]) == 1
    output = capfd.readouterr()
    assert output.out.startswith(f"{path}:cell 2:1:18: PKL001")
    assert "cell 1 does not parse" in output.err


def test_definitions_matter_only_with_workers(path, capfd):
    dataset = "class Data(Dataset): pass"
    assert not run(path, notebook(dataset, "list(DataLoader(Data()))"), capfd)["findings"]
    report = run(path, notebook(dataset, "list(DataLoader(Data(), num_workers=2))"), capfd)
    assert [found["code"] for found in report["findings"]] == ["PKL004"]
    maker = "def make(count=0): return DataLoader(Data(), num_workers=count)\nlist(make())"
    assert not run(path, notebook(dataset, maker), capfd)["findings"]
    assert not run(path, notebook(STEPS, language="R"), capfd)["findings"]


@pytest.mark.parametrize("in_lines", [True, False])
@pytest.mark.parametrize("layout", [{}, {"indent": 1, "ensure_ascii": False}, {"indent": "\t"}])
@pytest.mark.parametrize(("head", "newline"), [(b"", b"\n"), (b"\xef\xbb\xbf", b"\r\n")])
def test_the_fix_only_inserts(in_lines, layout, head, newline, path, capfd):
    first = "%pip install torch  # é 😀\nimport os"
    data = notebook("# 标题", first, STEPS, LOADER, in_lines=in_lines, **layout)
    data = head + data.replace(b"\n", newline)
    report = run(path, data, capfd, "--fix")
    assert (report["fixed"], report["findings"], len(report["new_importers"])) == (1, [], 1)
    assert code_of(path)[0].startswith(f"%pip install torch  # é 😀\n{ADDED}")
    fixed, cut = path.read_bytes(), data.index(b"import os")
    assert fixed.startswith(data[:cut]) and fixed.endswith(data[cut:])
    assert set(re.findall(rb"\r?\n", fixed)) == set(re.findall(rb"\r?\n", data))
    assert run(path, fixed, capfd, "--fix")["fixed"] == 0


def test_standalone_leaves_a_notebook_as_it_is(path, capfd):
    report = run(path, notebook(STEPS), capfd, "--fix", "--standalone", "--unsafe-fixes")
    assert (report["findings"][0]["fix"], path.read_bytes()) == ("none", notebook(STEPS))


@pytest.mark.slow
def test_a_repaired_notebook_runs_in_a_kernel(path, capfd):
    pytest.importorskip("torch")
    data = notebook(
        "%env MODE=test\nimport multiprocessing\nfrom torch.utils.data import DataLoader, Dataset",
        "multiprocessing.set_start_method('spawn', force=True)",
        "class Squares(Dataset):\n"
        "    def __len__(self): return 3\n"
        "    def __getitem__(self, i): return i**2",
        "%%time\nprint(list(DataLoader(Squares(), num_workers=1, collate_fn=lambda b: b[0] + 1)))",
    )
    assert run(path, data, capfd, "--fix")["fixed"] == 2
    assert "[1, 2, 5]" in run_cells(*code_of(path))


def test_the_fix_goes_below_the_line_that_installs_the_package(path, capfd):
    first = "import sys\n!{sys.executable} -m pip install torch \\\n  picklable-transforms"
    run(path, notebook(first, STEPS), capfd, "--fix")
    assert code_of(path)[0] == first and code_of(path)[1].startswith(ADDED)
