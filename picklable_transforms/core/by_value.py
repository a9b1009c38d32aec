"""The names by which pickles from 0.1.0 refer to a wrapped lambda."""

from ..transport.pickling.by_value import cached_function as _cached
from ..transport.pickling.from_lambda import PicklableFunction

__all__ = ["PicklableFunction", "_cached"]
