"""Following values forward through the project, to learn what happens to them."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import Any, Generic, TypeVar

from .project import Project
from .steps import Steps
from .trail import Entry, Exit, Pickling, Place, Step, is_held

Fact = TypeVar("Fact", bound=Hashable)


class Flow(Generic[Fact]):
    """`observe` says what a rule finds notable about a place that the value gets to.

    The places form one graph for all values, and facts travel back along its edges. So each place
    is looked at once, however many values pass through it.
    """

    def __init__(
        self, project: Project, observe: Callable[[Place | Pickling], Iterable[Fact]]
    ) -> None:
        self._steps, self._observe = Steps(project), observe
        self._facts: dict[Place, set[Any]] = {}
        self._sources: defaultdict[Place, list[tuple[Place, Entry | None]]] = defaultdict(list)
        self._unexplored: list[Place] = []
        self._news: list[tuple[Place, Entry | None, Any]] = []

    def facts(self, origin: Place) -> set[Fact]:
        """All that is observed at `origin`, and wherever the value goes from there."""
        self._discover(origin)
        while self._unexplored or self._news:
            if self._news:
                self._learn(*self._news.pop())
            else:
                place = self._unexplored.pop()
                self._news += [(place, None, fact) for fact in self._observe(place)]
                self._take(place, self._steps.after(place))
        return self._facts[origin]

    def _discover(self, place: Place) -> None:
        if place not in self._facts:
            self._facts[place] = set()
            self._unexplored.append(place)

    def _take(self, place: Place, steps: Iterable[Step]) -> None:
        for step in steps:
            if isinstance(step, Place | Entry):
                target, entry = (step.parameter, step) if isinstance(step, Entry) else (step, None)
                self._discover(target)
                self._sources[target].append((place, entry))
                self._news += [(place, entry, fact) for fact in self._facts[target]]
            elif isinstance(step, Exit):
                self._news.append((place, None, step))
            elif is_held(step.layers):
                self._news += [(place, None, fact) for fact in self._observe(step)]

    def _learn(self, place: Place, entry: Entry | None, fact: Any) -> None:
        if entry and isinstance(fact, Exit):
            self._take(place, self._steps.after_call(place, entry, fact))
        elif fact not in self._facts[place]:
            self._facts[place].add(fact)
            self._news += [(source, entry, fact) for source, entry in self._sources[place]]
