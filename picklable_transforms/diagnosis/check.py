"""Stopping a script at its first batch, and diagnosing its loaders."""

import dataclasses
import functools
import json
import multiprocessing.util
import os
import sys
import traceback
from typing import Any, NoReturn

from .report import Location, Report
from .stages import examine, unguarded_line


class Check:
    def __init__(self, timeout: float, as_json: bool) -> None:
        self._timeout, self._as_json = timeout, as_json
        self._loaders: dict[Any, Location] = {}
        self._is_diagnosing = False
        # The report gets standard output to itself, and the script gets standard error.
        self._output = open(os.dup(1), "w", encoding=sys.stdout.encoding, errors="backslashreplace")  # noqa: SIM115
        os.dup2(2, 1)
        sys.stdout = sys.stderr

    def watch_loaders(self) -> None:
        from torch.utils.data import DataLoader

        construct, iterate = DataLoader.__init__, DataLoader.__iter__

        @functools.wraps(construct)
        def construct_and_record(loader: Any, *args: Any, **kwargs: Any) -> None:
            construct(loader, *args, **kwargs)
            self._record(loader)

        def diagnose_instead(loader: Any) -> Any:
            if self._is_diagnosing:  # A sampler may use a loader of its own.
                return iterate(loader)
            self._record(loader)
            self.diagnose(unguarded_line())

        DataLoader.__init__, DataLoader.__iter__ = construct_and_record, diagnose_instead  # type: ignore[method-assign, assignment]

    def _record(self, loader: Any) -> None:
        caller = sys._getframe(2)
        self._loaders.setdefault(loader, Location(caller.f_code.co_filename, caller.f_lineno))

    def diagnose(self, unguarded: Location | None) -> NoReturn:
        self._is_diagnosing = True
        loaders = list(self._loaders.items())
        try:
            reports = [
                (made, examine(loader, self._timeout, unguarded)) for loader, made in loaders
            ]
        except Exception as error:
            traceback.print_exc()
            self.finish([], f"the diagnosis stopped at {type(error).__name__}: {error}")
        self.finish(reports, None if reports else "the script made no DataLoader in this process")

    def finish(self, reports: list[tuple[Location, Report]], error: str | None) -> NoReturn:
        is_ok = not error and all(report.ok for _, report in reports)
        if self._as_json:
            loaders = [_as_data(made, report) for made, report in reports]
            print(
                json.dumps({"ok": is_ok, "error": error, "loaders": loaders}, indent=2),
                file=self._output,
            )
        else:
            for made, report in reports:
                print(f"DataLoader made at {made}\n\n{report}\n", file=self._output)
        if error:
            print(f"error: {error}", file=sys.stderr)
        self._output.flush()
        sys.stderr.flush()
        # The script's `finally` blocks and atexit handlers might save over a checkpoint. Only
        # multiprocessing's own clean-up runs, so that no process or semaphore is left.
        for child in multiprocessing.active_children():
            child.terminate()
        multiprocessing.util._exit_function()  # type: ignore[attr-defined]
        os._exit(2 if error else int(not is_ok))


def _as_data(made: Location, report: Report) -> dict[str, Any]:
    findings = [
        {
            **{
                name: value for name, value in dataclasses.asdict(found).items() if name != "advice"
            },
            "location": found.location and found.location._asdict(),
            "fix": found.fix,
        }
        for found in report.findings
    ]
    return {"location": made._asdict(), "ok": report.ok, "findings": findings}
