"""Two classes of one name: pickle finds the second when it is given the first."""

import ast
import bisect
import itertools
from collections import defaultdict
from collections.abc import Iterator

from ..analysis.project import Project
from ..analysis.risks import Risks
from ..fixes.additions import Additions
from ..fixes.definition_text import name_edit
from ..fixes.fix import Fix, Stage
from ..syntax.module import Module, module_of, variable_of
from ..syntax.nodes import Function, host_of, is_in_f_string, parent, underscored
from ..syntax.scopes import enclosing
from ..syntax.source import Edit
from .finding import Finding, Options, with_fix


class Shadowing:
    def __init__(self, project: Project, options: Options) -> None:
        self._project, self._risks = project, Risks(project)

    def find(self, module: Module) -> Iterator[Finding]:
        if module.is_notebook:
            return
        namesakes = defaultdict(list)
        for cls in module.tree.body:
            if isinstance(cls, ast.ClassDef):
                namesakes[cls.name].append(cls)
        for classes in (classes for classes in namesakes.values() if len(classes) > 1):
            lines = self._lines_that_use(classes[0], module)
            for shadowed, successor in itertools.pairwise(classes):
                first, after = (bisect.bisect(lines, cls.lineno) for cls in (shadowed, successor))
                if first < after or self._risks.registers_itself(shadowed):
                    problem = (
                        f"class `{shadowed.name}` is defined again on line {successor.lineno}, "
                        'so pickle says "it\'s not the same object"'
                    )
                    remedy = "Rename it, or use worker_context()"
                    yield with_fix(
                        shadowed, "PKL005", problem, _rename(shadowed, successor), remedy
                    )

    def _lines_that_use(self, cls: ast.ClassDef, module: Module) -> list[int]:
        """The top-level lines that read the class's name, directly or through calls.

        Use as a base class does not count, since pickle does not look up an instance's bases.
        """
        reads = (
            read for read in variable_of(cls).reads if not isinstance(parent(read), ast.ClassDef)
        )
        starts = (start for read in reads for start in self._project.callers.starts(read))
        return sorted(host_of(at).lineno for at in starts if at and module_of(at) is module)


def _rename(shadowed: ast.ClassDef, successor: ast.ClassDef) -> Fix:
    module = module_of(shadowed)
    source = module.source

    def means_shadowed(use: ast.Name) -> bool:
        host = host_of(use)
        if enclosing(use, Function):  # Other functions run later, and see the successor.
            return host is shadowed
        return shadowed.lineno < host.lineno <= successor.lineno

    def write(additions: Additions) -> list[Edit]:
        name = additions.fresh_name(underscored(shadowed.name))
        uses = filter(means_shadowed, variable_of(shadowed).reads)
        return [
            name_edit(source.text, source.start(shadowed), name),
            *(source.replace(use, name) for use in uses if not is_in_f_string(use)),
        ]

    return Fix([shadowed], write, "its name may be looked up", Stage.RENAME)
