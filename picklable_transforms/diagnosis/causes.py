"""Finding the object behind a trial's failure to start or to load."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ..core.values import is_tensor
from ..handles.row import Call, is_instance
from ..handles.table import advice_on
from ..transport.by_name import is_definition
from . import locations
from .advice import RETURN_PLAIN_DATA, findings_for, or_run
from .blame import blame
from .graph import Node, walk
from .loaders import Subject, layers_of
from .observer import Observer
from .report import FIXES, Finding
from .rules import Problem, Rules
from .search import searching
from .trial import STARTING, Outcome, run_trial
from .trial_worker import LOADING, Failure, note_progress

# Fewer storages than this exhaust neither the usual limit on descriptors nor the fork server's.
_MANY_STORAGES = 200
_ONLY_IN_WORKERS = (
    "If it happens only in workers, they lack something that the script sets under its `__main__` "
    "guard or at run time: store that on the dataset."
)


def explain(failure: Failure, outcome: Outcome, subject: Subject, timeout: float) -> list[Finding]:
    if "obj" in subject.roots:
        failure = failure._replace(findings=[replace(failure.findings[0], path="obj")])
    first, copies = failure.findings[0], outcome.copies
    if copies.has_failed or (failure.stage == STARTING and copies.count > _MANY_STORAGES):
        return _too_many_tensors(subject, first)
    if failure.stage in (STARTING, LOADING) and copies.has_temporaries:
        return _findings(list(_temporary_tensors(subject)), subject) or failure.findings
    if first.kind == "load-failed" and failure.stage == LOADING and not subject.forks:
        return _unloadable(subject, timeout) or failure.findings
    if first.kind == "worker-failed" and not subject.by_value and not subject.forks:
        return [replace(first, advice=or_run(f"{FIXES[first.kind]} {_ONLY_IN_WORKERS}"))]
    if first.path.startswith("batch"):
        line = locations.of_samples(layers_of(subject.roots["dataset"])[-1])
        return [
            replace(it, location=it.location or line, advice=it.advice or RETURN_PLAIN_DATA)
            for it in failure.findings
        ]
    return failure.findings


def _findings(found: list[tuple[Node, Problem]], subject: Subject) -> list[Finding]:
    return findings_for(blame(found), subject.roots, subject.by_value)


def _nodes(subject: Subject, repeats: list[Node] | None = None) -> list[Node]:
    with searching():
        on_repeat = None if repeats is None else repeats.append
        return [node for node, _ in walk(subject.roots, Rules(subject.by_value), on_repeat)]


def _too_many_tensors(subject: Subject, failure: Finding) -> list[Finding]:
    """The culprit is the deepest object that holds most of the storages."""
    tensors = {_storage_key(node.obj): node for node in _nodes(subject) if is_tensor(node.obj)}
    lineages = [node.lineage() for node in tensors.values()]
    counts = Counter(id(node) for lineage in lineages for node in lineage)
    holders = (node for it in lineages for node in it if counts[id(node)] * 2 > len(tensors))
    holder = max(holders, key=lambda node: len(node.lineage()), default=None)
    message = (
        f"tensors with {len(tensors)} separate storages, which each need shared memory and an open "
        f"file: {failure.message}"
    )
    problem = Problem("too-many-tensors", message)
    return _findings([(holder, problem)], subject) if holder else [failure]


def _storage_key(tensor: Any) -> Any:
    from torch.multiprocessing.reductions import StorageWeakRef

    try:
        return StorageWeakRef(tensor.untyped_storage())
    except RuntimeError:  # A sparse tensor has no one storage.
        return None


def _temporary_tensors(subject: Subject) -> Iterator[tuple[Node, Problem]]:
    """The objects whose pickle makes a tensor, which is freed before the worker can map it."""
    for node in _nodes(subject):
        if is_instance(node.obj, "torch", "Generator"):
            message = "a torch.Generator, whose state is gone before a worker can load it"
            yield node, Problem("temporary-tensor", message, advice=advice_on(type(node.obj)))
    # A second walk meets the same lasting tensors, and new temporary ones.
    first, second = ([it for it in _nodes(subject) if is_tensor(it.obj)] for _ in range(2))
    lasting = {_storage_key(node.obj) for node in first}
    for node in second:
        if _storage_key(node.obj) not in lasting:
            message = "its pickle makes a new tensor, which is gone before a worker can load it"
            yield node, Problem("temporary-tensor", message)


def _unloadable(subject: Subject, timeout: float) -> list[Finding]:
    """One more worker loads the objects one by one, each before those that hold it."""
    nodes = _inner_ones_first(subject)
    steps = [(Call(note_progress, index), node.obj) for index, node in enumerate(nodes)]
    failure = run_trial(Subject({"dataset": steps}, subject.context), Observer(), timeout).failure
    if not failure or failure.progress is None:
        return []
    found = failure.findings[0]
    return _findings(
        [(nodes[failure.progress], Problem(found.kind, found.message, found.location))], subject
    )


def _inner_ones_first(subject: Subject) -> list[Node]:
    """An object with a link to another branch comes late, since loading it would load that too."""
    repeats: list[Node] = []
    nodes = [it for it in _nodes(subject, repeats) if it.step != "{}" and not is_tensor(it.obj)]
    links = (it for it in repeats if it.step != "{}" and not is_definition(it.obj))
    linked = {id(node) for link in links for node in link.lineage()}
    nodes.reverse()
    return sorted(nodes, key=lambda node: id(node) in linked)
