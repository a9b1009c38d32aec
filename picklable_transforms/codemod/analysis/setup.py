"""What happens to a dataset in the main process, before it is sent to workers."""

import ast
import functools
from collections import defaultdict

from ..syntax.nodes import Def, is_within, last_name, parent, place_in_block, position, statement_of
from ..syntax.scopes import enclosing
from .callers import Callers, is_in_per_sample_method

_SETUP_METHODS = {"__init__", "__post_init__", "__len__"}


class Setup:
    def __init__(self, callers: Callers) -> None:
        self._callers = callers
        self._stores = functools.cache(_stores_in)
        self._last_stores: dict[tuple[ast.ClassDef, str], dict[Def, ast.stmt]] = {}

    def moments(self, node: ast.AST) -> list[ast.stmt]:
        """The statements, in a method such as `__init__` or at the top level, that run `node`."""
        starts = self._callers.starts(node, lambda at: _is_setup(at) or is_in_per_sample_method(at))
        return [statement_of(at) for at in starts if at and not is_in_per_sample_method(at)]

    def replaces(self, cls: ast.ClassDef, attribute: object, site: ast.AST) -> bool:
        """Whether setup later overwrites or deletes the attribute that `site` stores.

        A dataset may open a file, read its length, and set the attribute to None again.
        """
        if not isinstance(attribute, str) or len(self._stores_of(cls, attribute)) < 2:
            return False
        last_stores = self._last_stores_of(cls, attribute)

        def is_followed(moment: ast.stmt) -> bool:
            last = last_stores.get(enclosing(moment, Def))
            if not last or position(last) <= position(moment):
                return False
            # From another branch of an `if`, it is not reached.
            block = place_in_block(last)[0]
            return is_within(moment, parent(last)) and position(block[0]) <= position(moment)

        moments = self.moments(site)
        return bool(moments) and all(map(is_followed, moments))

    def _stores_of(self, cls: ast.ClassDef, attribute: str) -> list[ast.Attribute]:
        return self._stores(cls).get(attribute, [])

    def _last_stores_of(self, cls: ast.ClassDef, attribute: str) -> dict[Def, ast.stmt]:
        """The last statement of each method that sets or clears `attribute` during setup.

        A call of a helper such as `close` counts if the helper clears the attribute.
        """
        if (cls, attribute) not in self._last_stores:
            stores = (s for s in self._stores_of(cls, attribute) if _is_setup(s) or _clears(s))
            moments = sorted((at for store in stores for at in self.moments(store)), key=position)
            self._last_stores[cls, attribute] = {enclosing(at, Def): at for at in moments}
        return self._last_stores[cls, attribute]


def _stores_in(cls: ast.ClassDef) -> dict[str, list[ast.Attribute]]:
    stores = defaultdict(list)
    for node in ast.walk(cls):
        if isinstance(node, ast.Attribute) and not isinstance(node.ctx, ast.Load):
            is_set = isinstance(parent(node), ast.Assign | ast.AnnAssign | ast.Delete)
            if is_set and last_name(node.value) == "self":
                stores[node.attr].append(node)
    return stores


def _is_setup(node: ast.AST) -> bool:
    return getattr(enclosing(node, Def), "name", "") in _SETUP_METHODS


def _clears(store: ast.Attribute) -> bool:
    match parent(store):
        case ast.Delete() | ast.Assign(value=ast.Constant(None)):
            return True
    return False
