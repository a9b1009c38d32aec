"""Following the printed advice gives a batch, for every kind of finding."""

import json
import re
import subprocess
import sys

import pytest

from picklable_transforms._diagnosis.report import FIXES
from picklable_transforms._workers.handles.table import HANDLES

from ..helpers import RUN, child_environment, run_cells, run_python, write
from ..loading import needs_torchscript
from . import advised

pytestmark = pytest.mark.slow

OFFER = "`picklable-transforms run`"


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("advice")
    return json.loads(run_python(advised.__file__, cwd=folder, timeout=3000).stdout)


@pytest.mark.parametrize("name", advised.CASES)
def test_the_cure_by_hand(outcomes, name):
    outcome = outcomes[name]
    assert [kind for kind, _ in outcome["findings"]] == advised.CASES[name][0].split()
    assert (outcome.get("left"), outcome.get("batches")) == ([], 1), outcome


def test_run_cures_all_that_it_is_offered_for(outcomes, tmp_path):
    names = [name for name, it in outcomes.items() if OFFER in it["findings"][0][1]]
    assert {"lambda", "torch.compile", "hdf5", "changed global", "missing global"} <= set(names)
    assert not {"generator", "sample", "sqlite", "random generator"} & set(names)
    output = run_python(*RUN, advised.__file__, *names, cwd=tmp_path, timeout=3000).stdout
    assert json.loads(output) == dict.fromkeys(names, 1)


@pytest.mark.skipif(sys.platform == "win32", reason="three kinds do not occur there")
@needs_torchscript
def test_every_kind_is_followed():
    in_scripts = {"under-guard", "no-guard", "notebook", "rerun", "result-differs"}
    kinds = {kind for kinds, *_ in advised.CASES.values() for kind in kinds.split()}
    assert kinds | in_scripts == {*FIXES, *(row.kind for row in HANDLES)}


SCRIPT = """
from torch.utils.data import DataLoader
from torchvision.transforms import Compose

class Rows:
    def __init__(self, transform): self.transform = transform
    def __len__(self): return 1
    def __getitem__(self, index): return self.transform(index)

def train(transform):
    loader = DataLoader(Rows(transform), num_workers=1, multiprocessing_context="spawn")
    print(next(iter(loader)).item())
"""
FIXABLE = """
def steps(offset):
    def shift(x):
        return x + offset

    class Scale:
        def __call__(self, x):
            return x * 3

    return Compose([lambda x: x + 1, shift, Scale()])

if __name__ == "__main__":
    def negate(x):
        return -x

    train(Compose([steps(2), negate]))
"""


def findings_of(script):
    words = ["-m", "picklable_transforms", "check", "--format", "json", script.name]
    (loader,) = json.loads(run_python(*words, cwd=script.parent, status=1).stdout)["loaders"]
    return {found["kind"]: found["fix"] for found in loader["findings"]}


def test_the_printed_command_repairs_the_script(tmp_path):
    script = write(tmp_path / "it's & mine" / "train me.py", SCRIPT + FIXABLE)
    fixes = findings_of(script)
    assert fixes.keys() == {"lambda", "local-function", "local-class", "under-guard"}
    (words,) = {re.match(r"Run `picklable-transforms (.*?)`", fix)[1] for fix in fixes.values()}
    command = f'"{sys.executable}" -m picklable_transforms {words}'
    subprocess.run(command, shell=True, check=True, env=child_environment())
    assert run_python(script).stdout == "-9\n"


def test_the_codemod_is_not_offered_for_a_line_that_it_leaves(tmp_path):
    source = SCRIPT + "if __name__ == '__main__':\n    train(max([lambda x: x], key=id))\n"
    script = write(tmp_path / "train.py", source)
    assert "--fix" not in findings_of(script)["lambda"]
    run_python("-m", "picklable_transforms", "from-lambda", "--fix", script)
    assert "max([lambda x: x]" in script.read_text()


def test_a_missing_guard(tmp_path):
    fix = findings_of(write(tmp_path / "train.py", SCRIPT + "train(abs)"))["no-guard"]
    guard = re.search(r"`(if .*?)`", fix)[1]
    assert run_python(write(tmp_path / "train.py", f"{SCRIPT}{guard} train(abs)")).stdout == "0\n"


def test_a_notebook(tmp_path):
    write(tmp_path / "steps.py", "def step(batch): return 'from a file'")
    start = f"""
import sys, picklable_transforms as pt
from torch.utils.data import DataLoader
sys.path.append({str(tmp_path)!r})
def step(batch): return "from a cell"
def loader(): return DataLoader([1], collate_fn=step, num_workers=1, multiprocessing_context="spawn")
print(*[(found.kind, found.fix) for found in pt.diagnose(loader()).findings][0])
in_cell = step
"""  # noqa: E501
    imported = "from steps import step\nprint(*loader())"
    installed = "pt.install()\nstep = in_cell\nprint(*loader())"
    assert run_cells(start, imported, installed).splitlines() == [
        "notebook Import it from a .py file. Or call picklable_transforms.install() first.",
        "from a file",
        "from a cell",
    ]
