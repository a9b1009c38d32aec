"""Code outside the `__main__` guard, which a worker would run again as it imports its file."""

import ast

from ..culprits.advice import or_run
from ..culprits.report import FIXES, Finding, Location
from ..transport.program.modules import script_file
from ..transport.program.unguarded import parse, unguarded_frames

_IN_A_MODULE = (
    "Move the code that builds and iterates loaders into a function, and call that under the "
    'script\'s `if __name__ == "__main__":`.'
)


def unguarded_code() -> list[Finding]:
    """A finding for each file whose top level is now running, the innermost first.

    A finding's path is the name of the module. It is reported only if a worker imports that module.
    """
    findings = []
    for frame in unguarded_frames():
        name, file = frame.f_globals["__name__"], frame.f_globals["__file__"]
        if name != "__main__":
            what, fix = f"imports {name}", _IN_A_MODULE
        elif script_file():
            what, fix = "runs the script", FIXES["no-guard"]
        else:
            continue
        message = f"each worker {what} again, and would reach this line"
        line = Location(file, frame.f_lineno)
        findings.append(Finding(name, "no-guard", message, line, advice=or_run(fix)))
    return findings


def has_a_guard(found: Finding) -> bool:
    """Whether the finding's file has a `__main__` guard anywhere.

    The string "__main__" is enough, so that a guard counts in any spelling. This can be looser than
    transport/program/main_guard.py, which has to know which lines a guard covers.
    """
    tree = found.location and parse(found.location.file)
    nodes = ast.walk(tree) if tree else ()
    return any(getattr(node, "value", None) == "__main__" for node in nodes)
