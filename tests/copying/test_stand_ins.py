"""What cannot be sent costs nothing to hold, and any use of it names its path and the cure."""

import operator
import pickle
import sqlite3
import threading

import pytest

from ..helpers import RUN, run_python, write
from ..loading import in_worker

pytestmark = pytest.mark.slow


def rows():
    return (row for row in "ab")


class Unloadable:
    def __init__(self):
        self.rows = rows()

    def __reduce__(self):
        return int, ("no number",)


class HalfLoaded(Unloadable):
    __reduce__ = object.__reduce__

    def __getstate__(self):
        return {"size": 1}

    def __setstate__(self, state):
        raise ValueError("no state")


class Reconnects:
    def __init__(self):
        self.connection, self.cache = sqlite3.connect(":memory:"), {}

    def __getstate__(self):
        return {"cache": {}}

    def __setstate__(self, state):
        self.__init__()


def test_holding_one_is_free():
    held = rows(), sqlite3.connect(":memory:"), Unloadable(), HalfLoaded(), threading.main_thread()
    look = lambda held: [len(held), bool(held[0]), callable(held[0]), held[0] in held[1:]]
    assert in_worker(held, look) == look(held)
    assert in_worker(held[1], lambda held: isinstance(held, sqlite3.Connection))


@pytest.mark.parametrize(
    "use",
    [next, list, str, "{}".format, operator.attrgetter("close"), pickle.dumps, iter],
)
def test_any_use_raises(use):
    read = lambda held: use(held["rows"][0])
    message = r"\[generator\] dataset.held\['rows'\]\[0\]: this generator .*\n  fix: Store a list"
    with pytest.raises(pickle.PicklingError, match=message):
        in_worker({"rows": [rows()]}, read)


@pytest.mark.parametrize(("held", "cause"), [(Unloadable, "no number"), (HalfLoaded, "no state")])
def test_an_object_that_does_not_load(held, cause):
    with pytest.raises(pickle.PicklingError, match=rf"dataset.held: .*ValueError.*{cause}"):
        in_worker(held(), lambda held: held.rows)


def test_an_error_that_the_dataset_hides_is_a_warning():
    def skip_bad_samples(held):
        try:
            return next(held)
        except Exception:
            return "skipped"

    with pytest.warns(RuntimeWarning, match=r"\[generator\] dataset.held"):
        assert in_worker(rows(), skip_bad_samples) == "skipped"


def test_own_pickling_is_used_where_an_attribute_needs_it():
    assert in_worker(Reconnects(), lambda held: held.connection.execute("select 1").fetchall())


ASSIGNMENTS = """
    import cv2, sqlite3
    from torch.utils.data import DataLoader

    def connect():
        return sqlite3.connect(":memory:")

    def prepare():
        PREPARED.execute("create table t (x)")

    ONCE = connect()
    TYPED: object = cv2.BFMatcher(cv2.NORM_L1)
    SET_UP = connect()
    SET_UP.row_factory = sqlite3.Row
    PREPARED = connect()
    REBOUND = connect()
    STARTED = (number for number in range(3))
    PASSED = connect()
    count = len(str(PASSED))
    KEPT = connect()
    kept = Exception(KEPT)
    NORM = cv2.NORM_L1
    STALE = cv2.BFMatcher(NORM)
    NORM = cv2.NORM_L2

    @(lambda function: function())
    def DECORATED():
        return connect()

    def outcome(name):
        try:
            str(globals()[name])
        except Exception as error:
            assert f"] {name}: " in str(error)
            return "missing"
        return type(globals()[name]).__name__

    if __name__ == "__main__":
        REBOUND = connect()
        prepare(), next(STARTED)
        names = "ONCE KEPT DECORATED TYPED SET_UP PREPARED REBOUND STARTED PASSED STALE".split()
        print(*DataLoader(names, None, num_workers=1, collate_fn=outcome))
"""


def test_what_one_assignment_alone_made_is_made_again(tmp_path):
    result = run_python(*RUN, "--method", "spawn", write(tmp_path / "train.py", ASSIGNMENTS))
    assert result.stdout.split() == [*["Connection"] * 3, "BFMatcher", *["missing"] * 6]


ECONOMY = """
    import numpy as np, torch
    import picklable_transforms as pt
    from torch.utils.data import DataLoader

    model, teacher = torch.nn.Linear(1, 1), torch.nn.Linear(1, 1)
    optimiser = torch.optim.SGD(model.parameters())
    history, mean, held = (np.zeros(1 << 20) for _ in range(3))
    trainer, small = {"model": model}, [1]

    def train():
        return model, optimiser, history

    class Centre:
        def __init__(self): self.mean = mean

    STEPS = {"centre": Centre}

    class Data:
        def __init__(self): self.model = held
        def __len__(self): return 1
        def __getitem__(self, index):
            assert STEPS["centre"]().mean[0] == self.model[0] and teacher.eval()
            return [name for name, value in self.__len__.__globals__.items() if "stand-in" in repr(value)]

    print(*next(iter(DataLoader(Data(), None, num_workers=1, multiprocessing_context=pt.worker_context()))))
"""  # noqa: E501


def test_the_scripts_heavy_globals_go_only_if_the_datasets_code_may_name_them(tmp_path):
    script = write(tmp_path / "train.py", ECONOMY)
    assert run_python(script).stdout.split() == ["model", "optimiser", "history", "trainer"]
    write(script, ECONOMY.replace("self.__len__.__globals__", "globals()"))
    assert run_python(script).stdout.split() == []
