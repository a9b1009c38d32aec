"""A closure's own text, laid out again as a function, a callable class or a moved class."""

import ast
import itertools
import keyword
import re
from collections.abc import Iterable, Mapping
from typing import Any

from ..analysis.captures import Captures, Declined
from ..syntax.module import module_of
from ..syntax.nodes import (
    Closure,
    bound_names,
    defaults,
    is_constant,
    is_in_f_string,
    is_private,
    parameters,
)
from ..syntax.scopes import enclosing
from ..syntax.source import Edit


class Writer:
    def __init__(self, closure: Any, captures: Captures) -> None:
        module = module_of(closure)
        self._source, self._step = module.source, module.indent_step
        self._closure, self._captures = closure, captures
        self._nodes: list[ast.AST] = list(ast.walk(closure))
        self._mangling = _mangling(closure, self._nodes, captures)
        given = [] if isinstance(closure, ast.ClassDef) else defaults(closure)
        # Computed defaults must be evaluated where the closure stood, so a partial binds them.
        self.bound_defaults = [(arg, value) for arg, value in given if not is_constant(value)]

    def can_rename(self, names: Iterable[str]) -> bool:
        """Whether none of `names` is bound inside the closure, or used in an f-string there."""
        inner = {name for node in self._nodes[1:] for name in bound_names(node)}
        return inner.union(_names_in_f_strings(self._nodes)).isdisjoint(names)

    def suits_class(self) -> bool:
        """Whether the closure would mean the same as the `__call__` of a class."""
        own = [self._closure.name] if self._captures.is_recursive else []
        values, identifiers = self._captures.values, _identifiers(self._nodes)
        has_other_self = "self" in identifiers and "self" not in values
        would_be_mangled = not self._mangling and any(map(is_private, identifiers))
        if self.bound_defaults or has_other_self or would_be_mangled:
            return False
        return self.can_rename(["self", *own, *values])

    def as_function(self, name: str, indent: str = "") -> str:
        """The closure as a def, whose first parameters are the captured values."""
        leading = list(self._captures.values)
        if leading and self._closure.args.kwarg and not self._closure.args.posonlyargs:
            leading.append("/")
        return self._def(name, leading, self._own_name(name), indent)

    def as_class(self, name: str) -> str:
        # The fields are private, as code may ask each step of a pipeline whether it has a `size`.
        parameter_for: dict[str, str] = {}
        for value in self._captures.values:
            wish = "owner" if value == "self" else re.sub(r"^_+(?=[^\W\d_])", "", value)
            wishes = (wish + "_" * count for count in itertools.count())
            taken = ("self", *keyword.kwlist, *parameter_for.values())
            parameter_for[value] = next(each for each in wishes if each not in taken)
        renames = {value: f"self._{field}" for value, field in parameter_for.items()}
        renames |= self._own_name("self")
        step, fields = self._step, parameter_for.values()
        lines = [f"class {name}:", f"{step}def __init__(self, {', '.join(fields)}):"]
        lines += [f"{step * 2}self._{field} = {field}" for field in fields]
        return "\n".join([*lines, "", self._def("__call__", ["self"], renames, step)])

    def as_moved_class(self, name: str) -> str:
        edits = [self._name_edit(name), *self._renaming(self._own_name(name))]
        code = self._source.statement(self._closure, edits, "")
        if name == self._closure.name:
            return code
        # Pickle goes by __qualname__, and a dataset may name its folder after __name__.
        return f'{code.rstrip()}\n\n\n{name}.__name__ = "{self._closure.name}"'

    def _own_name(self, name: str) -> dict[str, str]:
        """The renaming that makes a recursive closure refer to itself as `name`."""
        is_renamed = self._captures.is_recursive and name != self._closure.name
        return {self._closure.name: name} if is_renamed else {}

    def _def(self, name: str, leading: list[str], renames: Mapping[str, str], indent: str) -> str:
        """The closure as a def, with the parameters `leading` before its own."""
        closure, source = self._closure, self._source
        edits = [*self._renaming(renames), *self._mangling, *self._default_removals()]
        has_parameters = bool(parameters(closure))
        prefix = ", ".join([*leading, ""] if has_parameters else leading)
        if isinstance(closure, ast.Lambda):
            return self._lambda_as_def(f"{indent}def {name}({prefix}", edits, indent + self._step)
        opening = source.find("(", self._name_edit(name).end) + 1
        if leading and has_parameters and (first := parameters(closure)[0].lineno) > closure.lineno:
            inner = source.indent(first).removeprefix(source.indent(closure.lineno))
            prefix = f"\n{indent}{inner}{prefix.rstrip()}"
        edits += [self._name_edit(name), Edit(opening, opening, prefix)]
        return source.statement(closure, edits + self._import_edits(indent), indent)

    def _lambda_as_def(self, header: str, edits: list[Edit], indent: str) -> str:
        closure, source = self._closure, self._source
        start = source.start(closure) + len("lambda")
        signature = [*parameters(closure), *(value for _, value in defaults(closure))]
        colon = source.find(":", max(map(source.end, signature), default=start))
        edits += source.reindent(closure, closure.lineno + 1, source.indent(closure.lineno), indent)
        header += source.edited(edits, start, colon).strip(" \t")
        body = source.edited(edits, colon + 1, source.end(closure)).lstrip(" \t")
        comments: list[str] = []
        while skipped := re.match(r"\\?\s+|(#[^\r\n]*)", body):  # Between the colon and the body.
            comments += filter(None, skipped.groups())
            body = body[skipped.end() :]
        if not _parses(f"return {body}"):  # The body relied on brackets around the lambda.
            body = f"(\n{indent}{self._step}{body}\n{indent})"
        lines = [*"\n".join(self._captures.imports).splitlines(), *comments, f"return {body}"]
        return "\n".join([f"{header}):", *(indent + line for line in lines)])

    def _name_edit(self, name: str) -> Edit:
        return name_edit(self._source.text, self._source.start(self._closure), name)

    def _import_edits(self, indent: str) -> list[Edit]:
        """Edits that repeat, at the start of the def's body, the local imports that it uses."""
        closure, source = self._closure, self._source
        if not self._captures.imports:
            return []
        first = closure.body[bool(ast.get_docstring(closure) and closure.body[1:])]
        ahead = source.text[source.line_start(first.lineno) : source.start(first)]
        inner = indent + ahead.removeprefix(source.indent(closure.lineno))
        separator = "; " if ahead.strip() else f"\n{inner}"
        statements = "\n".join(self._captures.imports).splitlines()
        start = source.start(first)
        if not ahead.strip():  # Go above the first statement's comments and decorators.
            start = source.line_start(line := source.first_line(first)) + len(source.indent(line))
        return [Edit(start, start, separator.join([*statements, ""]))]

    def _renaming(self, renames: Mapping[str, str]) -> list[Edit]:
        names = (node for node in self._nodes if isinstance(node, ast.Name) and node.id in renames)
        return [self._source.replace(node, renames[node.id]) for node in names]

    def _default_removals(self) -> list[Edit]:
        """Edits that drop the computed defaults, or make them None after a constant default."""
        source, edits, follows_default = self._source, [], False
        for arg, value in defaults(self._closure):
            if (arg, value) not in self.bound_defaults:
                follows_default = True
                continue
            end = source.end(value)
            for _ in range(source.text.count("(", source.end(arg), source.start(value))):
                end = source.find(")", end) + 1
            edits.append(Edit(source.end(arg), end, "=None" if follows_default else ""))
        return edits


