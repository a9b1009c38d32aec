"""In a notebook, one call of `install()` is the fix for whatever workers cannot receive."""

import ast

from ..fixes.installing import install_before
from .finding import Finding, Options, with_fix


def notebook_finding(node: ast.AST, code: str, problem: str, options: Options) -> Finding:
    fix = "a worker cannot import a cell" if options.standalone else install_before(node)
    return with_fix(node, code, problem, fix, "Move it to a .py file, or call install()")
