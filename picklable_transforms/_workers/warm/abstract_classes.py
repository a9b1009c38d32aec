"""Undoing what an epoch has registered with abstract classes, and what they have learnt."""

import abc
from collections.abc import Container

from ..._compat.cpython import forget_answers, forget_registrations, registered_with
from ..libraries.abstract_classes import abstract_classes, register


class AbstractClasses:
    def __init__(self) -> None:
        self._token = abc.get_cache_token()
        self._registered = [(base, registered_with(base)) for base in abstract_classes()]

    def restore(self, kept_modules: Container[str]) -> None:
        """A module that is not imported again would not register its classes again."""
        if self._token != abc.get_cache_token():
            self._undo_registrations(kept_modules)
        self._token = abc.get_cache_token()
        for base, _ in self._registered:
            forget_answers(base)

    def _undo_registrations(self, kept_modules: Container[str]) -> None:
        for base, before in self._registered:
            if added := [cls for cls in registered_with(base) if cls not in before]:
                before += (cls for cls in added if cls.__module__ in kept_modules)
                forget_registrations(base)
                forget_answers(base)  # `register` skips a class that it takes for a subclass.
                for cls in before:
                    register(base, cls)
