"""Whether a dataset keeps a value that could not be pickled, such as an open file."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from ..syntax.nodes import Def, decorator_names, parent
from ..syntax.scopes import enclosing
from .project import Project
from .trail import RESULT, Pickling, Place, is_in_plain_sight


class Kept(NamedTuple):
    attribute: str


def observe_keeping(project: Project, step: Place | Pickling) -> Iterator[Kept]:
    """Only what is seen to happen in the main process. Opening in the worker is the usual cure."""
    match step:
        case Pickling(site, layers, True) if layers and is_in_plain_sight(layers):
            cls = enclosing(site, ast.ClassDef)
            if not (cls and project.sinks.pickling_methods(cls)) and project.setup.moments(site):
                yield Kept(str(layers[0].key))
        case Place(method, layers) if isinstance(method, Def) and layers[:1] == (RESULT,):
            cls = parent(method)
            if "cached_property" in decorator_names(method) and isinstance(cls, ast.ClassDef):
                is_sent = project.sinks.is_dataset(cls) and not project.sinks.pickling_methods(cls)
                if (
                    is_sent
                    and is_in_plain_sight(layers[1:])
                    and project.setup.moments(method.body[0])
                ):
                    yield Kept(method.name)
