"""Which files are read: what git does not ignore, and the settings in pyproject.toml."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from picklable_transforms._cli import main

from ..helpers import write

BROKEN = "steps = Compose([lambda x: -x])\n"


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def report(capfd, *arguments):
    main(["from-lambda", "--format", "json", *map(str, arguments)])
    return json.loads(capfd.readouterr().out)


def reported(capfd, *arguments):
    return [Path(found["path"]).name for found in report(capfd, *arguments)["findings"]]


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_what_gitignore_keeps_out_is_named_and_can_be_asked_for(capfd):
    subprocess.run(["git", "init", "-q"], check=True)
    write(Path(".gitignore"), "data/\nlogs/\n")
    write(Path("src/data/a.py"), BROKEN), write(Path("src/logs/today.txt"), "")
    assert report(capfd, "src")["ignored"] == [os.path.join("src", "data")]
    assert reported(capfd, "src") == []
    for arguments in (["src", "--no-respect-gitignore"], ["src/data"], ["src/data/a.py"]):
        assert reported(capfd, *arguments) == ["a.py"]
    main(["from-lambda", "."])
    assert "Skipped, as .gitignore says: src" in capfd.readouterr().out


def test_settings(capfd, tmp_path):
    top = tmp_path / "old" / "project"  # The name of a folder above the project excludes nothing.
    table = '[tool.picklable-transforms]\nexclude = ["old"]\nsinks = ["Pipe"]\nstandalone = true\n'
    write(top / "pyproject.toml", "\ufeff" + table.replace("\n", "\r\n"))
    write(top / "src" / "pyproject.toml", "[project\n")
    write(top / "src" / "old" / "b.py", BROKEN)
    path = write(top / "src" / "a.py", "steps = Pipe([lambda x: k for k in (1, 2)])\n")
    assert reported(capfd, top / "src") == reported(capfd, path) == ["a.py"]
    assert report(capfd, path)["findings"][0]["fix"] == "unsafe"
    assert report(capfd, path, "--no-standalone")["findings"][0]["fix"] == "safe"


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("sink = []", "no setting 'sink'; it has exclude, sinks"),
        ('exclude = "old"', "list of strings"),
        ('ignore = ["E501"]', "unknown code 'E501'"),
        ("unsafe-fixes = 1", "true or false"),
        ("exclude = [", "pyproject.toml: "),
    ],
)
def test_a_wrong_setting_stops_the_run(setting, message, capfd):
    write(Path("pyproject.toml"), f"[tool.picklable-transforms]\n{setting}\n")
    path = write(Path("a.py"), BROKEN)
    assert main(["from-lambda", "--fix", "."]) == 2
    assert message in capfd.readouterr().err
    assert path.read_text() == BROKEN


@pytest.mark.parametrize(
    ("setting", "flags", "codes"),
    [
        ("", [], ["PKL001", "PKL005"]),
        ("", ["--select", "PKL005,PKL007"], ["PKL005"]),
        ("", ["--ignore", "PKL001"], ["PKL005"]),
        ("", ["--ignore", "PKL", "--select", "PKL001"], ["PKL001"]),
        ("select = ['PKL001']", [], ["PKL001"]),
        ("ignore = ['PKL001']", ["--ignore", "PKL005"], []),
        ("ignore = ['PKL001']", ["--select", "ALL"], ["PKL001", "PKL005"]),
    ],
)
def test_select_and_ignore(setting, flags, codes, capfd):
    write(Path("pyproject.toml"), f"[tool.picklable-transforms]\n{setting}\n")
    path = write(Path("a.py"), BROKEN + "class A: pass\nfirst = A()\nclass A: pass\n")
    assert [found["code"] for found in report(capfd, *flags)["findings"]] == codes
    report(capfd, "--fix", *flags)
    assert ("lambda" in path.read_text()) == ("PKL001" not in codes)
