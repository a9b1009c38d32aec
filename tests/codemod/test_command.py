import codecs
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import picklable_transforms
from picklable_transforms._cli import main

from ..helpers import ROOT, run_python, write

BROKEN = "steps = Compose([lambda x: -x])\n"
FIXED = "def _negate(x):\n    return -x\n\n\nsteps = Compose([_negate])\n"
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX file names and modes")


@pytest.fixture(autouse=True)
def in_folder_with_spaces(tmp_path, monkeypatch):
    (tmp_path / "my project").mkdir()
    monkeypatch.chdir(tmp_path / "my project")


def file(name, text=BROKEN):
    return write(Path(name), text)


def run(*arguments):
    return main(["from-lambda", *map(str, arguments)])


def test_report_diff_fix_and_again(capfd):
    path = file("train me.py")
    assert run(".") == 1
    assert capfd.readouterr().out.startswith("train me.py:1:18: PKL001 lambda")
    assert run(".", "--diff", "--fix") == 1
    assert "+steps = Compose([_negate])" in capfd.readouterr().out
    assert path.read_text() == BROKEN
    assert run(".", "--fix") == run(".") == 0
    assert path.read_text() == FIXED
    assert capfd.readouterr().out.splitlines() == [
        "Checked 1 file: 1 fixed, 0 remaining.",
        "Checked 1 file: 0 found.",
    ]
    assert os.listdir() == ["train me.py"]


@posix_only
@pytest.mark.parametrize("name", ["a.py", "two words.py", '数 "据".py'])
@pytest.mark.parametrize("given", [".", "./src/{}", "{cwd}", "../my project/src", "link"])
def test_git_applies_the_diff(given, name, capfdbinary):
    path = file(f"src/{name}", BROKEN.replace("\n", "\r\n") + "end = 1")
    os.symlink("src", "link")
    run(given.format(name, cwd=os.getcwd()), "--diff")
    subprocess.run(["git", "apply"], input=capfdbinary.readouterr().out, check=True)
    assert path.read_bytes() == FIXED.replace("\n", "\r\n").encode() + b"end = 1"


@posix_only
def test_a_diff_of_another_project_applies_at_its_top(capfdbinary):
    path = file("../other/src/a.py")
    file("../other/setup.py", "")
    run(path, "--diff")
    subprocess.run(["git", "apply"], input=capfdbinary.readouterr().out, cwd="../other", check=True)
    assert path.read_text() == FIXED


def test_the_default_path_quiet_and_exit_zero(capfd):
    file("a.py")
    assert (run("--quiet"), run("-q", "--exit-zero"), run("-q", "-e", "missing.py")) == (1, 0, 2)
    assert [line[:17] for line in capfd.readouterr().out.splitlines()] == ["a.py:1:18: PKL001"] * 2


def test_what_waits_for_workers_is_counted(capfd):
    file("a.py", "DataLoader(data, num_workers=0, collate_fn=lambda batch: batch)\n")
    assert run() == 0
    assert capfd.readouterr().out.startswith("Not listed: 1 in loaders without workers")


def test_standard_input_is_judged_with_its_project():
    def piped(text, *arguments):
        command = [sys.executable, "-m", "picklable_transforms", "from-lambda", *arguments]
        environment = {**os.environ, "PYTHONPATH": str(ROOT)}
        result = subprocess.run(command, input=text.encode(), capture_output=True, env=environment)
        return result.returncode, result.stdout.decode()

    path = file("steps.py", "saved = 1\n")
    file("train.py", "import steps\nMyDataset(steps.make())\n")
    maker = "def make():\n    return lambda x: x\n"
    assert piped(maker, "--stdin-filename", "steps.py")[1].startswith("steps.py:2:12: PKL001")
    assert piped(maker, "-", "--fix") == (0, maker)
    assert piped(BROKEN, "--stdin-filename", "steps.py", "-", "--fix") == (0, FIXED)
    assert piped("def (", "-", "--fix") == (2, "def (")
    assert piped(BROKEN, "-", "steps.py") == (2, "")
    assert path.read_text() == "saved = 1\n"


@pytest.mark.parametrize(
    ("head", "encoding"),
    [(codecs.BOM_UTF8, "utf-8"), (b"# coding: latin-1\n\n\n", "latin-1"), (b"", "utf-8")],
)
def test_bytes_survive(head, encoding):
    def saved(text):
        text += "\x0c\ntry: pass\nexcept E : pass"
        return head + text.replace("steps", "étapes").encode(encoding)

    (path := file("a.py")).write_bytes(saved(BROKEN))
    assert run(path, "--fix") == 0
    assert path.read_bytes() == saved(FIXED)


@posix_only
def test_permissions_and_links_stay():
    (target := file("real/a.py")).chmod(0o751)
    os.symlink(target, "link.py")
    assert run("link.py", "--fix") == 0
    assert os.path.islink("link.py")
    assert (target.read_text(), target.stat().st_mode & 0o777) == (FIXED, 0o751)


