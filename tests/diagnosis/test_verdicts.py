"""`report.ok` is what iterating the loader really does."""

import functools
import json
import os
from pathlib import Path

import pytest

import picklable_transforms as pt

from ..helpers import PICKLING, START_METHODS, run_python
from ..loading import loader_for
from . import loaders

pytestmark = pytest.mark.slow

# A spawned worker takes seconds, so where there are other methods spawn gets only some rows.
SPAWNED = ["worker info", "torch.Generator", "more tensors than the fork server takes"]
ALL_SPAWNED = "forkserver" not in START_METHODS or os.environ.get("SPAWN_EVERY_ROW")
ROWS = {method: list(loaders.ROWS) for method in [*START_METHODS, "ours"]}
ROWS["spawn"] = ROWS["spawn"] if ALL_SPAWNED else SPAWNED


@functools.cache
def results(method):
    script = Path(loaders.__file__)
    return json.loads(run_python(script, method, *ROWS[method], timeout=1500).stdout)


@pytest.mark.parametrize(("method", "row"), [(it, row) for it in ROWS for row in ROWS[it]])
def test_the_verdict_is_the_real_loaders(method, row):
    result = results(method)[row]
    assert result["ok"] == result["works"], result
    if row in loaders.HEALTHY or (row in loaders.BROKEN and method in ("spawn", "forkserver")):
        assert result["works"] == (row in loaders.HEALTHY)


@pytest.mark.parametrize(
    ("row", "kind", "path"),
    [
        ("a failure to load", "load-failed", "dataset.held"),
        ("a subclass's attribute", "lambda", "dataset.held.note"),
        ("the second worker's init", "worker-failed", "worker_init_fn"),
        ("sys.exit", "crash", "dataset"),
        ("the loader's timeout", "timeout", "dataset"),
        ("a sample that cannot come", "load-failed", "batch"),
        ("torch.Generator", "temporary-tensor", "dataset.held"),
        ("a tensor made by __getstate__", "temporary-tensor", "dataset.held.weights"),
        ("more tensors than descriptors", "too-many-tensors", "dataset.held"),
        ("a lambda in a DataPipe", "lambda", "dataset._datapipe.fn"),
    ],
)
def test_the_cause_of_a_failure(row, kind, path):
    result = results(PICKLING)[row]
    assert result["errors"] == ([] if result["works"] else [[kind, path]])


def test_under_worker_context_only_the_use_of_what_cannot_be_sent_is_an_error():
    def found(read):
        report = pt.diagnose(loader_for((row for row in "ab"), read))
        return [(finding.severity, finding.kind, finding.path) for finding in report.findings]

    assert found(bool) == [("warning", "generator", "dataset.held")]
    assert found(next) == [("error", "generator", "dataset.held")]
