"""Making the Python processes that this one starts call `install` too, however they are started."""

import os

_METHOD_VARIABLE = "PICKLABLE_TRANSFORMS_INSTALL"  # site/sitecustomize.py reads it.
_SITE = os.path.join(os.path.dirname(os.path.abspath(__file__)), "site")


def pass_on(method: str | None) -> None:
    """`method` may be "default", since Windows drops an empty variable. None stops it."""
    path = os.environ.pop("PYTHONPATH", "")
    folders = [folder for folder in path.split(os.pathsep) if path and folder != _SITE]
    os.environ.pop(_METHOD_VARIABLE, None)
    if method is not None:
        os.environ[_METHOD_VARIABLE] = method
        folders.insert(0, _SITE)
    if folders:
        os.environ["PYTHONPATH"] = os.pathsep.join(folders)
