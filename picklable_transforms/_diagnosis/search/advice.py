"""From culprits to findings, each with a fix that works for that very object."""

import contextlib
import functools
import itertools
import os
import shlex
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from ..._workers.handles.row import package_of
from ..._workers.program.modules import is_importable
from ..._workers.queue import RETURN_PLAIN_DATA
from .. import locations
from ..report import FIXES, Finding, Location, identity_of
from .blame import Culprit, is_made_by_its_holder, is_users
from .culprits import find_culprits
from .graph import Node

# Kinds whose usual fix also works for an object in a batch.
_CURED_IN_A_SAMPLE = ("local-class", "runtime-class", "shadowed", "requires-grad")
# Kinds that keep their usual fix even inside a library's object.
_CURED_ANYWHERE = ("start-method", "lost-in-pickle", "memmap", "large-array", "too-many-tensors")
_NOT_CURED_BY_RUN = ("stored-rng", "load-failed", "getstate-changes", "lost-in-pickle")
_CODEMOD_KINDS = ("lambda", "local-function", "local-class", "under-guard")
# For code in a module that was loaded by its path.
_WITHOUT_A_HOME = {
    "local-function": FIXES["lambda"],
    "local-class": "Move the class to the top of a module that is imported by its name.",
}


def search(roots: Mapping[str, object], by_value: bool, harmless: str | None) -> list[Finding]:
    return findings_for(find_culprits(roots, by_value, harmless=harmless), roots, by_value)


def batch_findings(roots: Mapping[str, object], by_value: bool) -> list[Finding]:
    """The errors in a batch. A fault that several samples share is reported for the first only."""
    findings: dict[object, Finding] = {}
    for culprit in find_culprits(roots, by_value, is_batch=True):
        if culprit.problem.severity == "error":
            cure = f" Or: {_cure(culprit)}" if culprit.problem.kind in _CURED_IN_A_SAMPLE else ""
            found = _finding(culprit, RETURN_PLAIN_DATA + cure)
            findings.setdefault(identity_of(found), found)
    return list(findings.values())


def findings_for(
    culprits: list[Culprit], roots: Mapping[str, object], by_value: bool
) -> list[Finding]:
    """A finding for each culprit. Its fix offers the codemod or `run` only where they work."""
    may_offer = not by_value and any(
        culprit.problem.kind not in _NOT_CURED_BY_RUN for culprit in culprits
    )
    refused = _refused_by_run(roots) if may_offer else set()
    findings = []
    for culprit in culprits:
        cure, (kind, _, location, *_) = _cure(culprit), culprit.problem
        is_fixable = kind in _CODEMOD_KINDS and _has_importable_home(culprit)
        if is_fixable and location and location.line in _fixable_lines(location.file):
            cure = f"Run `{_fix_command(location)}`. Or by hand: {cure}"
        is_cured = (
            may_offer and kind not in _NOT_CURED_BY_RUN and id(culprit.node.obj) not in refused
        )
        findings.append(_finding(culprit, or_run(cure) if is_cured else cure))
    return findings


def or_run(cure: str, is_tried: bool = False) -> str:
    """`cure`, plus the offer of `run` or `install`, which work even on a framework's loader."""
    proof = ": in a trial, that gave the right data" if is_tried else ""
    if hasattr(sys, "ps1"):  # A notebook or a prompt.
        return f"{cure} Or call picklable_transforms.install() first{proof}."
    return f"{cure} Or start the script with `picklable-transforms run`{proof}."


def _refused_by_run(roots: Mapping[str, object]) -> set[int]:
    """The ids of what `run` cannot send, and of all that holds such a thing."""
    culprits = find_culprits(roots, by_value=True)
    # Under `run` a lock is made for the right start method in the first place.
    errors = (culprit for culprit in culprits if culprit.problem.severity == "error")
    parts = (
        part for error in errors if error.problem.kind != "start-method" for part in error.parts
    )
    return {id(node.obj) for part in parts for node in part.lineage()}


