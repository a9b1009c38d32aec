"""A closure's own text, laid out again as a function, a method or a moved class."""

import ast
import re
from typing import Any

from ..analysis.captures import Captures, Declined
from ..syntax.module import module_of
from ..syntax.nodes import (
    Closure,
    Function,
    bound_names,
    defaults,
    is_constant,
    is_in_f_string,
    is_private,
    last_name,
    parameters,
)
from ..syntax.scopes import enclosing
from ..syntax.source import Edit

_BEFORE_BODY = re.compile(r"\\?\s+|(#[^\r\n]*)")


class Writer:
    def __init__(self, closure: Any, captures: Captures) -> None:
        module = module_of(closure)
        self._source, self._step = module.source, module.indent_step
        self._closure, self._captures = closure, captures
        self._nodes: list[ast.AST] = list(ast.walk(closure))
        if not captures.method:
            _check_has_no_private_name(closure, self._nodes)
        given = [] if isinstance(closure, ast.ClassDef) else defaults(closure)
        # Computed defaults must be evaluated where the closure stood, so a partial binds them.
        self.bound_defaults = [(arg, value) for arg, value in given if not is_constant(value)]
        # The partial binds captured values by keyword, unless `**` would let a caller's one clash.
        values = [name for name in captures.values if name != "self" or not captures.method]
        is_positional = bool(values) and bool(closure.args.kwarg or closure.args.posonlyargs)
        self.leading, self.trailing = (values, []) if is_positional else ([], values)

    def can_rename(self) -> bool:
        """Whether the closure's own name is neither bound inside it, nor used in an f-string."""
        inner = {name for node in self._nodes[1:] for name in bound_names(node)}
        named = (node for node in self._nodes if last_name(node) == self._closure.name)
        return self._closure.name not in inner and not any(map(is_in_f_string, named))

    def as_function(self, name: str, indent: str = "") -> str:
        return self._def(name, self.leading, indent)

    def as_method(self, name: str) -> str:
        assert self._captures.method
        indent = self._source.indent(self._captures.method.lineno)
        return self._def(name, ["self", *self.leading], indent)

    def as_moved_class(self, name: str) -> str:
        edits = [self._name_edit(name), *self._renaming(name)]
        code = self._source.statement(self._closure, edits, "")
        if name == self._closure.name:
            return code
        # Pickle goes by __qualname__, and a dataset may name its folder after __name__.
        module = module_of(self._closure)
        return f"{code.rstrip()}\n{module.gap}{name}.__name__ = {module.quoted(self._closure.name)}"

    def _def(self, name: str, leading: list[str], indent: str) -> str:
        """The closure as a def, with the parameters `leading` before its own."""
        closure, source = self._closure, self._source
        if leading and closure.args.kwarg and not closure.args.posonlyargs:
            leading = [*leading, "/"]
        own, has_star = parameters(closure), closure.args.vararg or closure.args.kwonlyargs
        keeps_defaults = len(self.bound_defaults) < len(defaults(closure))
        needs_star = self.trailing and keeps_defaults and not has_star
        trailing = ["*", *self.trailing] if needs_star else self.trailing
        edits, comma = [*self._renaming(name), *self._default_removals()], ", "
        if own and own[0].lineno > closure.lineno and not isinstance(closure, ast.Lambda):
            inner = source.indent(own[0].lineno).removeprefix(source.indent(closure.lineno))
            comma = f",\n{indent}{inner}"
        if own:
            end = self._end_of(own[-1])
            edits.append(Edit(end, end, "".join(comma + text for text in trailing)))
        prefix = comma.join([*leading, ""] if own else [*leading, *trailing])
        if isinstance(closure, ast.Lambda):
            return self._lambda_as_def(f"{indent}def {name}({prefix}", edits, indent + self._step)
        opening = source.find("(", self._name_edit(name).end) + 1
        if prefix and comma != ", ":
            prefix = comma.removeprefix(",") + prefix.rstrip()
        edits += [self._name_edit(name), Edit(opening, opening, prefix)]
        return source.statement(closure, edits, indent)

    def _lambda_as_def(self, header: str, edits: list[Edit], indent: str) -> str:
        closure, source = self._closure, self._source
        start = source.start(closure) + len("lambda")
        colon = source.find(":", max(map(self._end_of, parameters(closure)), default=start))
        header += source.edited(edits, start, colon).strip(" \t")
        start = colon + 1
        comments: list[str] = []
        while skipped := _BEFORE_BODY.match(source.text, start):
            comments += filter(None, skipped.groups())
            start = skipped.end()
        line, end = source.line_at(start), source.end(closure)
        column, margin = start - source.line_start(line), source.margin(closure, line + 1)
        if not _parses(f"return {source.text[start:end]}"):  # It relied on the brackets around it.
            old, new = margin, indent + self._step
            opening, closing = f"(\n{new}", f"\n{indent})"
        elif len(margin) > column:  # Its lines are aligned with a bracket in the first.
            opening, closing, old, new = "", "", margin[:column], indent + " " * len("return ")
        else:
            opening, closing, old, new = "", "", min(margin, source.indent(line), key=len), indent
        body = source.edited(edits + source.reindent(closure, line + 1, old, new), start, end)
        lines = [*comments, f"return {opening}{body}{closing}"]
        return "\n".join([f"{header}):", *(indent + line for line in lines)])

    def _end_of(self, parameter: ast.arg) -> int:
        """Where `parameter` ends, with its default and any brackets around that."""
        source, value = self._source, dict(defaults(self._closure)).get(parameter)
        if not value:
            return source.end(parameter)
        end = source.end(value)
        for _ in range(source.text.count("(", source.end(parameter), source.start(value))):
            end = source.find(")", end) + 1
        return end

    def _name_edit(self, name: str) -> Edit:
        return name_edit(self._source.text, self._source.start(self._closure), name)

    def _renaming(self, name: str) -> list[Edit]:
        """The edits that make a recursive closure refer to itself as `name`."""
        names = (node for node in self._nodes if isinstance(node, ast.Name))
        own = self._closure.name if self._captures.is_recursive else None
        return [self._source.replace(node, name) for node in names if node.id == own]

    def _default_removals(self) -> list[Edit]:
        """Edits that drop the computed defaults, or make them None after a constant default."""
        source, edits, follows_default = self._source, [], False
        for arg, value in defaults(self._closure):
            if (arg, value) in self.bound_defaults:
                text = "=None" if follows_default else ""
                edits.append(Edit(source.end(arg), self._end_of(arg), text))
            else:
                follows_default = True
        return edits


def name_edit(text: str, start: int, name: str) -> Edit:
    """Rename the def or class that begins at `start`."""
    match = re.compile(r"(?:async[\s\\]+)?\w+[\s\\]+(\w+)").match(text, start)
    assert match
    return Edit(*match.span(1), name)


def _check_has_no_private_name(closure: Closure, nodes: list[ast.AST]) -> None:
    """Inside a class, `__x` stands for `_Class__x`, and outside it does not."""
    names = [*map(last_name, nodes), *(name for node in nodes for name in bound_names(node))]
    is_in_class = isinstance(closure, Function) and enclosing(closure, ast.ClassDef)
    if is_in_class and any(map(is_private, names)):
        raise Declined("it has a private name that only its class can read")


def _parses(code: str) -> bool:
    try:
        return len(ast.parse(code).body) == 1
    except SyntaxError:
        return False
