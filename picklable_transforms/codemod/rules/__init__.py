"""Each rule is a function from a module to its findings."""

from . import closures, guard, handles, shadowing

RULES = (closures.find, shadowing.find, handles.find, guard.find)
