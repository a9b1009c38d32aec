"""Two classes of one name: pickle finds the second when it is given the first."""

import ast
from collections.abc import Iterator

from ..additions import Additions
from ..findings import Edit, Finding, Fix, Options
from ..module import Function, Module
from ..scopes import enclosing, reads
from ..writing import name_edit


def find(module: Module, options: Options) -> Iterator[Finding]:
    latest: dict[str, ast.ClassDef] = {}
    for cls in module.tree.body:
        if isinstance(cls, ast.ClassDef):
            if shadowed := latest.get(cls.name):
                message = (
                    f"class `{cls.name}` is defined again on line {cls.lineno}, so pickle says "
                    '"it\'s not the same object". Rename it (an unsafe fix, as its name may be '
                    "looked up), or use worker_context()"
                )
                yield module.finding(shadowed, "PKL005", message, _rename(module, shadowed, cls))
            latest[cls.name] = cls


def _rename(module: Module, shadowed: ast.ClassDef, successor: ast.ClassDef) -> Fix:
    source = module.source

    def means_shadowed(use: ast.Name) -> bool:
        host = module.host(use)
        if enclosing(module, use, Function):  # Other functions run later, and see the successor.
            return host is shadowed
        return shadowed.lineno < host.lineno <= successor.lineno

    def write(additions: Additions) -> list[Edit]:
        name = additions.fresh_name(shadowed.name)
        uses = filter(means_shadowed, reads(module, shadowed.name, module.tree))
        return [
            name_edit(source.text, source.start(shadowed), name),
            *(source.replace(use, name) for use in uses),
        ]

    return Fix(module.tree, write, "its name may be looked up", goes_first=True)
