"""Rows for ONNX Runtime and torch."""

from __future__ import annotations

import io
import itertools
import os
import weakref
from functools import partial
from typing import TYPE_CHECKING, Any

from ..._compat.libraries import onnx_model
from ..._compat.pytorch import TRACED_MODULE
from ..parts import Call, Parts
from .row import CannotReopen, Handle, by_constructor, require
from .same_file import CheckedPath

if TYPE_CHECKING:
    import onnxruntime
    import torch

# A probe is a run on a made-up input. Where a model leaves an input's size open, the probe uses the
# first of these that the model accepts: a number of channels, and a size for the other axes.
_PROBE_SIZES = ((1, 1), (32, 32), (3, 32), (1, 32), (224, 224), (3, 224), (1, 224))
_ONNX_DTYPES = {"float": "float32", "double": "float64", "string": "str"}
# With these options, each worker would write the same files.
_OPTIONS_NOT_SENT = ("optimized_model_filepath", "enable_profiling")

_Size = tuple[int, int]
# For each session, the size of its probe and the outputs that it gives.
_probes: weakref.WeakKeyDictionary[object, tuple[_Size, list[Any]]] = weakref.WeakKeyDictionary()


def _reopen_session(session: onnxruntime.InferenceSession) -> Parts:
    import onnxruntime

    model = onnx_model(session)
    source: object = model
    check = None
    if isinstance(model, str):
        # The session keeps no file open, so it is known by what it computes.
        path = os.path.abspath(model)
        require(os.path.isfile(path), f"there is no file {model!r} to open again")
        source, check = CheckedPath(path), partial(_check_session, path, *_probe(session))
    given = session.get_session_options()
    names = (name for name, member in vars(type(given)).items() if isinstance(member, property))
    settings = {name: getattr(given, name) for name in names if name not in _OPTIONS_NOT_SENT}
    providers = [(name, session.get_provider_options()[name]) for name in session.get_providers()]
    args = source, Call(_session_options, settings), providers
    return by_constructor(session, onnxruntime.InferenceSession, args, then=check)


def _session_options(settings: dict[str, object]) -> onnxruntime.SessionOptions:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    for name, value in settings.items():
        setattr(options, name, value)
    return options


def _probe(session: onnxruntime.InferenceSession) -> tuple[_Size, list[Any]]:
    for size in _PROBE_SIZES:
        if session in _probes:
            break
        try:
            _probes[session] = size, _run_probe(session, size)
        except Exception:  # ONNX Runtime's errors have no common base.
            continue
    if session not in _probes:
        raise CannotReopen("it takes no made-up input, by which to tell that its file is unchanged")
    return _probes[session]


def _run_probe(session: onnxruntime.InferenceSession, size: _Size) -> list[Any]:
    import numpy as np
    import onnxruntime

    rng, inputs = np.random.default_rng(0), {}
    for spec in session.get_inputs():
        open_lengths = itertools.chain([1, size[0]], itertools.repeat(size[1]))
        pairs = zip(spec.shape, open_lengths, strict=False)
        shape = [given if isinstance(given, int) else chosen for given, chosen in pairs]
        element = spec.type.removeprefix("tensor(").removesuffix(")")
        inputs[spec.name] = np.asarray(2 * rng.random(shape), _ONNX_DTYPES.get(element, element))
    quiet = onnxruntime.RunOptions()
    quiet.log_severity_level = 4
    return onnxruntime.InferenceSession.run(session, None, inputs, quiet)


def _check_session(
    path: str, size: _Size, expected: list[Any], session: onnxruntime.InferenceSession
) -> None:
    import numpy as np

    def is_close(ours: Any, parents: Any) -> bool:
        if not isinstance(ours, np.ndarray) or ours.dtype.kind != "f":
            return np.array_equal(ours, parents)
        return ours.shape == np.shape(parents) and np.allclose(ours, parents, 1e-4, 1e-6, True)

    outputs = _run_probe(session, size)
    is_same = len(outputs) == len(expected) and all(map(is_close, outputs, expected))
    require(is_same, f"{path} does not compute what the session did: was the file replaced?")


def _resave_script(script: object) -> Parts:
    import torch

    saved = io.BytesIO()
    try:
        torch.jit.save(script, saved)
    except RuntimeError as error:  # For example, the script calls back into Python.
        raise CannotReopen(f"torch.jit.save refuses it: {str(error).strip()}") from None
    return _load_script, (saved.getvalue(),)


def _load_script(saved: bytes) -> torch.jit.ScriptModule:
    import torch

    return torch.jit.load(io.BytesIO(saved))


def _copy_generator(generator: torch.Generator) -> Parts:
    """Send a torch generator's state as bytes.

    The generator's own pickle holds a temporary tensor, whose shared memory is gone too soon.
    """
    return _new_generator, (str(generator.device), generator.get_state().numpy().tobytes())


def _new_generator(device: str, state: bytes) -> torch.Generator:
    import torch

    return torch.Generator(device).set_state(torch.frombuffer(bytearray(state), dtype=torch.uint8))


def _unconnected_group(group: torch.distributed.ProcessGroup) -> Parts:
    """A group that knows its rank and size, by which a dataset picks shards. It has no peers."""
    return type(group), (group.rank(), group.size())


def _no_store(store: object) -> Parts:
    """torch keeps a store beside each group's backend, in a table that a worker must have."""
    return type(None), ()


ROWS = [
    Handle(
        "unpicklable",
        ("torch.distributed:ProcessGroup",),
        "Store its rank and its size instead.",
        _unconnected_group,
    ),
    Handle("unpicklable", ("torch.distributed:Store",), "Leave it out in __getstate__.", _no_store),
    Handle(
        "model",
        ("onnxruntime:InferenceSession",),
        "Store PerProcess(onnxruntime.InferenceSession, path).",
        _reopen_session,
        {"onnxruntime.InferenceSession": "path"},
    ),
    Handle(
        "model",
        ("torch.jit:RecursiveScriptModule", TRACED_MODULE, "torch.jit:ScriptFunction"),
        "Store PerProcess(torch.jit.load, path), or PerProcess(torch.jit.script, original).",
        _resave_script,
        {"torch.jit.load": "path"},
    ),
    Handle(
        "stored-rng",
        ("torch:Generator",),
        "Call torch's functions without a generator, or make one in worker_init_fn.",
        _copy_generator,
    ),
]
