"""Deciding how to lift a closure to the top of its module."""

import ast
import builtins
import re
from collections.abc import Callable
from typing import Any

from . import naming
from .additions import Additions
from .captures import Captures, captures_of, is_private
from .catalogue import catalogue_call
from .findings import Declined, Edit, Fix, Options
from .module import Comprehension, Def, Module
from .scopes import bindings, defaults, owner, parameters, reads, scope_of
from .writing import Writer


class Hoist:
    def __init__(
        self, module: Module, closure: Any, picky_calls: list[ast.Call], options: Options
    ) -> None:
        self._module, self._source, self._closure = module, module.source, closure
        self._picky_calls, self._options = picky_calls, options
        self._scope = scope_of(module, closure)
        self._captures: Captures = captures_of(module, closure)
        self._writer = Writer(module, closure, self._captures)

    def fix(self) -> Fix:
        closure = self._closure
        if any(
            getattr(node, "type_params", None)
            for node in [closure, *self._module.ancestors(closure)]
        ):
            raise Declined("it is within reach of type parameters")
        if isinstance(closure, ast.Lambda):
            return self._fix_lambda()
        return self._fix_class() if isinstance(closure, ast.ClassDef) else self._fix_def()

    @property
    def _is_plain(self) -> bool:
        """Whether it can stay a real function."""
        return not (self._captures.values or self._writer.bound_defaults)

    def _fix_lambda(self) -> Fix:
        closure, parent = self._closure, self._module.parent(self._closure)
        if in_place := self._as_def_in_place():
            return in_place
        replaced, risk = closure, self._function_risk()
        if self._picky_calls and not self._is_plain:
            in_list = isinstance(self._module.parent(parent), ast.List)
            if (
                self._picky_calls != [parent]
                or not in_list
                or len(parent.args + parent.keywords) > 1
            ):
                raise Declined("the project's own Lambda may accept only real functions")
            replaced, risk = (
                parent,
                "the project's own Lambda may accept only real functions, so it would be dropped",
            )
        must_be_function = self._is_method() or (self._picky_calls and replaced is closure)
        may_be_object = not (self._options.standalone or must_be_function)
        call = may_be_object and catalogue_call(self._module, closure, self._captures)

        def write(additions: Additions) -> list[Edit]:
            if call:
                text = additions.imported(closure, "picklable_transforms", call[0]) + call[1]
            else:
                text = self._forwarded_to() or self._define(additions)
            return [self._source.replace(replaced, text)]

        return Fix(replaced, write, risk)

    def _forwarded_to(self) -> str | None:
        """The `f` of `lambda x: f(x)`, if `f` itself will do."""
        match self._closure:
            case ast.Lambda(args, ast.Call(ast.Name(name), given, [])) if not self._picky_calls:
                is_verbatim = ast.unparse(args) == ", ".join(map(ast.unparse, given))
            case _:
                return None
        module = self._module
        sites = bindings(module, name, owner(module, name, self._closure))
        is_defined_above = [
            isinstance(site, Def)
            and not site.decorator_list
            and site in module.tree.body
            and site.lineno < module.host(self._closure).lineno
            for site in sites
        ] == [True]
        # A variable may hold None, which only a step of a pipeline is not tested for.
        is_step = isinstance(module.parent(self._closure), ast.List | ast.Call)
        is_steady = is_defined_above or (is_step and self._captures.values == [name])
        return (
            name
            if is_verbatim and is_steady and "#" not in self._source.of(self._closure)
            else None
        )

    def _as_def_in_place(self) -> Fix | None:
        """`name = lambda`, where a def of that name pickles: in a class body or at the top."""
        module, source, statement = self._module, self._source, self._module.parent(self._closure)
        if not isinstance(statement, ast.Assign) or len(statement.targets) > 1:
            return None
        name = getattr(statement.targets[0], "id", "")
        is_method = isinstance(self._scope, ast.ClassDef)
        is_global = self._scope is module.tree and not module.is_guarded(statement)
        if not (name and self._is_plain and (is_method or is_global)):
            return None
        in_loop = any(isinstance(node, ast.For | ast.While) for node in module.ancestors(statement))
        start, end = source.line_start(statement.lineno), source.end(statement)
        tail = source.text[end : source.line_end(statement)].strip()
        is_alone = not source.text[start : source.start(statement)].strip() and tail[:1] in (
            "",
            "#",
        )
        if (
            not is_alone
            or in_loop
            or len(bindings(module, name, self._scope)) > 1
            or is_private(name)
        ):
            return None
        code = self._writer.as_function(name, source.indent(statement.lineno))
        gap = 1 if is_method else 2 if statement in module.tree.body else 0
        first, after = statement.lineno, source.last_line(statement) + 1
        above = (
            "\n" * gap
            if first > 1
            and source.lines[first - 2].strip()[-1:] not in ("", ":")
            and source.first_line(statement) == first
            else ""
        )
        below = "\n" * gap if after <= len(source.lines) and source.lines[after - 1].strip() else ""
        edits = [Edit(start, end, source.with_newlines(above + code))]
        edits.append(
            Edit(source.line_start(after), source.line_start(after), source.with_newlines(below))
        )
        return Fix(statement, lambda _: edits)

    def _fix_def(self) -> Fix:
        closure = self._closure
        if closure.decorator_list:
            raise Declined("its decorator would run once instead of each time")
        if self._picky_calls and not self._is_plain:
            raise Declined("the project's own Lambda may accept only real functions")
        if self._captures.is_recursive and not (self._is_plain or self._writer.suits_class()):
            raise Declined("it calls itself, and cannot become a class")
        risk = self._function_risk()
        if self._is_plain:
            return self._move(
                naming.function_name(self._module, closure), self._writer.as_function, risk
            )
        if self._scope is self._module.tree:
            risk = (
                risk
                or "it reads values set under the guard, and would stop being a global function"
            )
        return Fix(closure, lambda additions: [self._leave_behind(self._define(additions))], risk)

    def _fix_class(self) -> Fix:
        closure, captures = self._closure, self._captures
        if captures.values or captures.imports:
            needed = ", ".join(f"`{name}`" for name in captures.values or captures.imports)
            raise Declined(f"it uses {needed}, which the top of the module lacks")
        if not self._can_keep_name() and any(
            map(is_private, re.findall(r"\w+", self._source.of(closure)))
        ):
            raise Declined("its name is taken, and its private attributes depend on that name")
        return self._move(
            f"_{closure.name.lstrip('_')}", self._writer.as_moved_class, self._class_risk()
        )

    def _move(self, wish: str, render: Callable[[str], str], risk: str | None) -> Fix:
        closure = self._closure
        if self._captures.is_recursive and not (
            self._can_keep_name() or self._writer.can_rename([closure.name])
        ):
            raise Declined("its name is taken, and it refers to itself")

        def write(additions: Additions) -> list[Edit]:
            if self._can_keep_name():
                if not additions.claim(closure.name):
                    return []  # A namesake has just moved. The next pass will see that.
                additions.insert(closure, render(closure.name))
                return [self._removal()]
            additions.insert(closure, render(name := additions.fresh_name(wish)))
            return [self._leave_behind(name)]

        return Fix(closure, write, risk, goes_first=True)

    def _define(self, additions: Additions) -> str:
        """Add a definition, and return the expression that stands for the closure."""
        module, closure, writer = self._module, self._closure, self._writer
        if not self._is_plain and writer.suits_class():
            name = additions.define(closure, naming.class_name(module, closure), writer.as_class)
            return f"{name}({', '.join(self._captures.values)})"
        name = additions.define(closure, naming.function_name(module, closure), writer.as_function)
        if self._is_plain:
            return name
        keywords = [f"{arg.arg}={ast.unparse(value)}" for arg, value in writer.bound_defaults]
        partial = additions.imported(closure, "functools", "partial")
        return f"{partial}({', '.join([name, *self._captures.values, *keywords])})"

    def _function_risk(self) -> str | None:
        module, closure, uses = self._module, self._closure, self._uses()
        if not self._is_plain and self._is_method():
            raise Declined("it is a method, which a callable object would not be")
        if any(isinstance(module.parent(use), ast.Attribute) for use in uses):
            return "the attributes of the function are used"
        calls = [call for call in map(module.parent, uses) if getattr(call, "func", None) in uses]
        filled = parameters(closure)[: max([1, *(len(call.args) for call in calls)])]
        for arg, value in self._writer.bound_defaults:
            if arg in closure.args.posonlyargs:
                raise Declined("a positional-only parameter has a computed default")
            # `k=k` is the idiom for binding a value, and no caller is meant to pass it.
            is_binding = ast.unparse(value).rpartition(".")[2] == arg.arg
            may_be_passed = closure.args.vararg or not (is_binding or self._gets_one_argument())
            if arg in closure.args.args and (arg in filled or may_be_passed):
                return (
                    f"`{arg.arg}` has a computed default, and could no longer be passed by position"
                )
        return self._captures.risk

    def _is_method(self) -> bool:
        """Whether it becomes an attribute of a class, and so binds `self`."""
        for value in [self._closure, *self._uses()]:
            while isinstance(parent := self._module.parent(value), ast.IfExp | ast.BoolOp):
                value = parent
            match parent:
                case ast.Assign([ast.Attribute(ast.Name(holder))]) if holder[0].isupper():
                    return True
                case ast.Assign() | ast.AnnAssign() if isinstance(self._scope, ast.ClassDef):
                    return True
        return False

    def _gets_one_argument(self) -> bool:
        calls = [
            node for node in self._module.ancestors(self._closure) if isinstance(node, ast.Call)
        ]
        if calls and self._module.full_name(calls[0].func).startswith("torchvision."):
            return True
        given_to = naming.role(self._module, self._closure) or getattr(self._closure, "name", "")
        return any(word in given_to for word in ("target_transform", "collate", "worker_init"))

    def _class_risk(self) -> str | None:
        """A local class is made anew on each call, and a moved one is made once."""
        module, closure = self._module, self._closure
        decorators = [
            module.full_name(getattr(node, "func", node)) for node in closure.decorator_list
        ]
        if closure.keywords or any(name != "dataclasses.dataclass" for name in decorators):
            return "its decorator or metaclass would run once, at import"
        computed = (
            ast.Call | ast.Attribute | ast.Subscript | ast.List | ast.Dict | ast.Set | Comprehension
        )
        parts: list[Any] = [base for base in closure.bases if isinstance(base, ast.Call)]
        for member in closure.body:
            if isinstance(member, Def):
                parts += [value for _, value in defaults(member)]
            else:
                parts.append(getattr(member, "value", member) or ast.Pass())
        if any(isinstance(node, computed) for part in parts for node in ast.walk(part)):
            return "values in its body would be computed once, at import, and shared"
        if f"setattr({closure.name}" in self._source.of(module.host(closure)):
            return "its class attributes are assigned, and would be shared"
        holders = {closure.name, "cls", "type(self)", "self.__class__"}
        for node in module.walk(self._scope):
            if (
                isinstance(node, ast.Attribute)
                and isinstance(node.ctx, ast.Store)
                and ast.unparse(node.value) in holders
            ):
                return "its class attributes are assigned, and would be shared"
        return None

    def _uses(self) -> list[ast.Name]:
        """The reads of its name, or of the variable that a lambda is assigned to."""
        match self._closure, self._module.parent(self._closure):
            case ast.Lambda(), ast.Assign([ast.Name(name)]):
                return reads(self._module, name, self._scope)
            case ast.Lambda(), _:
                return []
        return reads(self._module, self._closure.name, self._scope)

    def _can_keep_name(self) -> bool:
        module, name = self._module, self._closure.name
        if (
            bindings(module, name, self._scope) != [self._closure]
            or self._is_among_definitions_only()
        ):
            return False
        if self._scope is module.tree:
            return not hasattr(builtins, name)
        # Once it has moved, its name must mean it and nothing else did.
        is_taken = bindings(module, name, module.tree) or reads(module, name, module.tree)
        is_shadowed = owner(module, name, scope_of(module, self._scope)) is not module.tree
        return not (is_taken or is_shadowed or is_private(name) or hasattr(builtins, name))

    def _is_among_definitions_only(self) -> bool:
        """If they all moved, the block would be empty."""
        return all(isinstance(node, Def | ast.ClassDef) for node in self._block())

    def _block(self) -> list[Any]:
        fields = ast.iter_fields(self._module.parent(self._closure))
        return next(
            block for _, block in fields if isinstance(block, list) and self._closure in block
        )

    def _span(self) -> tuple[int, int]:
        return self._source.first_line(self._closure), self._source.last_line(self._closure) + 1

    def _removal(self) -> Edit:
        lines, (first, after) = self._source.lines, self._span()
        if self._closure is self._block()[-1]:
            while not lines[first - 2].strip():
                first -= 1
        elif self._closure is self._block()[0] or not lines[first - 2].strip():
            while not lines[after - 1].strip():
                after += 1
        return Edit(self._source.line_start(first), self._source.line_start(after), "")

    def _leave_behind(self, value: str) -> Edit:
        source, (first, after) = self._source, self._span()
        end = source.line_start(after - 1) + len(source.lines[after - 2].rstrip("\r\n"))
        return Edit(
            source.line_start(first),
            end,
            f"{source.indent(self._closure.lineno)}{self._closure.name} = {value}",
        )
