"""The oracle: a program's result before the rewrite, and after it through pickle.

A case defines `build()`, whose result is called with 3. The rewritten case is built in one
process, and called in another.
"""

import json
import textwrap

from picklable_transforms.codemod import rewrite_source

from ..helpers import run_python, write

PRELUDE = """\
from kit import Compose, DataLoader, Dataset, Lambda


"""

KIT = """
    import types

    class Compose:
        def __init__(self, steps): self.steps = steps
        def __call__(self, x):
            for step in self.steps:
                x = step(x)
            return x

    class Lambda(Compose):
        def __init__(self, function):
            assert isinstance(function, types.LambdaType)
            self.steps = [function]

    class Dataset:
        def __call__(self, index): return self[index]

    class DataLoader(Compose):
        def __init__(self, dataset=None, **functions): self.steps = list(functions.values())
"""

DRIVER = """
    import importlib, json, pathlib, pickle, sys

    def outcome(action):
        try:
            return repr(action())
        except Exception as error:
            return f"raised {error!r}"

    def call(name):
        return importlib.import_module(name).build()(3)

    def dump(name):
        pathlib.Path(name).write_bytes(pickle.dumps(importlib.import_module(name).build()))

    def load(name):
        return pickle.loads(pathlib.Path(name).read_bytes())(3)

    action, names = globals()[sys.argv[1]], sys.argv[2:]
    print(json.dumps([outcome(lambda: action(name)) for name in names]))
"""


def source_of(case):
    return PRELUDE + textwrap.dedent(case).lstrip("\n")


def run_before_and_after(folder, sources, **options):
    """For each source: its result, whether it pickled, and its result after the rewrite."""
    write(folder / "kit.py", KIT)
    write(folder / "driver.py", DRIVER)
    for index, source in enumerate(sources):
        write(folder / f"before_{index}.py", source)
        write(folder / f"after_{index}.py", rewrite_source(source, **options))

    def drive(action, prefix):
        names = [f"{prefix}_{index}" for index in range(len(sources))]
        return json.loads(run_python("driver.py", action, *names, cwd=folder).stdout)

    expected, pickled = drive("call", "before"), drive("dump", "before")
    dumped, loaded = drive("dump", "after"), drive("load", "after")
    actual = [
        result if dump == "None" else dump for dump, result in zip(dumped, loaded, strict=True)
    ]
    return list(zip(expected, [result == "None" for result in pickled], actual, strict=True))
