"""What was written against a release, or stored with one, keeps working.

Never regenerate a file in `fixtures`: a new class, argument or format gets a new file beside them.
"""

import dataclasses
import inspect
import json
import pickle
import pkgutil
from functools import cached_property

import pytest

import picklable_transforms as pt
from picklable_transforms._cli import main
from picklable_transforms._helpers.storage import catalogue

from .helpers import ROOT
from .samples import ARGUMENTS, build

FIXTURES = ROOT / "tests" / "fixtures"
# The same transforms as a pickle and as configs. 0.1.0 stored the first, 0.2.0 the second,
# and 0.3.0 the others.
STORED = ["catalogue-1", "additions-1", "additions-2", "additions-3"]
RELEASED_FLAGS = {
    "from-lambda": "--fix --diff --unsafe-fixes --standalone --format --exclude --sink",
    "check": "--format --timeout",
}


def unpickled(name):
    return pickle.loads((FIXTURES / f"{name}.pkl").read_bytes())


@pytest.mark.parametrize("name", STORED)
def test_stored_transforms_open_whole(name):
    configs = json.loads((FIXTURES / f"{name}.json").read_bytes())
    assert configs
    for transform, config in zip(unpickled(name), configs, strict=True):
        assert transform == pt.from_config(config)
        assert transform in [build(type(transform), given) for given in ARGUMENTS[type(transform)]]


@pytest.mark.parametrize("cls", catalogue(), ids=lambda cls: cls.__name__)
def test_every_class_is_stored_with_every_argument(cls):
    texts = (json.loads((FIXTURES / f"{name}.json").read_bytes()) for name in STORED)
    name = f"{cls.__module__}.{cls.__name__}"
    stored = [{*it["arguments"]} for configs in texts for it in configs if it["transform"] == name]
    assert {field.name for field in dataclasses.fields(cls)} in stored


@pytest.mark.parametrize(
    "line",
    (FIXTURES / "interface-0.1.0.txt").read_text("utf-8").splitlines(),
    ids=lambda line: line.partition("(")[0],
)
def test_a_released_name_takes_the_same_arguments(line):
    name, is_called, parameters = line.partition("(")
    found = pkgutil.resolve_name(f"picklable_transforms.{name}")
    if not is_called:
        assert isinstance(found, property | cached_property)
        return
    released = inspect.signature(eval(f"lambda {parameters[:-1]}: None")).parameters
    today = dict(inspect.signature(found).parameters)
    for position, old in enumerate(released.values()):
        new = today[old.name]
        assert new.kind == old.kind
        assert old.default is old.empty or new.default == old.default
        assert old.kind in (old.KEYWORD_ONLY, old.VAR_KEYWORD) or [*today][position] == old.name
    assert all(
        today[added].default is not inspect.Parameter.empty for added in today.keys() - released
    )


@pytest.mark.parametrize("command", RELEASED_FLAGS)
def test_released_flags_remain(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    assert {*RELEASED_FLAGS[command].split()} <= {*capsys.readouterr().out.replace(",", "").split()}
