"""Idle interpreters cost little, stay the same size, and leave."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from picklable_transforms._workers.interpreters import pool

from ..helpers import child_environment, run_python, write

pytestmark = pytest.mark.slow

PRELUDE = """
        import os, sys, tempfile, time
        import numpy as np, psutil, torch
        from torch.utils.data import DataLoader
        import picklable_transforms as pt

        def loader(fetch=lambda: 0):
            options = {"multiprocessing_context": pt.worker_context("spawn"), "num_workers": 2}
            return DataLoader([0] * 4, collate_fn=lambda _: (os.getpid(), fetch()), **options)

        def pids(*fetch):
            return {pid for pid, _ in loader(*fetch)}
"""


@pytest.fixture
def psutil(needs):
    return needs("psutil")


@pytest.fixture
def folder():
    """A temporary folder whose path is short enough for a socket."""
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)


def script(folder, body):
    return write(folder / "train.py", PRELUDE + body)


def have_ended(psutil, pids, seconds=60):
    def is_running(pid):
        try:
            return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + seconds
    while any(map(is_running, pids)) and time.monotonic() < deadline:
        time.sleep(0.05)
    return not any(map(is_running, pids))


def test_they_use_no_processor_hold_no_data_and_leave_after_a_while(psutil, tmp_path):
    body = """
        array = np.ones(300_000_000, np.uint8)
        workers = [*map(psutil.Process, pids(lambda: array[::4096].sum()))]
        before = [sum(worker.cpu_times()[:2]) for worker in workers]
        time.sleep(1)
        assert [sum(worker.cpu_times()[:2]) for worker in workers] == before
        if sys.platform == "linux":
            assert not any("dataset" in it.path for it in workers[0].memory_maps())
            assert workers[0].cwd() != os.getcwd()
        assert not psutil.wait_procs(workers, 60)[1]
        assert len(pids()) == 2
    """
    run_python(script(tmp_path, body), cwd=tmp_path, **{pool.IDLE_VARIABLE: "5"})


def test_none_is_kept_on_request(psutil, tmp_path):
    body = """
        assert pids().isdisjoint(pids())
    """
    run_python(script(tmp_path, body), **{pool.IDLE_VARIABLE: "0"})


def test_a_time_that_is_no_number(monkeypatch):
    monkeypatch.setenv(pool.IDLE_VARIABLE, "2m")
    with pytest.raises(ValueError, match=f"{pool.IDLE_VARIABLE} to be a number of seconds.*'2m'"):
        pool.idle_seconds()


def test_they_have_ended_when_the_parent_has_and_leave_nothing(psutil, tmp_path, folder):
    body = """
        print(*pids(lambda: torch.ones(1)))
    """
    result = run_python(script(tmp_path, body), TMPDIR=str(folder))
    assert have_ended(psutil, result.stdout.split(), seconds=0)
    assert (result.stderr, [*folder.glob("pymp*")]) == ("", [])


def started(path):
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    command = [sys.executable, path]
    return subprocess.Popen(
        command, env=child_environment(), text=True, start_new_session=True, **options
    )


def test_they_end_with_a_killed_parent(psutil, tmp_path):
    body = """
        busy = iter(loader())
        print(next(busy)[0], next(busy)[0], *pids(), flush=True)
        input()
    """
    with started(script(tmp_path, body)) as parent:
        pids = parent.stdout.readline().split()
        parent.kill()
        assert len(set(pids)) == 4 and have_ended(psutil, pids)


@pytest.mark.skipif(sys.platform == "win32", reason="a test cannot press Ctrl-C there")
def test_ctrl_c_spares_the_idle_and_retires_the_busy(psutil, tmp_path):
    body = """
        import signal

        def interrupt():
            os.killpg(0, signal.SIGINT)
            time.sleep(60)

        def work():
            if torch.utils.data.get_worker_info().id == 0:
                open(__file__ + ".busy", "w").close()
                time.sleep(60)
            while not os.path.exists(__file__ + ".busy"):  # Or the other may still be starting.
                time.sleep(0.05)
            interrupt()

        signal.signal(signal.SIGINT, signal.default_int_handler)
        first = pids()
        try:
            interrupt()
        except KeyboardInterrupt:
            assert pids() == first
        try:
            pids(work)
        except KeyboardInterrupt:
            pass
        assert pids().isdisjoint(first)
    """
    with started(script(tmp_path, body)) as parent:
        assert (parent.communicate(timeout=200), parent.returncode) == (("", ""), 0)


@pytest.mark.skipif(sys.platform == "win32", reason="a process there has its console's output")
def test_a_worker_prints_where_the_parent_does_now(psutil, tmp_path):
    body = """
        pids(lambda: print("a", end=""))
        os.dup2(os.open("log", os.O_CREAT | os.O_WRONLY), 1)
        pids(lambda: print("b", end=""))
    """
    assert run_python(script(tmp_path, body), cwd=tmp_path).stdout == "aaaa"
    assert (tmp_path / "log").read_text() == "bbbb"


def test_the_reason_for_a_retirement_is_logged(psutil, tmp_path):
    body = """
        import logging

        logging.basicConfig(level="INFO")
        pids(lambda: __import__("cv2").__name__)
    """
    assert "is not kept: it imported cv2" in run_python(script(tmp_path, body)).stderr


@pytest.mark.exhaustive
def test_500_epochs_stay_flat(psutil, tmp_path, folder):
    body = """
        from pathlib import Path
        from picklable_transforms._workers.warm.open_files import open_files

        array = np.zeros(1 << 18)

        def footprint():
            files = open_files()
            return sum(files), psutil.Process().memory_info().rss >> 20

        def after(epochs):
            for epoch in range(epochs):
                array[0] += epoch % 2
                next(iter(loader(lambda: torch.tensor(array))))
            rows = {**dict(loader(footprint)), "parent": footprint()}
            return rows, len([*Path(tempfile.gettempdir()).rglob("*")])

        (early, early_names), (late, late_names) = after(100), after(400)
        print(early, late)
        assert early.keys() == late.keys() and early_names == late_names
        for key, (files, megabytes) in late.items():
            assert files <= early[key][0] + 4 and megabytes <= early[key][1] + 32
    """
    run_python(script(tmp_path, body), TMPDIR=str(folder), timeout=1200)
