"""Finding the object behind a trial's failure, or behind what it has seen of the pickle."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from .._compat import is_instance
from .._transforms.values import is_tensor
from .._workers.handles.table import advice_on
from .._workers.parts import Call
from .._workers.program.by_name import is_definition
from .._workers.queue import RETURN_PLAIN_DATA
from . import locations, silent
from .comparison import Comparison
from .report import Finding
from .search.advice import findings_for, or_run
from .search.blame import blame
from .search.culprits import searching
from .search.graph import Node, walk
from .search.rules import LARGE_BYTES, Problem, Rules
from .trial.observer import Observer
from .trial.plan import TrialPlan, layers_of
from .trial.running import RECEIVING, STARTING, Outcome, run_trial
from .trial.worker import (
    COLLATING,
    FETCHING,
    IMPORTING,
    INITIALISING,
    LOADING,
    SENDING,
    Failure,
    note_progress,
)

if TYPE_CHECKING:
    from torch import Tensor
    from torch.multiprocessing.reductions import StorageWeakRef

# Fewer storages than this exhaust neither the usual limit on descriptors nor the fork server's.
_MANY_STORAGES = 200
_STUCK_IN_IMPORT = (
    "Each worker runs the script's top level again. Put what must happen only once, such as taking "
    "a lock or reading arguments, under the `__main__` guard. If importing is only slow, "
    "raise the timeout."
)
_DEFAULT_COLLATE = (
    "Make the dataset return plain data: tensors, arrays, numbers and strings, of the same shapes "
    "in every sample. torch's default collate_fn takes nothing else. Or pass one of your own."
)
_JOIN = (
    "Join them in one tensor, which workers share: torch.from_numpy(np.stack(arrays)). If their "
    "shapes differ, store np.concatenate of the flat arrays as a tensor, with their offsets."
)
_WRONG_KEY = re.compile(r"^KeyError .*: \d+$|^(Type|Attribute)Error .*\bint\b")
_OTHER_KEYS = (
    "The index was a guess. If the dataset has other keys, diagnose a loader with sampler=[a_key]."
)


def explain(failure: Failure, comparison: Comparison, losses: list[Finding]) -> list[Finding]:
    """The findings for a failed trial, on the object that caused it where that can be found."""
    plan, copies = comparison.plan, comparison.actual.copies
    if plan.loader is None:
        failure = failure._replace(findings=[_of_the_roots(failure, plan)])
    first = failure.findings[0]
    if copies.has_failed or (failure.stage == STARTING and copies.count > _MANY_STORAGES):
        return _too_many_tensors(plan, first)
    if failure.stage in (STARTING, LOADING) and copies.has_temporaries:
        return _findings(list(_temporary_tensors(plan)), plan) or failure.findings
    if first.kind == "load-failed" and failure.stage == LOADING and not plan.forks:
        return _unloadable(plan, comparison.timeout) or failure.findings
    if first.kind == "worker-failed":
        return _raised_in_worker(failure, comparison, losses)
    if first.path.startswith("batch"):
        return [_about_samples(found, plan, RETURN_PLAIN_DATA) for found in failure.findings]
    if failure.stage == IMPORTING and comparison.expected and first.kind != "no-guard":
        return [replace(first, advice=or_run(_STUCK_IN_IMPORT))]
    return failure.findings


def _of_the_roots(failure: Failure, plan: TrialPlan) -> Finding:
    """Most stages are named for a loader's parts."""
    names = {INITIALISING: "initializer", SENDING: "result", RECEIVING: "result"}
    return replace(failure.findings[0], path=names.get(failure.stage, next(iter(plan.roots))))


def _raised_in_worker(
    failure: Failure, comparison: Comparison, losses: list[Finding]
) -> list[Finding]:
    """The finding for an error in the user's code, with its likely causes."""
    (found,), plan = failure.findings, comparison.plan
    if comparison.expected and plan.is_plain:  # The code is right, and the worker lacks something.
        causes = silent.likely_causes(comparison, losses) or silent.library_causes(comparison)
        return [silent.with_causes(found, causes, comparison), *causes]
    if failure.stage == FETCHING and plan.guesses_key and _WRONG_KEY.search(found.message):
        return [replace(found, severity="warning", advice=_OTHER_KEYS)]
    collate_fn = plan.roots.get("collate_fn")
    if failure.stage == COLLATING and getattr(collate_fn, "__name__", "") == "default_collate":
        return [_about_samples(found, plan, _DEFAULT_COLLATE)]
    return [found]


def _about_samples(found: Finding, plan: TrialPlan, advice: str) -> Finding:
    """`found`, by default with `advice` and at the method that makes the samples."""
    line = locations.of_samples(layers_of(plan.roots["dataset"])[-1])
    return replace(found, location=found.location or line, advice=found.advice or advice)


def _findings(found: list[tuple[Node, Problem]], plan: TrialPlan) -> list[Finding]:
    return findings_for(blame(found), plan.roots, plan.by_value)


