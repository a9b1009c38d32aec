"""Following values forward through the project, to learn what happens to them."""

import ast
import functools
from collections.abc import Callable, Hashable, Iterable
from typing import Any, Generic, TypeVar

from ..syntax.scopes import Variable
from .project import Project
from .steps import Steps
from .trail import HIDDEN, LOADER, Entry, Escape, Event, Exit, Place, SelfOf, Step, is_held

Fact = TypeVar("Fact", bound=Hashable)

# A value that gets into a project's general helpers seems to go everywhere. The way to a dataset is
# short, so a search stops after so many definitions and arguments, the nearest first. It goes
# further for a value that is sent, since all of its uses matter.
_NEAR, _FAR = 50, 300


class _Stop:
    """A place in the graph, with the facts that hold from there on."""

    __slots__ = ("facts", "is_finished", "is_hop", "place", "sources", "targets")

    def __init__(self, place: Place) -> None:
        self.place, self.is_hop = place, _is_hop(place)
        self.facts: set[Any] = set()
        self.sources: list[tuple[_Stop, Entry | None]] = []
        self.targets: list[_Stop] | None = None  # None until it is explored.
        self.is_finished = False  # All that it leads to is explored.


class Flow(Generic[Fact]):
    """Follows values, and collects the facts that `observe` yields at each place on the way.

    The places form one graph for all values, and facts travel back along its edges. So each place
    is worked out once, however many values pass through it.
    """

    def __init__(
        self,
        project: Project,
        observe: Callable[[Event], Iterable[Fact]],
        enters_libraries: bool = True,
        if_sent: Fact | None = None,
    ) -> None:
        """Without `enters_libraries`, a value is dropped once it is hidden in another object.

        A library's object keeps a function that it is given, but may use up an open file.
        The fact `if_sent` does not hold for the arguments of a dataset that stays in its process.
        """
        self._steps, self._observe = Steps(project), observe
        self._enters_libraries, self._if_sent = enters_libraries, if_sent
        self._stop = functools.cache(_Stop)
        self._pending: list[tuple[_Stop, Entry | None, Fact | Exit]] = []

    def facts(self, origin: Place) -> set[Fact]:
        """All that is observed at `origin`, and wherever the value goes from there."""
        start, hops = self._stop(origin), 0
        queue, reached = [start], {start}
        for index, stop in enumerate(queue):
            if stop.is_hop:
                hops += 1
            if hops > _NEAR and (hops > _FAR or self._if_sent not in start.facts):
                # Nothing is proved about the places that are left.
                left = {waiting.place.layers for waiting in queue[index:]}
                return start.facts.union(*(self._observe(Escape(e)) for e in left if is_held(e)))
            calls = self._explore(stop) if stop.targets is None else ()
            for source in (stop, *filter(reached.__contains__, calls)):
                for target in source.targets or ():
                    if not target.is_finished and target not in reached:
                        reached.add(target)
                        queue.append(target)
        for stop in queue:
            stop.is_finished = True
        return start.facts

    def _explore(self, stop: _Stop) -> list[_Stop]:
        """Add the steps from `stop` to the graph, and spread the new facts back.

        Returns the call arguments that got new steps, because their function turned out to hand the
        value back.
        """
        pending, calls = self._pending, []
        pending += [(stop, None, fact) for fact in self._observe(stop.place)]
        self._add_steps(stop, self._steps.after(stop.place))
        while pending:
            at, entry, fact = pending.pop()
            if entry and isinstance(fact, Exit):
                self._add_steps(at, self._steps.after_call(at.place, entry, fact))
                calls.append(at)
            elif fact not in at.facts and not (
                entry and entry.stays_here and fact is self._if_sent
            ):
                at.facts.add(fact)
                pending += [(source, entry, fact) for source, entry in at.sources]
        return calls

    def _add_steps(self, stop: _Stop, steps: Iterable[Step]) -> None:
        stop.targets = stop.targets or []
        for step in steps:
            if isinstance(step, Place | Entry):
                place, entry = (step.parameter, step) if isinstance(step, Entry) else (step, None)
                if self._enters_libraries or not (HIDDEN in place.layers or LOADER in place.layers):
                    stop.targets.append(target := self._stop(place))
                    target.sources.append((stop, entry))
                    if target.facts:
                        self._pending += [(stop, entry, fact) for fact in target.facts]
            elif isinstance(step, Exit):
                self._pending.append((stop, None, step))
            elif is_held(step.layers):
                self._pending += [(stop, None, fact) for fact in self._observe(step)]


def _is_hop(place: Place) -> bool:
    if type(at := place.at) is Variable:
        return at.scope is place.frame and any(type(site) is ast.arg for site in at.bindings[:1])
    return isinstance(at, ast.stmt | SelfOf)
