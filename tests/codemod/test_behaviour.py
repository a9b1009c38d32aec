import random
import re
from pathlib import Path

import pytest

from picklable_transforms.codemod import rewrite_source

from .behaviour import run_before_and_after, source_of

_, *PARTS = re.split(
    r"^=== (.*)\n", (Path(__file__).parent / "fixed_cases.txt").read_text("utf-8"), flags=re.M
)
CASES = dict(zip(PARTS[::2], map(source_of, PARTS[1::2]), strict=True))


@pytest.fixture(scope="module", params=[False, True], ids=["catalogue", "standalone"])
def results(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cases")
    return dict(
        zip(
            CASES,
            run_before_and_after(folder, CASES.values(), standalone=request.param),
            strict=True,
        )
    )


@pytest.mark.parametrize("name", CASES)
def test_the_rewrite_pickles_and_computes_the_same(name, results):
    expected, pickled_before, actual = results[name]
    assert not expected.startswith("raised")
    assert not pickled_before or name == "class attribute binds self"  # That fails on loading.
    assert actual == expected, rewrite_source(CASES[name])


@pytest.mark.parametrize("name", CASES)
def test_comments_stay_and_a_second_run_changes_nothing(name):
    fixed = rewrite_source(CASES[name])
    assert rewrite_source(fixed) == fixed
    assert sorted(re.findall("#.*", fixed)) == sorted(re.findall("#.*", CASES[name]))
    assert "picklable_transforms" not in rewrite_source(CASES[name], standalone=True)


@pytest.mark.parametrize("name", CASES)
def test_other_line_endings_and_a_bom_change_nothing_else(name):
    for newline in ("\r\n", "\r"):
        saved = "\ufeff" + CASES[name].replace("\n", newline).rstrip()
        assert (
            rewrite_source(saved)
            == "\ufeff" + rewrite_source(CASES[name]).replace("\n", newline).rstrip()
        )


def random_expression(rng, depth):
    if not depth:
        return rng.choice(["x", "x", "a", "b", "box[0]", "G", "2"])
    form = rng.choice(
        [
            "({} + {})",
            "({} * {})",
            "max({}, {})",
            "({} if x > 2 else {})",
            "sum({} for a in [{}])",
            "(lambda b: {})({})",
            "len(f'{{a}}' * 2) + {} - {}",
        ]
    )
    return form.format(
        random_expression(rng, depth - 1), random_expression(rng, rng.randrange(depth))
    )


def random_block(rng, depth):
    lines = []
    for _ in range(rng.randint(1, 4)):
        body, name = random_expression(rng, rng.randrange(3)), rng.choice("ab")
        choices = [
            [f"steps.append(lambda x: {body})"],
            [f"steps.append(lambda x, {name}={name}: {body})"],
            ["def step(x):", f"    return {body}", "steps.append(step)"],
            [f"{name} = {rng.randrange(9)}"],
            ["box[0] += 1"],
        ]
        if depth:
            inner, other = (["    " + line for line in random_block(rng, depth - 1)] for _ in "12")
            header = rng.choice([f"for {name} in (4, 5):", "for _ in (1, 2):"])
            choices += [[header, *inner], [f"if {rng.randrange(2)}:", *inner, "else:", *other]]
        lines += rng.choice(choices)
    return lines


def test_safe_fixes_never_change_a_generated_program(tmp_path):
    sources = []
    for seed in range(300):
        lines = [
            "steps, box, b = [], [1], 7",
            *random_block(random.Random(seed), 2),
            "return Compose(steps)",
        ]
        sources.append(
            source_of("G = 3\ndef build(a=1):\n" + "".join(f"    {line}\n" for line in lines))
        )
    results = run_before_and_after(tmp_path, sources)
    repaired = 0
    for index, (expected, pickled_before, actual) in enumerate(results):
        # Whatever was left for being unsafe must still compute the same.
        namespace = {}
        exec((tmp_path / "kit.py").read_text(), namespace)
        exec(rewrite_source(sources[index]).replace("from kit import", "#"), namespace)
        assert repr(namespace["build"]()(3)) == expected, sources[index]
        if "pickle" in actual or "local object" in actual:
            assert rewrite_source(sources[index], unsafe_fixes=True) != rewrite_source(
                sources[index]
            )
        else:
            assert actual == expected, sources[index]
            repaired += not pickled_before
    assert repaired > 100
