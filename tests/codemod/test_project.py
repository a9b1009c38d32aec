"""Programs of several files. In a case, `--- name` starts a file."""

import re

import pytest

from picklable_transforms.cli import main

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


def every_project(name):
    cases = cases_in(name)
    parts = (re.split(r"^--- (.*)\n", text, flags=re.MULTILINE)[1:] for text in cases.values())
    projects = [dict(zip(each[::2], each[1::2], strict=True)) for each in parts]
    assert all(projects), f"a case in {name} has no files"
    return pytest.mark.parametrize("sources", projects, ids=list(cases))


@every_project("project_cases.txt")
def test_just_the_marked_lines_are_reported_in_any_order_of_files(sources):
    for ordered in (sources, dict(reversed(sources.items()))):
        for name, reported in findings_in(ordered, is_whole=True).items():
            lines = enumerate(sources[name].splitlines(), 1)
            marked = [(number, line[-6:]) for number, line in lines if "# PKL" in line]
            assert [(found.node.lineno, found.code) for found in reported] == marked, name


@every_project("safety_cases.txt")
@pytest.mark.parametrize("is_one_by_one", [False, True], ids=["folder", "single files"])
def test_the_fixed_project_prints_the_same(sources, is_one_by_one, tmp_path, capfd):
    project, launcher = tmp_path / "project", write(tmp_path / "launcher.py", LAUNCHER)
    paths = [write(project / name, text) for name, text in {"kit.py": KIT, **sources}.items()]
    write(project / "pyproject.toml", '[tool.picklable-transforms]\nsinks = ["send"]\n')
    expected = run_python("-B", launcher, cwd=project).stdout
    assert expected
    for path in paths if is_one_by_one else [project]:
        # On its own, a file does not show that the base of a local class has no hooks.
        has_class = is_one_by_one and "(Dataset):" in path.read_text()
        flags = ["--unsafe-fixes"] if has_class else []
        assert main(["from-lambda", "--fix", str(path), *flags]) == 0, capfd.readouterr()
    assert "1 fixed" in (summary := capfd.readouterr().out) or re.search("[2-9] fixed", summary)
    assert run_python("-B", launcher, "through pickle", cwd=project).stdout == expected
