"""Handing out global names that cannot collide with any other."""

import itertools
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from ..analysis.exposure import Exposure
from ..syntax.module import Module


class Names:
    """The names that fixes have taken. All files share one, as `import *` can join their names."""

    def __init__(self, exposure: Exposure) -> None:
        self._exposure = exposure
        self._words: dict[Module, set[str]] = {}
        self._claimed: defaultdict[Module, set[str]] = defaultdict(set)
        self._numbers: defaultdict[tuple[Module, str], Iterator[int]] = defaultdict(
            lambda: itertools.count(2)
        )

    def fresh(self, module: Module, wishes: Sequence[str]) -> str:
        """Take the first of `wishes` that is free, or else the last with a number added.

        Each wish must start with an underscore.
        """
        files = [module, *self._exposure.sharing_private_names(module)]
        last = wishes[-1]
        separator = "" if last.lstrip("_")[:1].isupper() else "_"
        numbered = (f"{last}{separator}{number}" for number in self._numbers[module, last])
        name = next(
            name
            for name in itertools.chain(wishes, numbered)
            if not any(name in self._words_of(f) or name in self._claimed[f] for f in files)
        )
        self._claimed[module].add(name)
        return name

    def claim_public(self, module: Module, name: str) -> bool:
        """Take `name` unless it is taken, or other code could see it. Returns whether it did.

        The caller must know that the top level of `module` does not use the name.
        """
        if name in self._claimed[module] or self._exposure.is_exposed(module):
            return False
        self._claimed[module].add(name)
        return True

    def _words_of(self, module: Module) -> set[str]:
        """The words that a new global must avoid, even in strings, which `globals()` may use."""
        if module not in self._words:
            words = {*re.findall(r"\w+", module.source.text), *module.variables.mentions}
            words |= self._exposure.words_from_unseen_stars(module)
            if module.path and module.path.stem == "__init__":  # A submodule is a global too.
                words |= {entry.partition(".")[0] for entry in os.listdir(module.path.parent)}
            self._words[module] = words
        return self._words[module]
