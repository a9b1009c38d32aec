"""The files of one run, with all that is known about them together."""

from collections.abc import Sequence

from ..syntax.module import Module
from .callers import Callers
from .imports import Imports
from .loaders import Loaders
from .references import References
from .setup import Setup
from .sinks import Sinks
from .sources import Neighbours, Sources
from .values import Values


class Project:
    """The analyses of a set of files. Each works out an answer when first asked, and caches it."""

    def __init__(
        self, named: Sequence[Module], neighbours: Neighbours, extra_sinks: frozenset[str]
    ) -> None:
        self.sources = Sources(named, neighbours)
        self.imports = Imports(self.sources)
        self.values = Values(self.imports)
        self.references = References(self.sources, self.imports, self.values)
        self.callers = Callers(self.references)
        self.setup = Setup(self.callers)
        self.sinks = Sinks(self.values, self.references, extra_sinks)
        self.loaders = Loaders(self.sources, self.values, self.references, self.callers, self.sinks)
