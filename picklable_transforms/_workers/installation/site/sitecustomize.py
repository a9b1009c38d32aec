"""Python imports this as it starts, when `install` or `check` has put this folder in PYTHONPATH."""

import importlib
import os
import sys

_here = os.path.normcase(os.path.dirname(__file__))
sys.path[:] = [folder for folder in sys.path if os.path.normcase(folder) != _here]


def _join() -> None:
    try:
        from picklable_transforms import install
    except ImportError:  # This Python belongs to another environment, which lacks the package.
        return
    if method := os.environ.get("PICKLABLE_TRANSFORMS_INSTALL"):
        install(None if method == "default" else method)  # type: ignore[arg-type]
    if settings := os.environ.get("PICKLABLE_TRANSFORMS_CHECK"):
        stopping = importlib.import_module("picklable_transforms._diagnosis.script.stopping")
        stopping.join_check(settings)


# The sitecustomize that this one hides runs first, as it did in the main process. If there is none,
# Python ignores the error.
del sys.modules[__name__]
try:
    importlib.import_module(__name__)
finally:
    _join()