def name_edit(text: str, start: int, name: str) -> Edit:
    """Rename the def or class that begins at `start`."""
    match = re.compile(r"(?:async[\s\\]+)?\w+[\s\\]+(\w+)").match(text, start)
    assert match
    return Edit(*match.span(1), name)


def _mangling(closure: Closure, nodes: list[ast.AST], captures: Captures) -> list[Edit]:
    """Edits that spell `self.__x` as `self._Class__x`, so that it works outside its class."""
    cls = enclosing(closure, ast.ClassDef)
    if cls is None or isinstance(closure, ast.ClassDef) or not cls.name.strip("_"):
        return []
    own = {name for node in nodes for name in bound_names(node)}
    if any(map(is_private, [*own, *captures.values, *_names_in_f_strings(nodes)])):
        raise Declined("it has a private name that only its class can read")
    private = [(node, name) for node in nodes for name in _identifiers([node]) if is_private(name)]
    if private and any(isinstance(node, ast.ClassDef) for node in nodes):
        raise Declined("it has a private name that only its class can read")
    starts = (module_of(closure).source.end(node) - len(name) for node, name in private)
    return [Edit(start, start, f"_{cls.name.lstrip('_')}") for start in starts]


def _identifiers(nodes: Iterable[ast.AST]) -> list[str]:
    named = (node for node in nodes if isinstance(node, ast.Name | ast.Attribute))
    return [node.id if isinstance(node, ast.Name) else node.attr for node in named]


def _names_in_f_strings(nodes: list[ast.AST]) -> list[str]:
    named = (node for node in nodes if isinstance(node, ast.Name | ast.Attribute))
    return _identifiers(filter(is_in_f_string, named))


def _parses(code: str) -> bool:
    try:
        return len(ast.parse(code).body) == 1
    except SyntaxError:
        return False
