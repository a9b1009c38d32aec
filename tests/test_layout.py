"""Imports point one way. Those inside functions and under TYPE_CHECKING count too."""

import ast
import graphlib
import importlib.util
import re
import sys

import pytest

from .helpers import ROOT, run_python
from .source import PACKAGE, forget_trees, trees  # noqa: F401

# From the bottom up, for the package and for its folders that have layers. Names on one level may
# not import each other. The files that a folder's list leaves out are above all that it names.
LAYERS = {
    "": [
        "_collector _compat _stored_names",
        "_workers",
        "codemod",
        "_transforms",
        "detection augment points vision",
        "_helpers",
        "_diagnosis",
        "_cli",
    ],
    "_transforms.": ["values", "checks randomness publishing", "transform", "calling", "imaging"],
    "_workers.": [
        "parts hash_seed worker_loop",
        "handles program",
        "lambdas libraries memory",
        "copying",
        "warm",
        "interpreters",
    ],
    "_diagnosis.": [
        "report places",
        "locations",
        "search",
        "guard trial",
        "differences",
        "comparison",
        "silent repeats",
        "causes",
        "verdict",
        "script",
    ],
    "codemod.": ["syntax", "analysis", "fixes", "rules"],
}
PUBLIC = {"augment", "codemod", "detection", "points", "vision"}


def imported_by(module):
    """The full name of each module that `module` imports."""
    package = f"{PACKAGE}.{module}".rpartition(".")[0]
    for node in ast.walk(trees()[module]):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            for alias in node.names:
                yield name if own_name(name := f"{base}.{alias.name}") else base


def own_name(name):
    """The key of a module in `trees`. The top level has none, as it loads its names lazily."""
    inner = name.removeprefix(f"{PACKAGE}.")
    found = (key for key in (inner, f"{inner}.__init__") if key in trees() and inner != name)
    return next(found, None)


IMPORTS = {module: {*filter(None, map(own_name, imported_by(module)))} for module in trees()}
trees.cache_clear()


def test_there_is_no_circle():
    assert "_transforms.values" in IMPORTS["_transforms.transform"]
    graphlib.TopologicalSorter(IMPORTS).prepare()  # It raises CycleError, which shows the circle.


@pytest.mark.parametrize("folder", LAYERS)
def test_imports_point_down(folder):
    levels = {name: level for level, row in enumerate(LAYERS[folder]) for name in row.split()}

    def part(module):
        return module.removeprefix(folder).partition(".")[0]

    inside = [module for module in IMPORTS if module.startswith(folder)]
    assert set(levels) <= set(map(part, inside))
    upward = [
        f"{importer} imports {imported}"
        for importer in inside
        for imported in IMPORTS[importer].intersection(inside)
        if part(importer) in levels and part(importer) != part(imported)
        if levels.get(part(imported), len(levels)) >= levels[part(importer)]
    ]
    assert upward == []


def test_every_part_has_a_layer_and_a_row_on_the_architecture_page():
    parts = {module.partition(".")[0] for module in trees()} - {"__init__", "__main__"}
    assert parts == set(" ".join(LAYERS[""]).split())
    assert {part for part in parts if not part.startswith("_")} == PUBLIC
    page = (ROOT / "docs" / "architecture.md").read_text("utf-8")
    assert parts <= set(re.findall(r"`(\w+)(?:/|\.py)`", page))


def test_variables_are_named_for_what_they_hold():
    vague = [
        f"{module}:{node.lineno}"
        for module, tree in trees().items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Name) and node.id in ("it", "each")
    ]
    assert vague == []


def test_the_codemod_needs_only_the_standard_library():
    modules = [module for module in trees() if module.startswith("codemod.")]
    packages = {name.partition(".")[0] for module in modules for name in imported_by(module)}
    assert packages - sys.stdlib_module_names - {"tomllib", "tomli"} == {PACKAGE}


@pytest.mark.parametrize(
    ("names", "heavy"),
    [
        (
            "codemod.command, _cli, _workers.interpreters.startup, _workers.libraries.imports",
            {"numpy", "cv2", "torch"},
        ),
        ("_workers.context, _diagnosis.verdict, points", {"cv2", "torch"}),
        ("augment, detection, vision, _helpers.previewing, _helpers.storage", {"torch"}),
    ],
)
def test_importing_leaves_heavy_libraries_alone(names, heavy):
    imports = "".join(f"import {PACKAGE}.{name}\n" for name in names.split(", "))
    loaded = run_python("-c", f"{imports}import sys; print(*sys.modules)").stdout.split()
    assert PACKAGE in loaded
    assert heavy.isdisjoint(loaded)
