"""The codemod against ast.parse, on the installed torchvision and torch.utils."""

import ast
import importlib.util
from pathlib import Path

from timing import race, report

from picklable_transforms.codemod.command import Run
from picklable_transforms.codemod.findings import Options

if __name__ == "__main__":
    torch, torchvision = (
        Path(importlib.util.find_spec(name).origin).parent for name in ("torch", "torchvision")
    )
    roots = [torch / "utils", torchvision]
    files = [file for root in roots for file in root.rglob("*.py")]

    def parse():
        for file in files:
            ast.parse(file.read_bytes())

    def check():
        Run(Options(), fix=False, diff=False).process(roots, [])

    report(
        f"{len(files)} files", race({"ast.parse": parse, "from-lambda": check}, calls=1, rounds=5)
    )
