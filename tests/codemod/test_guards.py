"""The one rule for a `__main__` guard, against what Python does under both names of a script."""

import ast

import pytest

from picklable_transforms._workers.program.main_guard import guards_among

TESTS = [
    "__name__ == '__main__'",
    "'__main__' == __name__",
    "__name__ != '__main__'",
    "__name__ in '__main__'",
    "__name__ in ('__main__', 'other')",
    "__name__ not in {'__main__'}",
    "__name__ != '__mp_main__'",
    "__name__ in ['__main__', '__mp_main__']",
    "__name__.endswith('__main__')",
    "is_main",
    "not is_main",
    "is_main and option",
    "is_main or option",
    "not is_main or option",
    "not (option and is_main)",
    "option",
    "option == '__main__'",
    "__name__ == option",
]


@pytest.mark.parametrize("test", TESTS)
def test_a_branch_is_guarded_if_no_worker_takes_it(test):
    source = f"is_main = __name__ == '__main__'\nif {test}: taken = 0\nelse: taken = 1"
    taken = set()
    for option in ("", "__main__", "__mp_main__"):
        exec(source, namespace := {"__name__": "__mp_main__", "option": option})
        taken.add(namespace["taken"])
    tree = ast.parse(source)
    branches = tree.body[1].body, tree.body[1].orelse
    never_taken = [branch for number, branch in enumerate(branches) if number not in taken]
    assert [*guards_among(ast.walk(tree)).values()] == never_taken
