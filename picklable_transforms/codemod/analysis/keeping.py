"""Whether a dataset keeps a value that could not be pickled, such as an open file."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from ..syntax.nodes import Def, decorator_names, parent
from ..syntax.scopes import enclosing
from .callers import keeps_its_result
from .project import Project
from .trail import RESULT, Event, Pickling, Place, is_in_plain_sight


class Kept(NamedTuple):
    depth: int  # The first field, so that `min` picks the attribute nearest to the value.
    attribute: str


def observe_keeping(project: Project, step: Event) -> Iterator[Kept]:
    """Yield a Kept if at `step` a dataset or transform stores the value in the main process.

    What only `__getitem__` and its helpers store does not count: opening there is the usual cure.
    """
    match step:
        case Pickling(site, layers, True, is_idle=False) if layers and is_in_plain_sight(layers):
            cls, method = enclosing(site, ast.ClassDef), enclosing(site, Def)
            is_in_parent = (method and keeps_its_result(method)) or project.setup.moments(site)
            if is_in_parent and not (cls and project.sinks.pickling_methods(cls)):
                yield Kept(len(layers), str(layers[0].key))
        case Place(method, layers) if isinstance(method, Def) and layers[:1] == (RESULT,):
            cls = parent(method)
            if "cached_property" in decorator_names(method) and isinstance(cls, ast.ClassDef):
                is_sent = project.sinks.is_dataset(cls) and not project.sinks.pickling_methods(cls)
                if is_sent and is_in_plain_sight(layers[1:]):
                    yield Kept(len(layers), method.name)
