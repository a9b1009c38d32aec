"""Which files are read: .gitignore against git itself, and the settings in pyproject.toml."""

import json
import os
import random
import shutil
import subprocess
from pathlib import Path

import pytest

from picklable_transforms.cli import main
from picklable_transforms.codemod.search import Search
from picklable_transforms.codemod.settings import Settings

from ..helpers import write

BROKEN = "steps = Compose([lambda x: -x])\n"
FOLDERS = ["", "a/", "a/b/", "a/b/a/", "b/", "data set/", "[x]/", "#c/"]
PATTERNS = r"""
    a|a/|/a|b/|a/b|a/*|a/**|**/b|a/**/x.py|**/a/*.py|*.py|x.py|/x.py|x.py/|?.py|[xy].py|[!x].py
    |[a-c]/|*|*/|data set/|data\ set|x.py  |\[x]/|\#c|#c|a**|**|y1.*|[z-a]|[|b/*/|/*
""".strip()


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def report(capfd, *arguments):
    main(["from-lambda", "--format", "json", *map(str, arguments)])
    return json.loads(capfd.readouterr().out)


def reported(capfd, *arguments):
    return [Path(found["path"]).name for found in report(capfd, *arguments)["findings"]]


@pytest.mark.skipif(not shutil.which("git"), reason="git is the oracle")
def test_gitignore_is_read_as_git_reads_it():
    subprocess.run(["git", "init", "-q"], check=True)
    for folder in FOLDERS:
        write(Path(folder, "x.py"), ""), write(Path(folder, "y1.py"), "")
    patterns, rng = PATTERNS.replace("\n    ", "").split("|"), random.Random(0)
    for _ in range(150):
        for name in (".gitignore", "a/.gitignore", ".git/info/exclude"):
            lines = [rng.choice(["", "", "!"]) + each for each in rng.sample(patterns, 2)]
            write(Path(name), rng.choice(["", "\ufeff"]) + rng.choice(["\n", "\r\n"]).join(lines))
        command = ["git", "ls-files", "-z", "--others", "--exclude-standard", "*.py"]
        listed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        found = Search(Settings(Path.cwd()), []).files(["."])
        assert {path.as_posix() for path in found} == set(listed.split("\0")[:-1])


def test_what_gitignore_keeps_out_is_named_and_can_be_asked_for(capfd):
    os.mkdir(".git")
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
