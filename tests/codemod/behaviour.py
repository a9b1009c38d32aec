"""The oracle: a program's result before the rewrite, and after it through pickle.

A case defines `build()`, whose result is called with 3. The rewritten case is built in one
process, and called in another.
"""

import json
import re
import textwrap
from pathlib import Path
from typing import NamedTuple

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

    class Lambda:
        def __init__(self, function):
            assert isinstance(function, types.LambdaType)
            self.function = function
        def __call__(self, x): return self.function(x)

    class Dataset:
        def __len__(self): return 4
        def __getitem__(self, index): return index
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

    sys.path.insert(0, ".")
    action, count = globals()[sys.argv[1]], int(sys.argv[2])
    print(json.dumps([outcome(lambda: action(f"case_{index}")) for index in range(count)]))
"""


class Outcome(NamedTuple):
    expected: str
    pickled_before: bool
    called: str  # After the rewrite, without pickle.
    sent: str  # After the rewrite, through pickle.
    source: str


def source_of(case):
    return PRELUDE + textwrap.dedent(case).lstrip("\n")


def cases_in(name):
    """By title, from a file of cases that each start with `=== title`."""
    text = (Path(__file__).parent / name).read_text("utf-8")
    _, *parts = re.split(r"^=== (.*)\n", text, flags=re.MULTILINE)
    cases = dict(zip(parts[::2], parts[1::2], strict=True))
    assert 0 < len(cases) == len(parts) // 2, f"{name} has no cases, or repeats a title"
    return cases


def run_before_and_after(folder, sources, *flags):
    """The command's report, and an Outcome for each source."""
    project, driver = folder / "project", write(folder / "driver.py", DRIVER)
    write(project / "kit.py", KIT)
    paths = [write(project / f"case_{index}.py", text) for index, text in enumerate(sources)]

    def drive(action):
        return json.loads(run_python("-B", driver, action, len(paths), cwd=project).stdout)

    expected, pickled_before = drive("call"), [result == "None" for result in drive("dump")]
    command = "-m", "picklable_transforms", "from-lambda", "--fix", "--format", "json", "."
    report = json.loads(run_python(*command, *flags, cwd=project, status=None).stdout)
    assert not report["errors"]
    called, dumped, loaded = drive("call"), drive("dump"), drive("load")
    sent = [load if dump == "None" else dump for dump, load in zip(dumped, loaded, strict=True)]
    fixed = [path.read_text("utf-8") for path in paths]
    return report, list(map(Outcome, expected, pickled_before, called, sent, fixed))
