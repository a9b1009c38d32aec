"""A closure's own text, laid out again as a function, a callable class or a moved class."""

import ast
import itertools
import re
from collections.abc import Iterable, Mapping
from typing import Any

from .captures import Captures, is_private
from .findings import Declined, Edit
from .module import Module, bound_names
from .scopes import defaults, enclosing, parameters


class Writer:
    def __init__(self, module: Module, closure: Any, captures: Captures) -> None:
        self._source, self._closure, self._captures = module.source, closure, captures
        self._nodes = list(module.walk(closure))
        starts = (node.body[0] for node in module.tree.body if hasattr(node, "body"))
        indents = ((self._source.indent(node.lineno), node.col_offset) for node in starts)
        self._step = next((indent for indent, column in indents if len(indent) == column), "    ")
        self._mangling = _mangling(module, closure, self._nodes, captures)
        given = [] if isinstance(closure, ast.ClassDef) else defaults(closure)
        # Defaults that are not constants were evaluated where the closure stood.
        self.bound_defaults = [(arg, value) for arg, value in given if not _is_constant(value)]

    def can_rename(self, names: Iterable[str]) -> bool:
        """Not if one is also bound inside, or is in an f-string, where positions are unreliable."""
        inner = {name for node in self._nodes[1:] for name in bound_names(node)}
        return inner.union(_names_in_f_strings(self._nodes)).isdisjoint(names)

    def suits_class(self) -> bool:
        """Whether a callable class keeps the meaning."""
        own = [self._closure.name] if self._captures.is_recursive else []
        values, identifiers = self._captures.values, _identifiers(self._nodes)
        has_other_self = "self" in identifiers and "self" not in values
        would_be_mangled = not self._mangling and any(map(is_private, identifiers))
        if self.bound_defaults or has_other_self or would_be_mangled:
            return False
        return self.can_rename(["self", *own, *values])

    def as_function(self, name: str, indent: str = "") -> str:
        """Captured values become the first parameters."""
        leading = list(self._captures.values)
        if leading and self._closure.args.kwarg and not self._closure.args.posonlyargs:
            leading.append("/")
        return self._def(name, leading, self._own_name(name), indent)

    def as_class(self, name: str) -> str:
        fields = {value: value for value in self._captures.values}
        if "self" in fields:
            candidates = ("owner" + "_" * count for count in itertools.count())
            fields["self"] = next(field for field in candidates if field not in fields)
        renames = {value: f"self.{field}" for value, field in fields.items()}
        renames |= self._own_name("self")
        step = self._step
        lines = [f"class {name}:", f"{step}def __init__(self, {', '.join(fields.values())}):"]
        lines += [f"{step * 2}self.{field} = {field}" for field in fields.values()]
        return "\n".join([*lines, "", self._def("__call__", ["self"], renames, step)])

    def as_moved_class(self, name: str) -> str:
        return self._statement([self._name_edit(name), *self._renaming(self._own_name(name))], "")

    def _own_name(self, name: str) -> dict[str, str]:
        is_renamed = self._captures.is_recursive and name != self._closure.name
        return {self._closure.name: name} if is_renamed else {}

    def _def(self, name: str, leading: list[str], renames: Mapping[str, str], indent: str) -> str:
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
        return self._statement(edits + self._import_edits(indent), indent)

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
        if not _parses(f"return {body}"):  # It relied on the brackets around the lambda.
            body = f"(\n{indent}{self._step}{body}\n{indent})"
        lines = [*"\n".join(self._captures.imports).splitlines(), *comments, f"return {body}"]
        return "\n".join([f"{header}):", *(indent + line for line in lines)])

    def _statement(self, edits: list[Edit], indent: str) -> str:
        closure, source = self._closure, self._source
        first = source.first_line(closure)
        edits += source.reindent(closure, first, source.indent(closure.lineno), indent)
        return source.edited(edits, source.line_start(first), source.line_end(closure))

    def _name_edit(self, name: str) -> Edit:
        return name_edit(self._source.text, self._source.start(self._closure), name)

    def _import_edits(self, indent: str) -> list[Edit]:
        closure, source = self._closure, self._source
        if not self._captures.imports:
            return []
        first = closure.body[bool(ast.get_docstring(closure) and closure.body[1:])]
        ahead = source.text[source.line_start(first.lineno) : source.start(first)]
        inner = indent + ahead.removeprefix(source.indent(closure.lineno))
        separator = "; " if ahead.strip() else f"\n{inner}"
        statements = "\n".join(self._captures.imports).splitlines()
        start = source.start(first)
        if not ahead.strip():  # Above its comments and decorators.
            start = source.line_start(line := source.first_line(first)) + len(source.indent(line))
        return [Edit(start, start, separator.join([*statements, ""]))]

    def _renaming(self, renames: Mapping[str, str]) -> list[Edit]:
        names = (node for node in self._nodes if getattr(node, "id", "") in renames)
        return [self._source.replace(node, renames[node.id]) for node in names]

    def _default_removals(self) -> list[Edit]:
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


def _mangling(module: Module, closure: Any, nodes: list[Any], captures: Captures) -> list[Edit]:
    """Outside its class, `self.__x` must be written as Python reads it inside."""
    cls = enclosing(module, closure, ast.ClassDef)
    if cls is None or isinstance(closure, ast.ClassDef) or not cls.name.strip("_"):
        return []
    own = {name for node in nodes for name in bound_names(node)}
    if any(map(is_private, [*own, *captures.values, *_names_in_f_strings(nodes)])):
        raise Declined("it has a private name that only its class can read")
    private = [(node, name) for node in nodes for name in _identifiers([node]) if is_private(name)]
    if private and any(isinstance(node, ast.ClassDef) for node in nodes):
        raise Declined("it has a private name that only its class can read")
    starts = (module.source.end(node) - len(name) for node, name in private)
    return [Edit(start, start, f"_{cls.name.lstrip('_')}") for start in starts]


def _identifiers(nodes: Iterable[ast.AST]) -> list[str]:
    named = (node for node in nodes if isinstance(node, ast.Name | ast.Attribute))
    return [node.id if isinstance(node, ast.Name) else node.attr for node in named]


def _names_in_f_strings(nodes: list[Any]) -> list[str]:
    strings = (node for node in nodes if type(node).__name__ in ("JoinedStr", "TemplateStr"))
    return _identifiers(part for string in strings for part in ast.walk(string))


def _is_constant(value: ast.expr) -> bool:
    kinds = (ast.Constant, ast.Tuple, ast.UnaryOp, ast.unaryop, ast.Load)
    return all(isinstance(node, kinds) for node in ast.walk(value))


def _parses(code: str) -> bool:
    try:
        return len(ast.parse(code).body) == 1
    except SyntaxError:
        return False
