"""What a diagnosis finds, and the fix for each kind of finding."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from ..handles.table import HANDLES

Severity = Literal["error", "warning"]

_CODEMOD = "`picklable-transforms from-lambda --fix` on its file"
# Anyone can do this, even where a framework builds the loader.
USE_RUN = "start the script with `picklable-transforms run`, which gives loaders worker_context()"
FIXES = {
    "lambda": f"Run {_CODEMOD}, or wrap it in from_lambda(). If it is not your code, {USE_RUN}.",
    "local-function": (
        f"Run {_CODEMOD}, or wrap it in from_lambda(). If it is not your code, {USE_RUN}."
    ),
    "local-class": f"Move the class to the top of its module, as {_CODEMOD} does, or {USE_RUN}.",
    "shadowed": (
        f"Give each definition its own name, or {USE_RUN}. In a notebook, rebuild the object "
        "after running its cell again."
    ),
    "runtime-class": f"Assign it to a module-level variable of its own name, or {USE_RUN}.",
    "under-guard": f"Move it above the `__main__` guard, as {_CODEMOD} does, or {USE_RUN}.",
    "notebook": "Import it from a .py file, or call picklable_transforms.install() first.",
    "no-guard": (
        'Put the code that builds and iterates loaders under `if __name__ == "__main__":`, '
        f"or {USE_RUN}."
    ),
    "dict-view": f"Store list(...) of it. If it is not your code, {USE_RUN}.",
    "module": f"Import the module where it is used. If it is not your code, {USE_RUN}.",
    "start-method": (
        'Create it from the workers\' context: multiprocessing.get_context("spawn").Value(...). '
        f"If it is not your code, {USE_RUN}."
    ),
    "requires-grad": "Store tensor.detach().",
    "getattr-recursion": (
        "Make __getattr__ raise AttributeError for an attribute that is not set yet: pickle calls "
        "it before the object has any."
    ),
    "unpicklable": (
        "Store its recipe with PerProcess(factory, *args), or leave it out in __getstate__."
    ),
    "load-failed": (
        "Make it loadable in a fresh process: check its __setstate__ or __reduce__, and that its "
        "module imports there."
    ),
    "worker-failed": (
        "Fix the error. A worker has none of the globals that are set under the `__main__` guard "
        f"or at run time: pass those to the dataset, or {USE_RUN}."
    ),
    "global-not-sent": "Make it with PerProcess(factory, *args), or in worker_init_fn.",
    "sampler-failed": "Fix the error, which would stop the loader even without workers.",
    "timeout": "Look for a lock or a wait that never ends. If it is only slow, raise the timeout.",
    "crash": "Look above for the worker's own output, and for native code or sys.exit.",
    "large-array": (
        "Store torch.from_numpy(array), which workers share, or memory-map it with PerProcess, "
        f"or {USE_RUN}."
    ),
    "stored-rng": (
        "Call np.random, random or torch in __getitem__, instead of storing a generator or one of "
        "its methods. Or reseed it in worker_init_fn."
    ),
}

_REPEATS_SHOWN = 5


def _advice_for(kind: str) -> str:
    return {row.kind: row.advice for row in reversed(HANDLES)}[kind]


class Location(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(frozen=True)
class Finding:
    """One culprit. `path` is an expression that leads to it."""

    path: str
    kind: str
    message: str
    location: Location | None = None
    severity: Severity = "error"
    advice: str | None = None  # For a handle, from its row in the table.

    @property
    def fix(self) -> str:
        return self.advice or FIXES.get(self.kind) or _advice_for(self.kind)

    def __str__(self) -> str:
        lines = [f"{self.severity} [{self.kind}] {self.path}: {self.message}"]
        lines += [f"  at {self.location}"] if self.location else []
        return "\n".join([*lines, f"  fix: {self.fix}"])


@dataclass(frozen=True)
class Report:
    """`ok` is false, and so is the report, when a worker would fail. Warnings leave it true."""

    findings: tuple[Finding, ...]

    @property
    def ok(self) -> bool:
        return all(finding.severity != "error" for finding in self.findings)

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        parts = []
        repeats: Counter[tuple[str, Location | None]] = Counter()
        for finding in self.findings:
            repeats[finding.kind, finding.location] += 1
            if repeats[finding.kind, finding.location] <= _REPEATS_SHOWN:
                parts.append(str(finding))
        if hidden := len(self.findings) - len(parts):
            parts.append(f"... and {hidden} more like these.")
        verdict = "No errors: workers can run this." if self.ok else "Workers would fail."
        return "\n\n".join([*parts, verdict])

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))  # For notebooks.
