"""The codemod's imports point one way, and its shortcuts only save time."""

import ast
import graphlib
import importlib.util
import sys

from picklable_transforms.codemod.analysis import flow, holders

from ..helpers import ROOT
from .findings import findings
from .test_behaviour import LIFTED, UNSAFE, WRAPPED

LAYERS = ["syntax", "analysis", "fixes", "rules"]


def imports_by_module():
    imports = {}
    for path in (ROOT / "picklable_transforms" / "codemod").rglob("*.py"):
        parts = path.relative_to(ROOT).with_suffix("").parts
        names = imports[".".join(parts).removesuffix(".__init__")] = set()
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                targets = [node.module] if node.module else [alias.name for alias in node.names]
                relative = ("." * node.level + target for target in targets)
                names |= {importlib.util.resolve_name(r, ".".join(parts[:-1])) for r in relative}
    return imports


def test_imports_point_one_way():
    def layer(name):
        folder = name.removeprefix("picklable_transforms.codemod.").partition(".")[0]
        return LAYERS.index(folder) if folder in LAYERS else len(LAYERS)

    imports = imports_by_module()
    graphlib.TopologicalSorter(imports).prepare()  # It raises if there is a circle.
    for importer, names in imports.items():
        assert all(layer(name) <= layer(importer) for name in names if name in imports), importer
        packages = {name.partition(".")[0] for name in names} - sys.stdlib_module_names
        assert packages <= {"picklable_transforms", "tomllib", "tomli"}, importer


def test_the_findings_are_the_same_without_shortcuts(monkeypatch):
    def results():
        sources = (LIFTED | WRAPPED | UNSAFE).values()
        every = (found for source in sources for found in findings(source, standalone=True))
        return [(found.node.lineno, found.message, found.fixability) for found in every]

    def all_in_one_group(self, reads):
        return {None: list(reads)} if reads else {}

    def forgetting(self, origin, facts=flow.Flow.facts):
        self._finished.clear()
        return facts(self, origin)

    expected = results()
    monkeypatch.setattr(holders.Holders, "_by_key", all_in_one_group)
    monkeypatch.setattr(flow.Flow, "facts", forgetting)
    assert results() == expected != []
