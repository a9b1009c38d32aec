"""The patterns of `.gitignore` files."""

import os
import re
from pathlib import Path
from typing import NamedTuple

_TOKEN = re.compile(r"(?<![^/])\*\*+(?:/|$)|\*|\[[!^]?\]?(?:\\.|[^\]\\])*\]|\\.|.")
_TRAILING_SPACES = re.compile(r"(?<!\\) +$")


class _Pattern(NamedTuple):
    folder: str  # The folder that the pattern is relative to, with a slash at the end.
    regex: re.Pattern[str]
    is_negated: bool
    is_for_folders: bool


class Ignores(NamedTuple):
    """The patterns that hold in one folder. The last that matches decides."""

    patterns: tuple[_Pattern, ...] = ()

    @classmethod
    def above(cls, folder: Path) -> "Ignores":
        """The patterns that `folder` inherits from its repository, if it is in one."""
        chain = [folder, *folder.parents]
        top = next((each for each in chain if os.path.exists(each / ".git")), folder)
        ignores = cls().reading(top, ".git/info/exclude")
        for each in chain[chain.index(top) : 0 : -1]:
            ignores = ignores.reading(each)
        return ignores

    def reading(self, folder: Path, name: str = ".gitignore") -> "Ignores":
        """These patterns, followed by those of the file `name` in `folder`."""
        if not os.path.isfile(folder / name):
            return self
        lines = (folder / name).read_text("utf-8-sig", "surrogateescape").split("\n")
        patterns = (_pattern(folder, line) for line in lines if not line.startswith("#"))
        return Ignores((*self.patterns, *filter(None, patterns)))

    def covers(self, path: Path, is_folder: bool) -> bool:
        name = path.as_posix()
        for folder, regex, is_negated, is_for_folders in reversed(self.patterns):
            if (is_folder or not is_for_folders) and regex.fullmatch(name, len(folder)):
                return not is_negated
        return False


def _pattern(folder: Path, line: str) -> _Pattern | None:
    line = _TRAILING_SPACES.sub("", line)
    glob = line.removeprefix("!").removesuffix("/")
    if not glob:
        return None
    anchored = glob.removeprefix("/") if "/" in glob else f"**/{glob}"
    try:
        regex = re.compile("".join(map(_translate, _TOKEN.findall(anchored))), re.DOTALL)
    except re.error:  # A range such as [z-a], which matches nothing in git either.
        return None
    return _Pattern(f"{folder.as_posix().rstrip('/')}/", regex, line[0] == "!", line[-1] == "/")


def _translate(token: str) -> str:
    if token.startswith("**"):
        return "(?:.*/)?" if token.endswith("/") else ".*"
    if token[0] == "[" and len(token) > 2:
        negation = "^" * (token[1] in "!^")
        members = re.findall(r"\\?(.)", token[1 + len(negation) : -1])
        return f"(?!/)[{negation}{''.join(c if c == '-' else re.escape(c) for c in members)}]"
    return {"*": "[^/]*", "?": "[^/]"}.get(token) or re.escape(token[-1])
