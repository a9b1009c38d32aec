"""A fix is safe only if the worker then sees the globals that it saw under fork."""

import pytest

from picklable_transforms.cli import main

from ..helpers import run_python, write

CONFIG = """
    import random
    SCALE, PAD, table = 1, object(), {"k": 1}
    rng = random.Random(0)
    order = random.sample(range(9), 9)
    class Settings:
        k = 1
    def helper(x):
        return x * table["k"]
    STEPS = {}
    def register(step):
        STEPS[step.__name__] = step
        return step
    @register
    def by_name(name):
        return STEPS[name]
    def jitter(x, generator):
        return x + generator.random()
"""
STEPS = """
    import os, config
    from config import PAD, Settings, helper, jitter, order, rng, table
    def make():
        return Compose([lambda x: {}])
"""
MAIN = """
    import os, config, steps
    from config import *
    def start(worker):
        {in_worker}
    if __name__ == "__main__":
        {in_parent}
        DataLoader(MyDataset(steps.make()), worker_init_fn=start)
"""


@pytest.mark.parametrize(
    ("body", "in_parent", "in_worker", "result"),
    [
        ("helper(config.SCALE * Settings.k)", "print(table, config.SCALE)", "pass", "lifted"),
        ("jitter(x, rng)", "pass", "rng.seed(worker)", "lifted"),
        ("config.by_name(x)", "pass", "pass", "lifted"),
        ("table['k']", "pass", "table['k'] = worker", "lifted"),
        ("os.environ['K']", "os.environ['K'] = '1'", "pass", "lifted"),
        ("table['k']", "table['k'] = 2", "pass", "wrapped"),
        ("table['k']", "config.table.update(k=2)", "pass", "wrapped"),
        ("jitter(x, rng)", "rng.seed(1)", "pass", "wrapped"),
        ("order[x]", "pass", "pass", "wrapped"),
        ("x is PAD", "print(PAD)", "pass", "wrapped"),
        ("config.SCALE", "config.SCALE = 2", "pass", "left"),
        ("config.table['k']", "table['k'] = 2", "pass", "left"),
        ("Settings.k", "Settings.k = 2", "pass", "left"),
        ("helper(x)", "table['k'] = 2", "pass", "left"),
        ("rng.random()", "rng.seed(1)", "jitter(0, rng)", "left"),
        ("x is PAD", "print(PAD)", "print(PAD)", "left"),
    ],
)
def test_how_a_lambda_that_reads_a_global_is_fixed(body, in_parent, in_worker, result, tmp_path):
    write(tmp_path / "config.py", CONFIG)
    write(tmp_path / "main.py", MAIN.format(in_parent=in_parent, in_worker=in_worker))
    steps = write(tmp_path / "steps.py", STEPS.format(body))
    assert main(["from-lambda", "--fix", str(tmp_path)]) == (result == "left")
    fixed = steps.read_text()
    assert ("from_lambda" in fixed, "lambda x" in fixed) == (
        result == "wrapped",
        result != "lifted",
    )


def test_a_lambda_that_only_forwards_still_sees_a_patch_from_another_file(tmp_path):
    steps = """
        def scale(x):
            return x
        def make():
            return Compose([lambda x: scale(x)])
    """
    main_file = """
        import steps
        steps.Compose = list
        pipeline = steps.make()
        steps.scale = abs
        print(pipeline[0](-1))
        def train():
            return DataLoader(MyDataset(pipeline))
    """
    path, script = write(tmp_path / "steps.py", steps), write(tmp_path / "main.py", main_file)
    assert run_python(script).stdout.strip() == "1"
    assert main(["from-lambda", "--fix", str(tmp_path)]) == 0
    assert "lambda x" not in path.read_text()
    assert run_python(script).stdout.strip() == "1"
