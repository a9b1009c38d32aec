import json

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


def test_a_module(tmp_path):
    write(tmp_path / "sibling.py", "SIZE = 2"), write(tmp_path / "tools" / "train.py", GUARDED)
    output = check(tmp_path, "", "-m", "tools.train", "--format", "broken", status=1).stdout
    assert "No errors" in output and "[lambda] collate_fn" in output


def test_following_the_advice_for_code_that_is_not_yours(tmp_path):
    source = SCRIPT + "    main()"
    words = ["my project/train me.py", "--format", "broken"]
    output = check(tmp_path, source, *words, status=1).stdout
    assert "`picklable-transforms run`" in output and "multiprocessing_context" not in output
    run_python(*RUN, *words, cwd=tmp_path)
    assert (tmp_path / "checkpoint").exists()
