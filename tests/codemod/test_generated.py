"""Seeded programs full of closures, run before and after `--fix`."""

import random
import re

import pytest

from .behaviour import run_before_and_after, source_of

PROGRAM = """\
import copy
G, TABLE = 3, [2]
def helper(x):
    return x + G
def build(a=1):
    steps, box, b = [], [1], 7
{}
    return Compose(steps)
"""
EXPRESSIONS = [
    "({} + {})",
    "({} * {} % 1009)",
    "max({}, {})",
    "({} if x > 2 else {})",
    "sum({} for a in [{}])",
    "(lambda b: {})({})",
    "len(f'{{a}}' * 2) + {} - {}",
    "helper({}) - {}",
]
STATEMENTS = [
    "steps.append(lambda x: {body})",
    "steps.append(lambda x, {name}={name}: {body})",
    "steps.append(lambda x, *rest, {name}=box[0], **options: {body})",
    "steps += [lambda x: {body} for {name} in (2, 3)]",
    "steps.append(Lambda(lambda x: {body}))",
    "steps.append(copy.deepcopy(lambda x: {body}))",
    "def {step}(x):\n    return {body}\nsteps.append({step})",
    "def {step}(x):\n    return {body}\nsteps.append(lambda x: {step}(x))",
    "def {step}(x, n=2):\n    return {step}({body}, n - 1) if n else x\nsteps.append({step})",
    "def {step}(x):\n    nonlocal {name}\n    {name} += 1\n    return {body}\nsteps.append({step})",
    "def {step}(x):\n    box[0] += 1\n    return {body}\nsteps.append({step})",
    "def {step}({name}):\n    return lambda x: {body}\nsteps.append({step}({number}))",
    "{step} = lambda x: {body}\nbox[0] += {step}(x=1) % 3\nsteps.append({step})",
    "class Step:\n    def __call__(self, x):\n        return x + {number}\nsteps.append(Step())",
    "{name} = {number}",
    "box[0] += 1",
    "TABLE[0] = {number}",
]


def random_expression(rng, depth):
    if not depth:
        return rng.choice(["x", "x", "x", "a", "b", "box[0]", "G", "TABLE[0]", "2"])
    operands = random_expression(rng, depth - 1), random_expression(rng, rng.randrange(depth))
    return rng.choice(EXPRESSIONS).format(*operands)


def random_block(rng, depth):
    lines = []
    for _ in range(rng.randint(1, 4)):
        name = rng.choice("ab")
        if depth and rng.random() < 0.2:
            header = rng.choice(
                [f"for {name} in (4, 5):", "for _ in (1, 2):", "if a:", "if not b:"]
            )
            lines += [header, *random_block(rng, depth - 1), "else:", *random_block(rng, depth - 1)]
        else:
            body, step = random_expression(rng, rng.randrange(3)), f"step_{rng.randrange(10**6)}"
            fields = {"body": body, "name": name, "step": step, "number": rng.randrange(9)}
            lines += rng.choice(STATEMENTS).format(**fields).splitlines()
    return [f"    {line}" for line in lines]


SOURCES = [
    source_of(PROGRAM.format("\n".join(random_block(random.Random(seed), 2))))
    for seed in range(400)
]


def is_refused_by_pickle(outcome):
    return bool(re.search("Can't pickle|local object", outcome.sent))


def test_one_fix_cures_every_program_and_changes_no_result(tmp_path):
    report, outcomes = run_before_and_after(tmp_path, SOURCES)
    assert report["fixed"] >= 1000
    assert not report["findings"]
    for outcome in outcomes:
        assert not outcome.expected.startswith("raised"), outcome.source
        assert outcome.called == outcome.sent == outcome.expected, outcome.source


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["--unsafe-fixes"]], ids=["safe", "unsafe"])
def test_standalone_fixes(flags, tmp_path):
    report, outcomes = run_before_and_after(tmp_path, SOURCES, "--standalone", *flags)
    remaining = {found["path"] for found in report["findings"]}
    assert report["fixed"] >= 400
    for index, outcome in enumerate(outcomes):
        assert not outcome.called.startswith("raised"), outcome.source
        assert not is_refused_by_pickle(outcome) or f"case_{index}.py" in remaining, outcome.source
        if not flags:
            assert outcome.called == outcome.expected, outcome.source
            assert is_refused_by_pickle(outcome) or outcome.sent == outcome.expected, outcome.source
