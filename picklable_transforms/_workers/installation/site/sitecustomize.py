"""Python imports this as it starts, when `install` or `check` has put this folder in PYTHONPATH."""

import importlib
import os
import sys

_here = os.path.normcase(os.path.dirname(__file__))
sys.path[:] = [folder for folder in sys.path if os.path.normcase(folder) != _here]

try:
    from picklable_transforms import install
except ImportError:  # This Python belongs to another environment, which lacks the package.
    pass
else:
    _method = os.environ.get("PICKLABLE_TRANSFORMS_INSTALL")
    if _method:
        install(None if _method == "default" else _method)  # type: ignore[arg-type]
    _settings = os.environ.get("PICKLABLE_TRANSFORMS_CHECK")
    if _settings:
        importlib.import_module("picklable_transforms.cli.stopping").join_check(_settings)

# Run the sitecustomize that this one hides. If there is none, Python ignores the error.
del sys.modules[__name__]
importlib.import_module(__name__)
