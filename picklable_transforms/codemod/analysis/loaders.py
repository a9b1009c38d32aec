"""Which loaders start workers, and whether a file calls `install` or `worker_context`."""

import ast

from ..syntax.module import Module
from ..syntax.nodes import argument, literal
from .project import Project
from .sinks import LOADER_NAME
from .values import PACKAGE


def loaders_with_workers(project: Project, module: Module) -> list[ast.Call]:
    calls = project.references.calls_named(LOADER_NAME, module)
    return [call for call in calls if _has_workers(call) and project.sinks.is_loader(call.func)]


def mentions_workers(module: Module) -> bool:
    """Whether a keyword such as `dataloader_num_workers=2` asks for workers, in any call."""
    keywords = (each for each in module.nodes(ast.keyword) if "num_workers" in (each.arg or ""))
    return any(literal(keyword.value) != 0 for keyword in keywords)


def installs_our_context(project: Project, module: Module) -> bool:
    calls = project.references.calls_named("install|worker_context", module)
    return any(project.values.name(call.func).startswith(f"{PACKAGE}.") for call in calls)


def _has_workers(loader: ast.Call) -> bool:
    if count := argument(loader, "num_workers", 5):
        return literal(count) != 0
    return any(keyword.arg is None for keyword in loader.keywords)
