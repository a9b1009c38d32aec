import json
import signal
import sys
import textwrap

import pytest

from ..helpers import RUN, run_python, write

SCRIPT = """
    import atexit, sys
    from torch.utils.data import DataLoader
    from sibling import SIZE

    class Sample:
        pass

    class Data:
        def __len__(self): return SIZE
        def __getitem__(self, index): return Sample()

    def main():
        atexit.register(open, "checkpoint", "w"), print("the script's own output")
        train = DataLoader(Data(), None)
        if sys.argv[1:] == ["--format", "broken"]:
            val = DataLoader(Data(), collate_fn=lambda batch: batch)
        try:
            for batch in train:
                pass
        finally:
            open("checkpoint", "w")

"""


def check(folder, source, *arguments, status):
    write(folder / "my project" / "sibling.py", "SIZE = 2")
    write(folder / "my project" / "train me.py", source)
    return run_python("-m", "picklable_transforms", "check", *arguments, cwd=folder, status=status)


GUARDED = SCRIPT + '    if __name__ == "__main__": main()\n'


def test_a_healthy_script_stops_at_its_first_batch(tmp_path):
    result = check(tmp_path, GUARDED, "my project/train me.py", status=0)
    assert "No errors" in result.stdout and "own output" in result.stderr
    assert not (tmp_path / "checkpoint").exists()


def test_every_loader_made_so_far_is_reported(tmp_path):
    arguments = ["--format", "json", "my project/train me.py", "--format", "broken"]
    train, val = json.loads(check(tmp_path, GUARDED, *arguments, status=1).stdout)["loaders"]
    assert (train["ok"], train["location"]["line"]) == (True, 14)
    (found,) = val["findings"]
    assert (found["kind"], found["path"], found["location"]["line"]) == ("lambda", "collate_fn", 16)


def test_a_missing_guard(tmp_path):
    output = check(tmp_path, SCRIPT + "    main()", "my project/train me.py", status=1).stdout
    assert "[no-guard]" in output and "train me.py:23" in output


@pytest.mark.parametrize(
    ("source", "message"),
    [("1 / 0", "ZeroDivisionError"), ("pass", "no DataLoader"), ("(", "cannot run")],
)
def test_errors(tmp_path, source, message):
    assert message in check(tmp_path, source, "my project/train me.py", status=2).stderr


@pytest.mark.slow
def test_a_module(tmp_path):
    write(tmp_path / "sibling.py", "SIZE = 2"), write(tmp_path / "tools" / "train.py", GUARDED)
    output = check(tmp_path, "", "-m", "tools.train", "--format", "broken", status=1).stdout
    assert "No errors" in output and "[lambda] collate_fn" in output


@pytest.mark.slow
def test_following_the_advice_for_code_that_is_not_yours(tmp_path):
    source = SCRIPT + "    main()"
    words = ["my project/train me.py", "--format", "broken"]
    output = check(tmp_path, source, *words, status=1).stdout
    assert "`picklable-transforms run`" in output and "multiprocessing_context" not in output
    run_python(*RUN, *words, cwd=tmp_path)
    assert (tmp_path / "checkpoint").exists()


PRELUDE = """
import multiprocessing, subprocess, sys, threading
import torch
from torch.utils.data import DataLoader, Dataset, Subset

class Rows(Dataset):
    def __init__(self, step=None): self.step = step
    def __len__(self): return 2
    def __getitem__(self, index): return index

def train(*_, loader_class=DataLoader):
    try:
        for batch in loader_class(Rows(lambda x: x)):
            open("trained", "w")
    finally:
        open("trained", "w")
"""


def check_main(folder, body, *options, status):
    source = (
        f'{PRELUDE}\nif __name__ == "__main__":\n{textwrap.indent(textwrap.dedent(body), "    ")}'
    )
    result = check(folder, source, *options, "my project/train me.py", status=status)
    assert not (folder / "trained").exists()
    return result


@pytest.mark.slow
@pytest.mark.parametrize(
    "body",
    [
        "threads = [threading.Thread(target=train) for _ in '12']\n"
        "[each.start() for each in threads], [each.join() for each in threads]",
        "torch.multiprocessing.spawn(train, nprocs=2)",
        "process = multiprocessing.Process(target=train); process.start(); process.join()",
        "train() if sys.argv[1:] else subprocess.run([sys.executable, __file__, 'rank'])",
        "class Own(DataLoader):\n  def __iter__(self): yield 1\ntrain(loader_class=Own)",
    ],
    ids=["threads", "ranks", "process", "subprocess", "own iteration"],
)
def test_a_script_never_trains(body, tmp_path):
    output = check_main(tmp_path, f"{body}\nopen('trained', 'w')", status=1).stdout
    assert output.count("error [lambda] dataset.step") == 1
    assert "Rows, in the DataLoader made at" in output and "train me.py:12\n" in output


def test_a_script_that_trains_without_a_loader_stops_at_its_first_step(tmp_path):
    body = """
        weight = torch.ones(1, requires_grad=True)
        optimizer = torch.optim.SGD([weight], 0.1)
        optimizer.step(), print("an empty step passes")
        weight.sum().backward(), optimizer.step(), open("trained", "w")
    """
    errors = check_main(tmp_path, body, status=2).stderr
    assert "an empty step passes" in errors and "no DataLoader" in errors


