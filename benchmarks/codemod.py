"""The codemod against ast.parse, on a tree and on single files, and its time as a file grows.

With folders as arguments, it checks those instead of the installed torchvision and torch.utils.
"""

import importlib.util
import random
import subprocess
import sys
import time
from pathlib import Path

from timing import race, report

from picklable_transforms.codemod import rewrite_source

PARSE = """
import ast, contextlib, pathlib, sys
for root in sys.argv[1:]:
    for file in pathlib.Path(root).rglob("*.py"):
        with contextlib.suppress(SyntaxError):
            ast.parse(file.read_bytes())
"""
CHECK = "-m picklable_transforms from-lambda --no-respect-gitignore --exclude *.ipynb"
FACTORY = """
def make_{0}(size):
    def crop(x):
        return x[:{0}]
    return Compose([crop, lambda x: x * size + {0}])
"""


def against_parsing(roots):
    """Each in a process of its own, from start to exit."""

    def python(*arguments):
        return lambda: subprocess.run([sys.executable, *arguments, *roots], capture_output=True)

    runs = {"ast.parse": python("-c", PARSE), "from-lambda": python(*CHECK.split())}
    count = sum(1 for root in roots for _ in Path(root).rglob("*.py"))
    report(f"{count} files", race(runs, calls=1, rounds=3))


def one_file_at_a_time(root):
    """As a commit hook calls it, beside one run of ast.parse over the whole tree."""

    def seconds(*arguments):
        start = time.perf_counter()
        subprocess.run([sys.executable, *arguments], capture_output=True)
        return time.perf_counter() - start

    files = random.Random(0).sample(sorted(Path(root).rglob("*.py")), 20)
    times, parsing = (
        sorted(seconds(*CHECK.split(), file) for file in files),
        seconds("-c", PARSE, root),
    )
    for label, taken in (("median", times[10]), ("slowest", times[-1])):
        print(f"one of 20 files, {label}: {taken:.2f} s, {taken / parsing:.2f} of parsing the tree")


def as_a_file_grows():
    texts = {count: "".join(map(FACTORY.format, range(count))) for count in (100, 800)}
    runs = {f"{n} factories": lambda text=text: rewrite_source(text) for n, text in texts.items()}
    report("--fix", race(runs, calls=1, rounds=5))


if __name__ == "__main__":
    torch, torchvision = (
        Path(importlib.util.find_spec(name).origin).parent for name in ("torch", "torchvision")
    )
    roots = sys.argv[1:] or [torch / "utils", torchvision]
    against_parsing(roots)
    one_file_at_a_time(roots[-1])
    as_a_file_grows()
