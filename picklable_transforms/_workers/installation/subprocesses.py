"""Making the Python processes that this one starts join `install` or `check`, however started."""

import os

# site/sitecustomize.py reads these.
INSTALL_VARIABLE = "PICKLABLE_TRANSFORMS_INSTALL"
CHECK_VARIABLE = "PICKLABLE_TRANSFORMS_CHECK"

_SITE = os.path.join(os.path.dirname(os.path.abspath(__file__)), "site")


def pass_on(variable: str, value: str | None) -> None:
    """Set `variable` for the processes that start from now on, or unset it if `value` is None.

    Our sitecustomize is in PYTHONPATH while either variable is set. `value` must not be empty,
    since Windows drops such a variable.
    """
    path = os.environ.pop("PYTHONPATH", "")
    folders = [folder for folder in path.split(os.pathsep) if path and folder != _SITE]
    os.environ.pop(variable, None)
    if value is not None:
        os.environ[variable] = value
    if INSTALL_VARIABLE in os.environ or CHECK_VARIABLE in os.environ:
        folders.insert(0, _SITE)
    if folders:
        os.environ["PYTHONPATH"] = os.pathsep.join(folders)