def _finding(culprit: Culprit, fix: str) -> Finding:
    kind, message, _, severity, _ = culprit.problem
    path = culprit.node.path()
    if culprit.is_fault_inside:
        owner, others = type(culprit.node.obj).__name__, len(culprit.parts) - 1
        more = f" (and {others} more inside it)" if others else ""
        message = f"inside this {owner}: {message}{more}"
    return Finding(path, kind, message, locations.as_shown(culprit.location()), severity, fix)


def _cure(culprit: Culprit) -> str:
    """The fix by hand. The user cannot edit a library's object, so that may need another fix."""
    node, problem = culprit.node, culprit.problem
    cure = problem.advice or FIXES[problem.kind]
    if problem.kind == "stored-rng":
        return _generator_cure(culprit, cure)
    if problem.kind in _WITHOUT_A_HOME and is_users(node.obj) and not _has_importable_home(culprit):
        return _WITHOUT_A_HOME[problem.kind]
    if problem.kind in _CURED_ANYWHERE or is_users(node.obj):
        return cure
    if culprit.is_fault_inside:
        return _recipe_cure(node)
    if problem.kind == "local-function":  # The user cannot move a library's function.
        return FIXES["lambda"]
    if node.parent and is_made_by_its_holder(node):
        holder = type(node.parent.obj).__name__
        return (
            f"{cure} As {holder} makes this attribute itself, set it afterwards, or store "
            f"PerProcess({holder}, *its_arguments) in place of the {holder}."
        )
    return cure


def _has_importable_home(culprit: Culprit) -> bool:
    """Whether a worker would find code that is moved to the top of the culprit's module."""
    return is_importable(str(getattr(culprit.parts[0].obj, "__module__", None)))


def _recipe_cure(node: Node) -> str:
    """One call may have given the user a whole chain of a library's objects."""
    holders = itertools.takewhile(_is_librarys_wrapper, reversed(node.lineage()[:-1]))
    names = [type(holder.obj).__name__ for holder in holders]
    cure = "Store its recipe instead, as PerProcess(function_that_makes_it, *its_arguments)."
    around = " or ".join(dict.fromkeys(names))
    return (
        f"{cure} If your code gets it inside a {around}, store the recipe of that."
        if names
        else cure
    )


def _is_librarys_wrapper(node: Node) -> bool:
    return not is_users(node.obj) and package_of(type(node.obj)) != "builtins"


def _generator_cure(culprit: Culprit, cure: str) -> str:
    """The fix for a stored generator. `cure` does not apply to one inside a library's object."""
    node, is_inside = culprit.node, culprit.is_fault_inside
    if node.lineage()[0].step == "dataset":
        seed_worker = "`worker_init_fn=SeedWorker(stored_generators=True)`"
        return f"Give the loader {seed_worker}." + ("" if is_inside else f" Or: {cure}")
    if "albumentations" in map(package_of, type(node.obj).__mro__):
        # Albumentations' set_random_seed would give every step the same stream.
        call = f"{node.path()}.set_random_state(np.random.default_rng(seed), random.Random(seed))"
        return f"In a worker_init_fn, run `seed = torch.initial_seed(); {call}`."
    reseed_by_hand = f"In a worker_init_fn, reseed `{node.path()}` from torch.initial_seed()."
    return reseed_by_hand if is_inside else cure


def _fixable_lines(file: str) -> set[int]:
    # A notebook's cell is no file.
    return _fixable_when(file, os.stat(file).st_mtime_ns) if os.path.isfile(file) else set()


@functools.lru_cache(maxsize=64)
def _fixable_when(file: str, modified: int) -> set[int]:
    """The codemod reads the project for this, so the answer is kept until the file changes."""
    from ...codemod.engine import fixable_lines

    with contextlib.suppress(OSError, SyntaxError, ValueError):
        return fixable_lines(Path(file))
    return set()


def _fix_command(location: Location) -> str:
    command = ["picklable-transforms", "from-lambda", "--fix", os.path.abspath(location.file)]
    return subprocess.list2cmdline(command) if sys.platform == "win32" else shlex.join(command)
