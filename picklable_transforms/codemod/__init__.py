"""Finds and repairs unpicklable code in source files, which it never runs or imports."""

from .engine import rewrite_source

__all__ = ["rewrite_source"]
