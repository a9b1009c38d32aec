"""`picklable-transforms run` behaves as `python` does, which is the oracle here."""

import os
import py_compile
import subprocess
import sys
import zipapp

import pytest

from ..helpers import ROOT, RUN, child_environment, run_python, write

LOOKS_AROUND = """
    import atexit, os, sys
    print(sys.argv, sys.path, __name__, __package__, __spec__ and __spec__.name, __doc__)
    print(os.path.abspath(__file__), type(__loader__), type(__builtins__), input())
    print([name for name in ("numpy", "torch") if name in sys.modules])
    atexit.register(lambda: print(vars(sys.modules["__main__"]) is globals()))
"""
ENDINGS = {
    "status": "raise SystemExit(7)",
    "message": "raise SystemExit('no data')",
    "error": "def fail(): raise KeyError(1) from OSError(2)\nfail()",
    "syntax": "print(1)\n(",
    "interrupt": (  # A background job begins by ignoring this signal.
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "signal.raise_signal(signal.SIGINT); [*range(99)]"
    ),
    "terminate": "import signal; signal.raise_signal(signal.SIGTERM)",
    "own hook": (
        "import sys, traceback\n"
        "sys.excepthook = lambda *error: print(traceback.format_tb(error[2]))\n1 / 0"
    ),
}


def outcome(folder, *arguments):
    environment = child_environment(PYTHONIOENCODING="utf-8")
    command = [sys.executable, *arguments]
    done = subprocess.run(command, cwd=folder, env=environment, input=b"in", capture_output=True)
    return done.returncode, done.stdout, done.stderr


@pytest.mark.parametrize(
    "target",
    ["my café/train.py", "-m tools.train", "-m tools", "tools", "tools.pyz", "train.pyc"],
)
def test_what_the_script_sees(tmp_path, target):
    for name in ("my café/train.py", "tools/train.py", "tools/__main__.py"):
        source = write(tmp_path / name, LOOKS_AROUND)
    zipapp.create_archive(tmp_path / "tools")
    py_compile.compile(source, tmp_path / "train.pyc")
    words = target.split() if target.startswith("-m") else [target]
    words += ["--", "--method", "fork", "-m", "-h", "", "a b"]
    expected = outcome(tmp_path, *words)
    assert expected[0] == 0
    assert outcome(tmp_path, *RUN, *words) == expected


@pytest.mark.parametrize("words", [["train.py"], ["-m", "train"]], ids=" ".join)
@pytest.mark.parametrize("ending", ENDINGS)
def test_how_it_ends(tmp_path, ending, words):
    write(tmp_path / "train.py", ENDINGS[ending])
    expected = outcome(tmp_path, *words)
    assert expected[0] != 0
    assert outcome(tmp_path, *RUN, "--method", "spawn", *words) == expected


@pytest.mark.parametrize(
    "source", [b"\xef\xbb\xbfprint('\xc3\xa9')\r\n", b"# coding: latin-1\nprint('\xe9')"]
)
def test_encodings(tmp_path, source):
    (tmp_path / "train.py").write_bytes(source)
    assert run_python(*RUN, tmp_path / "train.py").stdout == "é\n"


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["missing.py"], 2, "cannot run missing.py"),
        (["-m", "missing"], 1, "No module named missing"),
        ([], 2, "required: script"),
        (["--method", "fork", "train.py"], 2, "invalid choice"),
    ],
)
def test_bad_commands(tmp_path, words, status, message):
    assert message in run_python(*RUN, *words, cwd=tmp_path, status=status).stderr


def test_a_subprocess_keeps_its_path_and_its_own_sitecustomize(tmp_path):
    write(tmp_path / "site" / "sitecustomize.py", "print('customised', flush=True)")
    write(tmp_path / "child.py", "import sys; print(sys.path)")
    write(tmp_path / "train.py", "import subprocess, sys; subprocess.run(sys.argv[1:])")
    words = ["train.py", sys.executable, "child.py"]
    options = {"cwd": tmp_path, "PYTHONPATH": os.pathsep.join([str(ROOT), str(tmp_path / "site")])}
    options["PYTHONHASHSEED"] = "1"  # Or `run` would start Python twice.
    expected, actual = run_python(*words, **options), run_python(*RUN, *words, **options)
    assert expected.stdout.count("customised") == 2
    assert (actual.stdout, actual.stderr) == (expected.stdout, expected.stderr)


def test_every_process_has_one_hash_seed(tmp_path):
    script = """
        import subprocess, sys
        print(hash("a"), flush=True)
        subprocess.run([sys.executable, "-c", "print(hash('a'))"])
    """
    run = lambda: run_python(*RUN, write(tmp_path / "t.py", script), PYTHONHASHSEED="random")
    (first, its_child), (second, _) = run().stdout.split(), run().stdout.split()
    assert first == its_child != second
