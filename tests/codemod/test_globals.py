"""A fix is safe only if a spawned worker then computes what a forked one did."""

import multiprocessing

import pytest

from picklable_transforms._cli import main

from ..helpers import run_python, write

CONFIG = """
    import argparse, functools, math, os, random, threading, time
    SCALE = 1
    ROOT = math.sqrt(4)
    PAD = object()
    table = {"k": 1}
    rng = random.Random(0)
    generators = [rng]
    own_rng = random.Random(0)
    order = list(range(20))
    random.shuffle(order)
    def draw():
        return [random.random()]
    weights = draw()
    words = list({"a", "b", "c", "d", "e", "f", "g", "h"})
    letters = set("abcdefgh")
    index = {letter: number for number, letter in enumerate(letters)}
    options = argparse.Namespace(k=1)
    mode = os.environ.get("MODE")
    lock = threading.Lock()
    rows = [1]
    def grow(given):
        given += [2]
    def shift(x, by=random.random()):
        return x + by
    @functools.cache
    def once():
        return random.random()
    class Scaler:
        def __call__(self, x):
            return x * SCALE
    scaler = Scaler()
    scaled = functools.partial(Scaler())
    class Settings:
        k = 1
        started = time.time()
    def helper(x):
        return x * table["k"]
    def weighted(x):
        return x * weights[0]
    def reseed_all():
        for generator in generators:
            generator.seed(7)
    HELPERS = [helper]
    STEPS = {}
    def register(step):
        STEPS[step.__name__] = step
        return step
    @register
    def by_name(name):
        return STEPS[name].__name__
"""
STEPS = """
    import os, config
    from config import PAD, ROOT, Settings, helper, order, own_rng, rng, table, weighted, words
    from config import index, lock, mode, once, options, rows, scaled, scaler, shift
    def make():
        return lambda x: {}
"""
# A forked child and a spawned one of the same parent, so that both start from the same draws.
MAIN = """
    import multiprocessing, os, sys, config, steps
    from unittest import mock
    from config import *
    class Task:
        def __init__(self, step):
            self.step = step
        def __call__(self):
            {in_worker}
            print(self.step(3))
    if __name__ == "__main__":
        {in_parent}
        for method in ("fork", "spawn"):
            child = multiprocessing.get_context(method).Process(target=Task(steps.make()))
            child.start(), child.join()
"""


@pytest.mark.parametrize(
    ("body", "in_parent", "in_worker", "result"),
    [
        ("helper(config.SCALE * Settings.k) * ROOT", "len(table), config.SCALE", "pass", "lifted"),
        ("config.by_name('by_name')", "pass", "pass", "lifted"),
        ("table['k']", "pass", "table['k'] = 5", "lifted"),
        ("os.environ['K']", "os.environ['K'] = '1'", "pass", "lifted"),
        ("table['k']", "table['k'] = 2", "pass", "left"),  # `helper` would see the other table.
        ("order[x:]", "pass", "pass", "carried"),
        ("words[x:]", "pass", "pass", "carried"),
        ("own_rng.random()", "own_rng.random()", "pass", "carried"),
        ("index", "pass", "pass", "carried"),
        ("options.k", "vars(options).update(k=9)", "pass", "carried"),
        ("rows[:]", "grow(rows)", "pass", "carried"),
        ("mode", "os.environ['MODE'] = 'late'", "pass", "carried"),
        ("lock.locked()", "pass", "pass", "lifted"),
        ("scaler(x) + 1", "config.SCALE = 2", "pass", "left"),
        ("scaled(x) + 1", "config.SCALE = 2", "pass", "left"),
        ("shift(x) + 1", "pass", "pass", "left"),
        ("once()", "once()", "pass", "left"),
        ("config.by_name('plugin')", "import plugin", "pass", "left"),
        ("x is PAD", "pass", "pass", "carried"),
        ("x * ROOT", "steps.ROOT = 5", "pass", "wrapped"),
        ("x * ROOT", "setattr(steps, 'root'.upper(), 5)", "pass", "wrapped"),
        ("x * ROOT", "mock.patch('steps.ROOT', 5).start()", "pass", "wrapped"),
        ("x * ROOT", "vars(steps).update(ROOT=5)", "pass", "wrapped"),
        ("config.SCALE", "config.SCALE = 2", "pass", "left"),
        ("config.table['k']", "table['k'] = 2", "pass", "left"),
        ("Settings.k", "Settings.k = 2", "pass", "left"),
        ("Settings.started", "pass", "pass", "left"),
        ("helper(x)", "table.update(k=2)", "pass", "left"),
        ("weighted(x)", "pass", "pass", "left"),
        ("own_rng.random()", "pass", "own_rng.seed(1)", "left"),
        ("rng.random()", "pass", "reseed_all()", "left"),
    ],
)
def test_a_lambda_that_reads_a_global(body, in_parent, in_worker, result, tmp_path):
    write(tmp_path / "config.py", CONFIG)
    if "plugin" in body:
        write(tmp_path / "plugin.py", "import config\n@config.register\ndef plugin(): pass\n")
    script = write(tmp_path / "main.py", MAIN.format(in_parent=in_parent, in_worker=in_worker))
    steps = write(tmp_path / "steps.py", STEPS.format(body))
    assert main(["from-lambda", "--fix", str(steps)]) == (result == "left")
    marks = {"wrapped": "from_lambda(", "left": "lambda x", "carried": "partial(", "lifted": ""}
    assert next(kind for kind, mark in marks.items() if mark in steps.read_text()) == result
    if result != "left" and "fork" in multiprocessing.get_all_start_methods():
        forked, spawned = run_python(script, PYTHONHASHSEED="random").stdout.splitlines()
        assert spawned == forked


@pytest.mark.parametrize(("value", "status"), [("3", 0), ("random.Random(0)", 1)])
def test_a_task_of_a_pool_takes_no_state_along(value, status, tmp_path):
    source = f"""
        import multiprocessing, random
        if __name__ == "__main__":
            kept = {value}
            def job(number):
                return number, kept
            multiprocessing.Pool().map(job, range(3))
    """
    assert main(["from-lambda", "--fix", str(write(tmp_path / "main.py", source))]) == status