@pytest.mark.slow
def test_what_has_no_loader_yet_is_checked_or_named(tmp_path):
    body = """
        whole, later = Rows(), Rows(sys)
        next(iter(DataLoader(Subset(whole, [0]))))
        DataLoader(later)
    """
    result = json.loads(check_main(tmp_path, body, "--format", "json", status=1).stdout)
    entries = [(it["dataset"], it["has_loader"], it["ok"]) for it in result["loaders"]]
    assert entries == [("Subset of Rows", True, True), ("Rows", False, False)]
    assert [text.rpartition(":")[2][:2] for text in result["unchecked"]] == ["21"]


def test_a_finding_is_printed_once(tmp_path):
    body = """
        rows = Rows(lambda x: x)
        first, copy, part = DataLoader(rows), DataLoader(rows, 2), DataLoader(Subset(rows, [0]))
        iter(first)
    """
    output = check_main(tmp_path, body, status=1).stdout
    assert output.count("[lambda]") == 1
    assert output.count("in the DataLoader") == output.count("Workers would fail") == 2


@pytest.mark.slow
def test_a_dataset_need_not_derive_from_torchs_or_have_integer_keys(tmp_path):
    body = """
        evaluation, by_name = Plain(lambda x: x), Plain({"a": 1})
        iter(DataLoader(Rows()))
    """
    plain = """
        class Plain:
            def __init__(self, held): self.held = held
            def __len__(self): return 1
            def __getitem__(self, key): return self.held[key]
    """
    write(tmp_path / "my project" / "plain.py", plain)
    body = "from plain import Plain" + textwrap.dedent(body)
    result = json.loads(check_main(tmp_path, body, "--format", "json", status=1).stdout)
    findings = [
        (it["kind"], it["severity"]) for each in result["loaders"] for it in each["findings"]
    ]
    assert sorted(findings) == [("lambda", "error"), ("worker-failed", "warning")]
    assert result["stopped_at"]["line"] == 20


@pytest.mark.slow
def test_it_says_where_it_stopped_a_script(tmp_path):
    stopped = check_main(tmp_path, "iter(DataLoader(Rows()))", status=0).stdout
    assert "train me.py:18. Any dataset that it would make later was not seen." in stopped
    assert "was stopped" not in check_main(tmp_path, "DataLoader(Rows())", status=0).stdout


TRAINS_AS_IT_IS_IMPORTED = """
    from torch.utils.data import DataLoader
    import picklable_transforms as pt

    class Rows:
        def __len__(self): return 1
        def __getitem__(self, index): return index

    loader = DataLoader(Rows())
    {}
    for batch in loader:
        open("trained", "w")
"""


@pytest.mark.slow
@pytest.mark.parametrize("guard", ["if __name__ == '__main__': ", ""])
@pytest.mark.parametrize(("line", "number"), [("pass", 10), ("pt.assert_picklable(loader)", 9)])
def test_a_trial_worker_does_not_import_a_module_that_trains(guard, line, number, tmp_path):
    write(tmp_path / "training.py", TRAINS_AS_IT_IS_IMPORTED.format(line))
    write(tmp_path / "main.py", f"{guard}import training")
    command = ["-m", "picklable_transforms", "check"] if line == "pass" else []
    result = run_python(*command, "main.py", cwd=tmp_path, status=1)
    output = result.stdout + result.stderr
    assert "[no-guard] training:" in output and f"training.py:{number}\n" in output
    assert not (tmp_path / "trained").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="a signal there ends the process at once")
def test_the_scripts_signal_handlers_do_not_run(tmp_path):
    body = """
        import os, signal
        signal.signal(signal.SIGTERM, lambda *_: open("trained", "w"))
        class Preempted:
            def __iter__(self): os.kill(os.getpid(), signal.SIGTERM)
        iter(DataLoader(Rows(), sampler=Preempted()))
    """
    check_main(tmp_path, body, status=-signal.SIGTERM)


INNER = """
    from torch.utils.data import DataLoader

    class Centred:
        def __init__(self, **options):
            self.mean = sum(float(batch) for batch in DataLoader([1.0, 3.0], **options)) / 2
        def __len__(self): return 2
        def __getitem__(self, index): return index - self.mean

    if __name__ == "__main__":
        next(iter(DataLoader(Centred({}), num_workers=1)))
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "verdicts"),
    [
        ("collate_fn=lambda batch: batch[0]", [("Centred", True)]),
        ("num_workers=1", [("list", True), ("Centred", True)]),
        ("num_workers=1, collate_fn=lambda batch: batch[0]", [("list", False)]),
    ],
)
def test_a_loader_in_a_constructor_counts_only_if_it_has_workers(options, verdicts, tmp_path):
    status = int(not all(is_ok for _, is_ok in verdicts))
    words = "--format", "json", "my project/train me.py"
    result = json.loads(check(tmp_path, INNER.format(options), *words, status=status).stdout)
    found = [(entry["dataset"], entry["ok"]) for entry in result["loaders"]]
    assert found == verdicts and result["unchecked"] == []