def _nodes(plan: TrialPlan, repeats: list[Node] | None = None) -> list[Node]:
    with searching():
        on_repeat = None if repeats is None else repeats.append
        return [node for node, _ in walk(plan.roots, Rules(plan.by_value), on_repeat)]


def _too_many_tensors(plan: TrialPlan, failure: Finding) -> list[Finding]:
    tensors = {_storage_key(node.obj): node for node in _nodes(plan) if is_tensor(node.obj)}
    holder = _holder_of_most([(node, 1) for node in tensors.values()])
    message = (
        f"tensors with {len(tensors)} separate storages, which each need shared memory and an open "
        f"file: {failure.message}"
    )
    problem = Problem("too-many-tensors", message)
    return _findings([(holder, problem)], plan) if holder else [failure]


def large_pickle(outcome: Outcome, plan: TrialPlan, known: list[Finding]) -> list[Finding]:
    """A warning if many small things add up to as much as one large array."""
    size = outcome.copies.pickled_bytes
    if size < LARGE_BYTES or any(found.kind in ("large-array", "memmap") for found in known):
        return []
    nodes = _nodes(plan)
    arrays = [(node, node.obj.nbytes) for node in nodes if isinstance(node.obj, np.ndarray)]
    is_in_arrays = sum(weight for _, weight in arrays) * 2 > size
    name, root = next(iter(plan.roots.items()))
    holder = (is_in_arrays and _holder_of_most(arrays)) or Node(root, None, name)
    what = f"{len(arrays)} arrays" if is_in_arrays else "its contents"
    message = f"{what}, {size / 1e6:.0f} MB in all, are copied into every worker"
    return _findings([(holder, Problem("large-array", message, None, "warning", _JOIN))], plan)


def stale_views(outcome: Outcome, plan: TrialPlan) -> list[Finding]:
    """A trial cannot show these, as it would have to spoil the user's array."""
    stale = outcome.copies.stale_views
    message = "a view of a tensor that is sent too; torch moves that, and frees the view's memory"
    nodes = (node for node in _nodes(plan) if id(node.obj) in stale) if stale else ()
    return _findings([(node, Problem("stale-view", message)) for node in nodes], plan)


def _holder_of_most(weighted: list[tuple[Node, int]]) -> Node | None:
    """The deepest object that holds more than half of the weight."""
    lineages = [(node.lineage(), weight) for node, weight in weighted]
    totals: Counter[int] = Counter()
    for lineage, weight in lineages:
        totals.update(dict.fromkeys(map(id, lineage), weight))
    half = sum(weight for _, weight in weighted) / 2
    holders = (node for lineage, _ in lineages for node in lineage if totals[id(node)] > half)
    return max(holders, key=lambda node: len(node.lineage()), default=None)


def _storage_key(tensor: Tensor) -> StorageWeakRef | None:
    from torch.multiprocessing.reductions import StorageWeakRef

    try:
        return StorageWeakRef(tensor.untyped_storage())
    except RuntimeError:  # A sparse tensor has no single storage.
        return None


def _temporary_tensors(plan: TrialPlan) -> Iterator[tuple[Node, Problem]]:
    """The objects whose pickle makes a tensor, which is freed before the worker can map it."""
    for node in _nodes(plan):
        if is_instance(node.obj, "torch", "Generator"):
            message = "a torch.Generator, whose state is gone before a worker can load it"
            yield node, Problem("temporary-tensor", message, advice=advice_on(type(node.obj)))
    # A second walk meets the same lasting tensors, and new temporary ones.
    first, second = ([node for node in _nodes(plan) if is_tensor(node.obj)] for _ in range(2))
    lasting = {_storage_key(node.obj) for node in first}
    for node in second:
        if _storage_key(node.obj) not in lasting:
            message = "its pickle makes a new tensor, which is gone before a worker can load it"
            yield node, Problem("temporary-tensor", message)


def _unloadable(plan: TrialPlan, timeout: float) -> list[Finding]:
    """Find the object that fails to load, by having one more worker load them one by one."""
    nodes = _inner_ones_first(plan)
    steps = [(Call(note_progress, index), node.obj) for index, node in enumerate(nodes)]
    one_by_one = TrialPlan({"obj": steps}, plan.context, unguarded=plan.unguarded)
    failure = run_trial(one_by_one, Observer(), timeout).failure
    if not failure or failure.progress is None:
        return []
    found = failure.findings[0]
    problem = Problem(found.kind, found.message, found.location)
    return _findings([(nodes[failure.progress], problem)], plan)


def _inner_ones_first(plan: TrialPlan) -> list[Node]:
    """The objects in the order to load them in: each before its holder.

    An object that links to another branch comes late, since loading it loads that branch too.
    """
    repeats: list[Node] = []
    reachable = (node for node in _nodes(plan, repeats) if not node.is_only_in_pickle)
    nodes = [node for node in reachable if not is_tensor(node.obj)]
    links = (node for node in repeats if not (node.is_only_in_pickle or is_definition(node.obj)))
    linked = {id(node) for link in links for node in link.lineage()}
    nodes.reverse()
    return sorted(nodes, key=lambda node: id(node) in linked)
