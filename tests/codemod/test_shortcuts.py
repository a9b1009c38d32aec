"""The codemod's shortcuts only save time."""

from picklable_transforms.codemod.analysis import flow, holders, sources
from picklable_transforms.codemod.engine import neighbours

from ..helpers import write
from .findings import findings
from .test_behaviour import LIFTED, UNSAFE, WRAPPED


def test_the_findings_are_the_same_without_shortcuts(monkeypatch):
    def results():
        sources = (LIFTED | WRAPPED | UNSAFE).values()
        every = (found for source in sources for found in findings(source, standalone=True))
        return [(found.node.lineno, found.message, found.fixability) for found in every]

    def all_in_one_group(self, reads):
        return {None: list(reads)} if reads else {}

    def forgetting(self, origin, facts=flow.Flow.facts):
        self._stop.cache_clear()
        return facts(self, origin)

    expected = results()
    monkeypatch.setattr(holders.Holders, "_by_key", all_in_one_group)
    monkeypatch.setattr(flow.Flow, "facts", forgetting)
    assert results() == expected != []


def test_the_index_of_words_finds_what_a_search_finds(tmp_path, monkeypatch):
    texts = ["a.load(x)", "def load(): pass", "from é import *", "loader = 1", "x.größe"]
    paths = [write(tmp_path / f"{number}.py", text) for number, text in enumerate(texts)]

    def found():
        having = neighbours(paths).having
        return [having(text) for text in (".load", "load", "def load", "import *", ".größe", "no")]

    searched = found()
    monkeypatch.setattr(sources, "_MANY_SEARCHES", 0)
    assert found() == searched
    assert list(map(len, searched)) == [1, 2, 1, 1, 1, 0]
