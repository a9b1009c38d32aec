"""The arguments of a DataLoader's worker loop, which torch and torchdata name alike."""

import inspect
import pickle
from collections.abc import Sequence
from typing import Any, NamedTuple, NoReturn

# The arguments that hold the user's objects, and the names by which the user knows them.
USERS_ARGUMENTS = {
    "dataset": "dataset",
    "dataset_holder": "dataset",
    "collate_fn": "collate_fn",
    "init_fn": "worker_init_fn",
    "worker_state": "state",
}


def loop_arguments(target: Any, args: Sequence[object]) -> dict[str, Any]:
    """`args` by name if `target` is a worker loop, and else an empty dict."""
    code = getattr(inspect.unwrap(target), "__code__", None)
    given = dict(zip(inspect.getargs(code).args if code else (), args, strict=False))
    return given if {"init_fn", "done_event", "worker_id", "num_workers"} <= given.keys() else {}


def users_part(arguments: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if name in USERS_ARGUMENTS}


def as_the_user_knows(arguments: dict[str, Any]) -> dict[str, Any]:
    """`arguments` under the names that the user knows, for messages."""
    return {
        USERS_ARGUMENTS.get(name, name.lstrip("_")): value[0] if name == "dataset_holder" else value
        for name, value in arguments.items()
    }


class FailedLoad(NamedTuple):
    """Replaces `worker_init_fn` in a worker that could not load its dataset.

    DataLoader passes an error in `worker_init_fn` on to the parent, but not an earlier error.
    """

    error: Exception

    def __call__(self, worker_id: int) -> NoReturn:
        text = f"a worker could not load the dataset: {type(self.error).__name__}: {self.error}"
        raise pickle.UnpicklingError(text) from self.error
