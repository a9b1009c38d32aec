"""Finding every culprit among the objects that would be sent, without starting a worker."""

import contextlib
import gc
import pickle
from collections.abc import Iterator, Mapping
from typing import Any

from ..transport.memory.spawning import as_if_spawning
from ..transport.pickling.from_lambda import Discard
from ..transport.program.by_name import is_definition
from .blame import Culprit, blame
from .graph import Node, walk
from .rules import Problem, Rules


def find_culprits(
    roots: Mapping[str, Any], by_value: bool, is_batch: bool = False
) -> list[Culprit]:
    """By the rules of a plain spawn, or with `by_value` by those of `worker_context`."""
    rules = Rules(by_value, is_batch)
    with searching():
        try:
            _Screener(rules).dump(list(roots.values()))
        except Exception as error:
            found = [(node, problem) for node, problem in walk(roots, rules) if problem]
            if not found and not isinstance(error, _Suspect):  # Too deep a nesting, say.
                name, root = next(iter(roots.items()))
                message = f"pickling raised {type(error).__name__}: {error}"
                found = [(Node(root, None, name), Problem("unpicklable", message))]
            return blame(found)
    return []


@contextlib.contextmanager
def searching() -> Iterator[None]:
    """The garbage collector is paused, or it would scan the whole dataset again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        with as_if_spawning():
            yield
    finally:
        if was_enabled:
            gc.enable()


class _Suspect(Exception):
    pass


class _Screener(pickle.Pickler):
    """Clears a healthy object at the speed of pickle, so that only the rest need a walk."""

    def __init__(self, rules: Rules) -> None:
        super().__init__(Discard())
        self._examine = rules.examine

    def reducer_override(self, obj: Any) -> Any:
        parts, problem = self._examine(obj)
        if problem:
            raise _Suspect
        return parts or (NotImplemented if is_definition(obj) else (tuple, ()))
