"""The codemod against ast.parse, and its time as a file grows.

With folders as arguments, it checks those instead of the installed torchvision and torch.utils.
"""

import ast
import contextlib
import gc
import importlib.util
import sys
import warnings
from pathlib import Path

from timing import race, report

from picklable_transforms.codemod import rewrite_source
from picklable_transforms.codemod.command import run
from picklable_transforms.codemod.rules.finding import Options
from picklable_transforms.codemod.search import Search
from picklable_transforms.codemod.settings import Settings

FACTORY = """
def make_{0}(size):
    def crop(x):
        return x[:{0}]
    return Compose([crop, lambda x: x * size + {0}])
"""


def against_parsing(roots):
    search = Search(Settings(Path.cwd()), [])
    files = [file for file in search.files(roots) if file.suffix == ".py"]

    def parse():
        for file in files:
            with contextlib.suppress(SyntaxError):
                ast.parse(file.read_bytes())

    def check():
        run(roots, Search(Settings(Path.cwd()), ["*.ipynb"]), Options(is_whole=True), False, False)
        gc.collect()  # Freeing the trees counts, as it does for ast.parse.

    times = race({"ast.parse": parse, "from-lambda": check}, calls=1, rounds=5)
    report(f"{len(files)} files", times)


def as_a_file_grows():
    texts = {count: "".join(map(FACTORY.format, range(count))) for count in (100, 800)}
    runs = {f"{n} factories": lambda text=text: rewrite_source(text) for n, text in texts.items()}
    report("--fix", race(runs, calls=1, rounds=5))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    torch, torchvision = (
        Path(importlib.util.find_spec(name).origin).parent for name in ("torch", "torchvision")
    )
    against_parsing(sys.argv[1:] or [str(torch / "utils"), str(torchvision)])
    as_a_file_grows()
