"""What `check` has found, as text and as JSON."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

from ..report import Finding, Location, Report, identity_of

NO_LOADER = "the script made no DataLoader"


class Entry(NamedTuple):
    dataset: str  # The name of its class.
    has_loader: bool
    location: Location | None
    report: Report

    def heading(self) -> str:
        if self.has_loader:
            where = f"made at {self.location}" if self.location else "of a library"
            return f"{self.dataset}, in the DataLoader {where}"
        return f"{self.dataset}, which has no DataLoader yet, at {self.location}"


class ProcessEntry(NamedTuple):
    call: str  # Such as "Pool.map(prepare)".
    location: Location | None
    report: Report
    forks: bool  # Whether the script's real processes do, here.

    def heading(self) -> str:
        return f"{self.call}, at {self.location}" if self.location else self.call


class Result(NamedTuple):
    entries: Sequence[Entry] = ()
    unchecked: Sequence[str] = ()
    error: str | None = None
    stopped_at: Location | None = None  # None if the script ran to its end.
    processes: Sequence[ProcessEntry] = ()

    @property
    def ok(self) -> bool:
        return not self.error and all(entry.report.ok for entry in self._all_entries())

    def _all_entries(self) -> list[Entry | ProcessEntry]:
        return [*self.processes, *self.entries]

    def after(self, earlier: Result) -> Result:
        """This result, preceded by what was checked while the script ran."""
        joined = self._replace(
            entries=[*earlier.entries, *self.entries],
            processes=[*earlier.processes, *self.processes],
        )
        is_moot = self.error == NO_LOADER and earlier._all_entries()
        return joined._replace(error=None) if is_moot else joined

    def __str__(self) -> str:
        parts, printed = [], set[object]()
        for entry in self._all_entries():
            findings = entry.report.findings
            new = tuple(found for found in findings if identity_of(found) not in printed)
            printed.update(map(identity_of, new))
            parts += [
                entry.heading(),
                *dataclasses.replace(entry.report, findings=new).paragraphs(),
            ]
            if repeated := len(findings) - len(new):
                parts.append(f"It shares {repeated} of the findings above.")
            parts.append(entry.report.verdict())
        parts += (f"Not checked: {what}." for what in self.unchecked)
        if self.stopped_at:
            parts.append(
                f"The script was stopped at {self.stopped_at}. "
                "Any dataset that it would make later was not seen."
            )
        return "".join(f"{part}\n\n" for part in parts)

    def as_data(self) -> dict[str, object]:
        loaders = [
            {"dataset": entry.dataset, "has_loader": entry.has_loader, **_entry_as_data(entry)}
            for entry in self.entries
        ]
        unchecked = (what for entry in self._all_entries() for what in entry.report.unchecked)
        return {
            "ok": self.ok,
            "error": self.error,
            "loaders": loaders,
            "processes": [
                {"call": entry.call, **_entry_as_data(entry)} for entry in self.processes
            ],
            "unchecked": [*self.unchecked, *unchecked],
            "stopped_at": self.stopped_at and self.stopped_at._asdict(),
        }


def _entry_as_data(entry: Entry | ProcessEntry) -> dict[str, object]:
    return {
        "location": entry.location and entry.location._asdict(),
        "ok": entry.report.ok,
        "findings": [*map(_finding_as_data, entry.report.findings)],
        "ignored": entry.report.ignored,
    }


def _finding_as_data(found: Finding) -> dict[str, object]:
    fields = {name: value for name, value in dataclasses.asdict(found).items() if name != "advice"}
    return fields | {"location": found.location and found.location._asdict(), "fix": found.fix}
