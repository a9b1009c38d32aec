"""Programs of several files. In a case, `--- name` starts a file."""

import re

import pytest

from picklable_transforms._cli import main
from picklable_transforms.codemod import files

from ..helpers import run_python, write
from .behaviour import KIT, cases_in
from .findings import findings_in

# Before the fix it only calls; afterwards, it calls what has been through pickle.
LAUNCHER = """
    import builtins, pickle, runpy, sys
    through = (lambda it: pickle.loads(pickle.dumps(it))) if sys.argv[1:] else (lambda it: it)
    builtins.send = lambda steps: print(through(steps)(3))
    sys.path.insert(0, ".")
    runpy.run_path("main.py", run_name="__main__")
"""


def every_project(*names):
    cases = {title: text for name in names for title, text in cases_in(name).items()}
    parts = (re.split(r"^--- (.*)\n", text, flags=re.MULTILINE)[1:] for text in cases.values())
    projects = [dict(zip(each[::2], each[1::2], strict=True)) for each in parts]
    assert all(projects), f"a case in {names} has no files"
    return pytest.mark.parametrize("sources", projects, ids=list(cases))


@every_project("project_cases.txt")
def test_just_the_marked_lines_are_reported_in_any_order_of_files(sources):
    for ordered in (sources, dict(reversed(sources.items()))):
        for name, reported in findings_in(ordered).items():
            lines = enumerate(sources[name].splitlines(), 1)
            marked = [(number, line[-6:]) for number, line in lines if "# PKL" in line]
            assert [(found.node.lineno, found.code) for found in reported] == marked, name


def outputs(capfd, *arguments):
    main(["from-lambda", "--quiet", *map(str, arguments)])
    return capfd.readouterr().out


@pytest.mark.parametrize("flags", [[], ["--diff"]], ids=["findings", "fixes"])
@every_project("project_cases.txt", "safety_cases.txt")
def test_one_file_is_judged_as_in_the_whole_project(sources, flags, tmp_path, capfd):
    paths = [write(tmp_path / name, text) for name, text in {"kit.py": KIT, **sources}.items()]
    write(tmp_path / "pyproject.toml", '[tool.picklable-transforms]\nsinks = ["send"]\n')
    one_by_one = "".join(outputs(capfd, path, *flags) for path in paths)
    assert sorted(one_by_one.splitlines()) == sorted(outputs(capfd, tmp_path, *flags).splitlines())


def test_only_the_files_that_matter_are_parsed(tmp_path, monkeypatch, capfd):
    path = write(tmp_path / "steps.py", "def make():\n    return lambda x: x\n")
    write(tmp_path / "train.py", "from steps import make\nMyDataset(make())\n")
    write(tmp_path / "model.py", "def forward(x):\n    return x\n")
    write(tmp_path / "broken.py", "from steps import make(")
    read, real = [], files.read
    monkeypatch.setattr(files, "read", lambda path: read.append(path.name) or real(path))
    assert main(["from-lambda", str(path)]) == 1
    assert sorted(read) == ["broken.py", "steps.py", "train.py"]


@every_project("safety_cases.txt")
@pytest.mark.parametrize("is_one_by_one", [False, True], ids=["folder", "single files"])
def test_the_fixed_project_prints_the_same(sources, is_one_by_one, tmp_path, capfd):
    project, launcher = tmp_path / "project", write(tmp_path / "launcher.py", LAUNCHER)
    paths = [write(project / name, text) for name, text in {"kit.py": KIT, **sources}.items()]
    write(project / "pyproject.toml", '[tool.picklable-transforms]\nsinks = ["send"]\n')
    expected = run_python("-B", launcher, cwd=project).stdout
    assert expected
    for path in paths if is_one_by_one else [project]:
        assert main(["from-lambda", "--fix", str(path)]) == 0, capfd.readouterr()
    assert "1 fixed" in (summary := capfd.readouterr().out) or re.search("[2-9] fixed", summary)
    assert run_python("-B", launcher, "through pickle", cwd=project).stdout == expected
