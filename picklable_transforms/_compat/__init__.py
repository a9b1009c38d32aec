"""Every use of a private name of Python or of a library, each behind a name of ours.

A new release of theirs may change any of these. `tests/compat` tests each one, and checks that
the rest of the package uses none. No module here imports a third-party package until it is called.
"""

import sys


def is_instance(obj: object, module: str, name: str) -> bool:
    """Whether `obj` is of the class `name` in `module`, without importing that to find out.

    Unlike `isinstance`, this never reads `obj.__class__`, which could wake a lazy object.
    """
    return issubclass(type(obj), getattr(sys.modules.get(module), name, ()))


def is_class(cls: type, module: str, name: str) -> bool:
    """Whether `cls` is, or derives from, the class `name` in `module`, if that is imported."""
    return issubclass(cls, getattr(sys.modules.get(module), name, ()))
