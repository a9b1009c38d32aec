"""Following values forward through the project, to learn what happens to them."""

import ast
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import Any, Generic, TypeVar

from .project import Project
from .steps import Steps
from .trail import HIDDEN, Entry, Exit, Pickling, Place, Step, is_held

Fact = TypeVar("Fact", bound=Hashable)

# A value that gets into a library's general helpers seems to go everywhere. The way to a dataset
# is short, so a search stops after this many places that are not expressions, the nearest first.
# A variable is usually two such places: itself, and its CapturedFrom.
MAX_HOLDERS = 200


class Flow(Generic[Fact]):
    """Follows values, and collects the facts that `observe` yields at each place on the way.

    The places form one graph for all values, and facts travel back along its edges. So each place
    is worked out once, however many values pass through it.
    """

    def __init__(
        self,
        project: Project,
        observe: Callable[[Place | Pickling], Iterable[Fact]],
        enters_libraries: bool = True,
    ) -> None:
        """Without `enters_libraries`, a value is dropped once it is hidden in another object.

        A library's object keeps a function that it is given, but may use up an open file.
        """
        self._steps, self._observe = Steps(project), observe
        self._enters_libraries = enters_libraries
        self._facts: defaultdict[Place, set[Any]] = defaultdict(set)
        self._targets: dict[Place, list[Place]] = {}
        self._sources: defaultdict[Place, list[tuple[Place, Entry | None]]] = defaultdict(list)
        self._pending_facts: list[tuple[Place, Entry | None, Fact | Exit]] = []
        self._finished: set[Place] = set()  # Places whose whole onward graph is explored.

    def facts(self, origin: Place) -> set[Fact]:
        """All that is observed at `origin`, and wherever the value goes from there."""
        queue, reached, holders = [origin], {origin}, 0
        for place in queue:
            holders += not isinstance(place.at, ast.expr)
            if holders > MAX_HOLDERS:
                break
            calls = () if place in self._targets else self._explore(place)
            targets = self._targets[place]
            if calls:
                targets = targets + [
                    to for at in calls if at in reached for to in self._targets[at]
                ]
            for target in targets:
                if target not in reached and target not in self._finished:
                    reached.add(target)
                    queue.append(target)
        else:
            self._finished |= reached
        return self._facts[origin]

    def _explore(self, place: Place) -> list[Place]:
        """Add the steps from `place` to the graph, and spread the new facts back.

        Returns the call arguments that got new steps, because their function turned out to hand the
        value back.
        """
        self._targets[place], calls = [], []
        self._pending_facts += [(place, None, fact) for fact in self._observe(place)]
        self._add_steps(place, self._steps.after(place))
        while self._pending_facts:
            at, entry, fact = self._pending_facts.pop()
            if entry and isinstance(fact, Exit):
                self._add_steps(at, self._steps.after_call(at, entry, fact))
                calls.append(at)
            elif fact not in (known := self._facts[at]):
                known.add(fact)
                self._pending_facts += [
                    (source, entry, fact) for source, entry in self._sources[at]
                ]
        return calls

    def _add_steps(self, place: Place, steps: Iterable[Step]) -> None:
        for step in steps:
            if isinstance(step, Place) and not self._enters_libraries and HIDDEN in step.layers:
                continue
            if isinstance(step, Place | Entry):
                target, entry = (step.parameter, step) if isinstance(step, Entry) else (step, None)
                self._targets[place].append(target)
                self._sources[target].append((place, entry))
                self._pending_facts += [(place, entry, fact) for fact in self._facts[target]]
            elif isinstance(step, Exit):
                self._pending_facts.append((place, None, step))
            elif is_held(step.layers):
                self._pending_facts += [(place, None, fact) for fact in self._observe(step)]