def test_bad_files_are_named_and_the_run_goes_on(capfd):
    bad = {
        "syntax.py": (b"def (", "does not parse"),
        "bytes.py": (b"\n\n'\xff'", "decode"),
        "utf16.py": (BROKEN.encode("utf-16"), "does not parse"),
        "large.py": (b"#" * 5_000_001, "limit of 5 MB"),
        "deep.py": (b"(" * 999 + b")" * 999, "nested"),
        "late.py": (BROKEN.encode() + b"return", "outside function"),
        "book.ipynb": (b"{}", "not a notebook"),
        "cut.ipynb": (b'{"cells": [', "JSON is broken"),
        "coding.py": (b"# coding: klingon\n", "klingon"),
        "codec.py": (b"# coding: hex\n", "not a text encoding"),
        "null.py": (b"a = 1\0", "null"),
    }
    for name, (data, _) in bad.items():
        file(name).write_bytes(data)
    good = file("z.py")
    assert run("missing.py", "book.ipynb", ".", "--fix", "--format", "json") == 2
    errors = {
        error["path"]: error["message"] for error in json.loads(capfd.readouterr().out)["errors"]
    }
    assert errors.keys() == {"missing.py", *bad}
    for name, (data, reason) in bad.items():
        assert reason in errors[name]
        assert good.with_name(name).read_bytes() == data
    assert good.read_text() == FIXED


def test_environments_and_excludes_are_skipped(capfd):
    for name in (
        "env/a.py",
        "env/pyvenv.cfg",
        ".git/a.py",
        "old/deep/a.py",
        "src/a_pb2.py",
        "src/a.py",
    ):
        file(name)
    run(".", "src", "--exclude", "old/", "--exclude", "*_pb2.py", "--format", "json")
    (found,) = json.loads(capfd.readouterr().out)["findings"]
    assert (found["path"], found["fix"]) == (os.path.join("src", "a.py"), "safe")


@posix_only
def test_file_names_stay_text(capfd):
    file("a,b\n::warning::%.py")
    run(".", "--format", "github")
    assert capfd.readouterr().out.startswith(
        "::error file=a%2Cb%0A%3A%3Awarning%3A%3A%25.py,line=1,col=18,"
    )
    run(".")
    assert capfd.readouterr().out.startswith("a,b\\n::warning")


def test_runs_nothing_imports_little_and_prints_in_any_code_page():
    file("数据.py", "open('ran', 'w')\n" + BROKEN)
    arguments = ["-X", "importtime", "-m", "picklable_transforms", "from-lambda", "."]
    result = run_python(*arguments, status=1, PYTHONIOENCODING="cp1252")
    assert result.stdout.startswith(r"\u6570\u636e.py:2:18")
    imported = set(result.stderr.split())
    assert "picklable_transforms.codemod.engine" in imported
    assert not {"numpy", "cv2", "torch", "cloudpickle"} & imported
    assert not os.path.exists("ran")


def test_cp932_keeps_the_spelling_of_each_letter():
    letter = b"\x87\x90"  # Python would encode it anew as 81 E0.
    assert letter.decode("cp932").encode("cp932") != letter
    head, tail = b"# coding: cp932\ns = '" + letter + b"\x95\x5c'\n\n\n", b"# " + letter + b"\n"
    (path := file("a.py")).write_bytes(head + BROKEN.encode() + tail)
    assert run(path, "--fix") == 0
    assert path.read_bytes() == head + FIXED.encode() + tail


@pytest.mark.skipif(getattr(os, "geteuid", lambda: 1)() != 0, reason="needs to give a file away")
def test_the_owner_stays():
    os.chown(path := file("a.py"), 1234, 4321)
    assert run(path, "--fix") == 0
    assert (path.stat().st_uid, path.stat().st_gid, path.read_text()) == (1234, 4321, FIXED)


def test_the_summary_tells_of_a_new_dependency(capfd):
    wrapped = "steps = Compose([lambda x: k for k in (1, 2)])\n"
    file("a.py", wrapped), file("b.py"), file("c.py", "import picklable_transforms\n" + wrapped)
    assert run(".", "--fix") == 0
    assert capfd.readouterr().out == (
        "Checked 3 files: 3 fixed, 0 remaining. The fixes made picklable-transforms a dependency "
        "of a.py: add it to your requirements.\n"
    )


@pytest.mark.parametrize("arguments", [["--version"], ["from-lambda", "--version"]])
def test_version(arguments):
    output = run_python("-m", "picklable_transforms", *arguments).stdout
    assert output == f"picklable-transforms {picklable_transforms.__version__}\n"


def start(*arguments, stdout, **environment):
    plain = {"PYTHONPATH": str(ROOT), "TERM": "xterm", "NO_COLOR": "", "FORCE_COLOR": ""}
    return subprocess.Popen(
        [sys.executable, "-m", "picklable_transforms", "from-lambda", *arguments],
        stdout=stdout,
        stderr=subprocess.PIPE,
        env={**os.environ, **plain, "PYTHONIOENCODING": "utf-8", **environment},
    )


@pytest.mark.parametrize("flags", [[], ["--diff"]])
def test_a_closed_pipe_is_no_error(flags):
    file("a.py")
    with start(".", *flags, stdout=subprocess.PIPE) as process:
        process.stdout.close()
        assert b"Error" not in process.stderr.read()
    assert process.returncode == 1


@posix_only
def test_a_terminal_gets_an_excerpt_and_colour():
    def shown(**environment):
        ours, theirs = os.openpty()
        start(".", stdout=theirs, **environment).communicate()
        os.write(theirs, b"the end")
        output = b""
        while not output.endswith(b"the end"):
            output += os.read(ours, 4096)
        os.close(ours), os.close(theirs)
        return output.decode()

    file("a.py", "数据 = Compose([lambda x: -x])  # \x1b[2J\n")
    plain, coloured = shown(NO_COLOR="1"), shown()
    assert plain.splitlines()[1:4] == [
        "  |",
        r"1 | 数据 = Compose([lambda x: -x])  # \x1b[2J",
        "  |                 ^^^^^^^^^^^^",
    ]
    assert coloured != plain == re.sub(r"\x1b\[[\d;]+m", "", coloured)
