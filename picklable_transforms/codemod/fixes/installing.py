"""The fix for a notebook. A worker cannot import a cell, so lifting would not help."""

import ast
import re

from ..analysis.values import PACKAGE
from ..syntax.module import module_of
from ..syntax.nodes import host_of, position
from ..syntax.source import Edit
from .fix import Fix, Stage
from .importing import first_on_line, is_import, is_preamble

_INSTALLS_US = re.compile(r"#.*(picklable|requirements)")  # Magics are masked as comments.
_CODE = f"""\
import {PACKAGE}
{PACKAGE}.install()  # Lets DataLoader workers use what this notebook defines.
"""


def install_before(node: ast.AST) -> Fix:
    """The fix that calls `install()` before `node` runs.

    The call goes above the first import, since that cell is run in every session, but below a `%pip
    install` that may install this package.
    """
    module = module_of(node)

    def write(_: object) -> list[Edit]:
        host = host_of(node)
        above = enumerate(module.source.lines[: host.lineno - 1], 1)
        setup = max((number for number, text in above if _INSTALLS_US.search(text)), default=0)
        imports = (node for node in module.tree.body if is_import(node) and not is_preamble(node))
        first = min(
            next((statement for statement in imports if statement.lineno > setup), host),
            host,
            key=position,
        )
        line = module.source.decorator_line(first_on_line(first))
        return [module.source.replace_lines(line, line, _CODE)]

    return Fix([module.tree], write, stage=Stage.WRAP)
