"""What a diagnosis finds, and the fix for each kind of finding."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from .._workers.handles.table import HANDLES
from .._workers.handles.threads import FORK_ONLY_ADVICE

Severity = Literal["error", "warning"]

# What the user can do by hand. advice.py adds the commands, where they would work.
FIXES = {
    "lambda": "Wrap it in from_lambda().",
    "local-function": "Wrap it in from_lambda(), or move it to the top of its module.",
    "local-class": "Move the class to the top of its module.",
    "wrapper": "Store its recipe, as in PerProcess(decorator, function), or decorate the def.",
    "shadowed": (
        "Give each definition its own name. In a notebook, rebuild the object after running its "
        "cell again."
    ),
    "runtime-class": (
        "Make the class at the top of a module, and assign it there to its own name, as "
        "`class Mixed(First, Second): pass` does. Or store PerProcess(function_that_makes_it, "
        "*its_arguments) in place of the object."
    ),
    "not-importable": "Put its folder in sys.path, and import it by name.",
    "under-guard": "Move it above the `__main__` guard.",
    "notebook": "Import it from a .py file.",
    "no-guard": 'Put the code that starts workers under `if __name__ == "__main__":`.',
    "rerun": 'Put this line under `if __name__ == "__main__":`.',
    "dict-view": "Store list(...) of it.",
    "module": "Import the module where it is used.",
    "start-method": FORK_ONLY_ADVICE,
    "requires-grad": "Use tensor.detach().",
    "stale-view": "Store tensor.numpy().copy(), or call tensor.share_memory_() before numpy().",
    "too-many-tensors": "Keep them as NumPy arrays, or as rows of one large tensor.",
    "temporary-tensor": "Make __getstate__ or __reduce__ give a NumPy array, and not a new tensor.",
    "getattr-recursion": (
        "Make __getattr__ raise AttributeError for an attribute that is not set yet: pickle calls "
        "it before the object has any."
    ),
    "getstate-changes": "Make __getstate__ change a copy: state = self.__dict__.copy().",
    "unpicklable": (
        "Store its recipe with PerProcess(factory, *args), or leave it out in __getstate__."
    ),
    "load-failed": (
        "Store its recipe with PerProcess(factory, *args), or mend its __setstate__ or __reduce__."
    ),
    "worker-failed": "Fix the error.",
    "batch-differs": "Store plain data on the dataset, and open files with PerProcess.",
    "result-differs": "Pass plain data, and open files with PerProcess.",
    "lost-in-pickle": (
        "Keep it in the __getstate__ or __reduce__ of its holder, or store it as a plain attribute "
        "of the dataset."
    ),
    "hash-seed": (
        "Use zlib.crc32 in place of hash, and sorted(...) to iterate over a set. Or set the "
        "variable PYTHONHASHSEED before Python starts, as `run` does."
    ),
    "global-differs": "Store the value on the dataset, or set it in worker_init_fn.",
    "global-not-sent": "Make it with PerProcess(factory, *args), or in worker_init_fn.",
    "sampler-failed": "Fix the error, which would stop the loader even without workers.",
    "timeout": "Look for a lock or a wait that never ends. If it is only slow, raise the timeout.",
    "crash": "Look above for the worker's own output, and for native code or sys.exit.",
    "large-array": (
        "Store torch.from_numpy(array), which workers share, or memory-map it with PerProcess."
    ),
    "stored-rng": (
        "Call np.random, random or torch in __getitem__, instead of keeping a generator or one of "
        "its methods. Or reseed it in worker_init_fn."
    ),
}

_REPEATS_SHOWN, _FIELDS_SHOWN = 5, 10
_OTHER_DATA = {"batch-differs", "result-differs", "stale-view"}


def _advice_for(kind: str) -> str:
    return {row.kind: row.advice for row in reversed(HANDLES)}[kind]


class Location(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(frozen=True)
class Finding:
    """One culprit. Its `fix` says what to do, and offers the codemod or `run` only if they work.

    Args:
        path: An expression that leads to the culprit. All errors inside a library's object make one
            finding, at the attribute of yours that holds it.
        kind: A short name for the fault, such as "lambda".
        message: What is wrong.
        location: The `file` and `line` in your own code, or None. In a notebook, `file` is the
            cell.
        severity: "error" if a worker would fail or give other data, else "warning".
        advice: A fix for this very object, in place of the usual one for its kind.
    """

    path: str
    kind: str
    message: str
    location: Location | None = None
    severity: Severity = "error"
    advice: str | None = None

    @property
    def fix(self) -> str:
        return self.advice or FIXES.get(self.kind) or _advice_for(self.kind)

    def __str__(self) -> str:
        lines = [f"{self.severity} [{self.kind}] {self.path}: {self.message}"]
        lines += [f"  at {self.location}"] if self.location else []
        return "\n".join([*lines, f"  fix: {self.fix}"])


def identity_of(found: Finding) -> object:
    """A key that is equal for one fault, whichever wrapper or list index its path goes through."""
    last_step = re.sub(r"\[\d+\]", "", found.path).rpartition(".")[2]
    return found.kind, found.location, found.message, last_step


@dataclass(frozen=True)
class Report:
    """The findings of a diagnosis. Print it to read them.

    `ok` is false, and so is the report, when a worker would fail or give other data than under
    fork. Warnings leave it true.

    Args:
        findings: Each `Finding`, the errors first.
        ignored: The fields of a batch that were not compared, as they differ from run to run.
        unchecked: What could not be tried.
    """

    findings: tuple[Finding, ...]
    ignored: tuple[str, ...] = ()
    unchecked: tuple[str, ...] = ()

    @classmethod
    def joined(cls, reports: Sequence["Report"]) -> "Report":
        rows = ((report.findings, report.ignored, report.unchecked) for report in reports)
        columns = zip(*rows, strict=True)
        return cls(*(tuple(dict.fromkeys(itertools.chain(*column))) for column in columns))

    @property
    def ok(self) -> bool:
        return all(finding.severity != "error" for finding in self.findings)

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        return "\n\n".join([*self.paragraphs(), self.verdict()])

    def paragraphs(self) -> list[str]:
        """The text of each finding. Of those with one kind and line, only the first few."""
        parts = []
        repeats: Counter[tuple[str, Location | None]] = Counter()
        for finding in self.findings:
            repeats[finding.kind, finding.location] += 1
            if repeats[finding.kind, finding.location] <= _REPEATS_SHOWN:
                parts.append(str(finding))
        if hidden := len(self.findings) - len(parts):
            parts.append(f"... and {hidden} more like these.")
        if self.ignored:
            more = ", ..." if len(self.ignored) > _FIELDS_SHOWN else ""
            fields = ", ".join(self.ignored[:_FIELDS_SHOWN]) + more
            parts.append(f"Ignored, as it differs from run to run even with one seed: {fields}.")
        return parts + [f"Not checked: {what}." for what in self.unchecked]

    def verdict(self) -> str:
        errors = {finding.kind for finding in self.findings if finding.severity == "error"}
        if not errors:
            return "No errors: workers can run this."
        if errors <= _OTHER_DATA:
            return "Workers would give other data."
        is_unknown = errors <= {*_OTHER_DATA, "global-differs", "rerun"}
        return "Workers would not behave as under fork." if is_unknown else "Workers would fail."

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))  # For notebooks.
