"""The files of one run, with all that is known about them together."""

from collections.abc import Sequence

from ..syntax.module import Module
from .callers import Callers
from .imports import Imports
from .references import References
from .setup import Setup
from .sinks import Sinks
from .values import Values


class Project:
    """The analyses of a set of files. Each works out an answer when first asked, and caches it."""

    def __init__(
        self, modules: Sequence[Module], extra_sinks: frozenset[str], is_whole: bool
    ) -> None:
        self.modules, self.is_whole = modules, is_whole
        self.imports = Imports(modules)
        self.values = Values(self.imports)
        self.references = References(modules, self.imports, self.values)
        self.callers = Callers(self.references)
        self.setup = Setup(self.references, self.callers)
        self.sinks = Sinks(self.values, self.references, extra_sinks)
