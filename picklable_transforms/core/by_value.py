"""Pickles that 0.1.0 made of a wrapped lambda refer to these two names in this module."""

from ..transport.pickling.by_value import cached_function as _cached
from ..transport.pickling.from_lambda import PicklableFunction

__all__ = ["PicklableFunction", "_cached"]
