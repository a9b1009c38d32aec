"""Rewritten programs are run, and their results compared with those of the originals."""

import re

import pytest

from picklable_transforms.codemod import rewrite_source

from .behaviour import cases_in, run_before_and_after, source_of
from .findings import findings

LIFTED, WRAPPED, UNSAFE = (
    {title: source_of(case) for title, case in cases_in(f"{kind}_cases.txt").items()}
    for kind in ("fixed", "wrapped", "unsafe")
)
EVERY_SOURCE = pytest.mark.parametrize(
    "source", [*LIFTED.values(), *WRAPPED.values()], ids=[*LIFTED, *WRAPPED]
)


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    def run(cases, *flags):
        _, results = run_before_and_after(tmp_path_factory.mktemp("cases"), cases.values(), *flags)
        return dict(zip(cases, results, strict=True))

    return {
        "lifted": run(LIFTED),
        "standalone": run(LIFTED, "--standalone", "--unsafe-fixes"),
        "wrapped": run(WRAPPED),
        "unsafe": run(UNSAFE, "--standalone", "--unsafe-fixes"),
        "unasked": run(UNSAFE, "--standalone"),
    }


@pytest.mark.parametrize(
    ("run", "title"),
    [(run, title) for run in ("lifted", "standalone") for title in LIFTED]
    + [("wrapped", title) for title in WRAPPED],
)
def test_the_rewrite_pickles_and_computes_the_same(run, title, outcomes):
    outcome = outcomes[run][title]
    assert not outcome.expected.startswith("raised")
    assert not outcome.pickled_before or title == "class attribute binds self"  # It fails to load.
    assert outcome.sent == outcome.expected, outcome.source
    assert run != "wrapped" or "from_lambda" in outcome.source
    assert run != "standalone" or "picklable_transforms" not in outcome.source


@pytest.mark.parametrize("title", UNSAFE)
def test_an_unsafe_fix_waits_to_be_asked_for_and_then_works(title, outcomes):
    assert outcomes["unasked"][title].source == UNSAFE[title]
    outcome = outcomes["unsafe"][title]
    assert outcome.sent == title.rpartition(" -> ")[2], outcome.source


@EVERY_SOURCE
def test_comments_stay_and_a_second_run_changes_nothing(source):
    fixed = rewrite_source(source)
    assert rewrite_source(fixed) == fixed != source
    assert sorted(re.findall("#.*", fixed)) == sorted(re.findall("#.*", source))


@EVERY_SOURCE
def test_other_line_endings_and_a_bom_change_nothing_else(source):
    def saved(text, newline):
        return "\ufeff" + text.replace("\n", newline).rstrip()

    for newline in ("\r\n", "\r"):
        assert rewrite_source(saved(source, newline)) == saved(rewrite_source(source), newline)


@EVERY_SOURCE
def test_neither_a_comment_nor_an_alias_changes_the_findings(source):
    def summary(text):
        return [(found.node.lineno, found.code, found.fixability) for found in findings(text)]

    words = "lambda class def DataLoader num_workers open h5py __main__ import * Dataset Compose"
    assert summary(f"{source}# {words}\n") == summary(source) != []
    aliased = re.sub(r"\b(Compose|DataLoader|Lambda)\(", r"\1_as_x(", source)
    aliased = re.sub(r"\b(Compose|DataLoader|Lambda)\b", r"\1 as \1_as_x", aliased, count=3)
    assert summary(aliased) == summary(source)
