"""What a program does with a function or a class, which a fix must then leave possible."""

import ast
import re
from collections.abc import Iterator
from enum import Enum, auto

from ..syntax.nodes import call_given, call_of, is_constant, last_name, literal, parent
from ..syntax.scopes import Variable
from .flow import Flow
from .project import Project
from .sinks import TASK_METHOD, TRANSFORM_LIBRARIES
from .trail import HIDDEN, LOADER, RESULT, Escape, Event, Pickling, Place
from .values import PACKAGE, External, Instance

_TAKES_ONLY_FUNCTIONS = re.compile(
    r"inspect\.(?!signature)\w+|torch\.jit\.\w+|numba\..*|dis\.\w+|typing\.get_type_hints"
)
# What a function has and a partial lacks, or the other way round.
_FUNCTION_ATTRIBUTE = re.compile(r"__(?!call__|class__)\w+__|func|keywords")


class Use(Enum):
    PICKLED = auto()
    SURELY_PICKLED = auto()
    IDLE = auto()  # It would be pickled, if its loader had workers.
    TASK = auto()  # Given to a pool, which pickles it anew for each call.
    NEEDS_FUNCTION = auto()  # Given to code that is known to reject a callable object.
    METHOD = auto()  # Put on what may be a class, or given to code out of sight, which may do so.
    COPIED = auto()  # What holds it is given to code out of sight, which may deep-copy it.
    BOUND = auto()  # Made a method of one object, with `types.MethodType`.
    ATTRIBUTES = auto()  # An attribute is set on it, or a special one such as `__name__` is read.
    COMPARED = auto()
    MANY_ARGUMENTS = auto()  # Called with more than one positional argument.
    KEYWORDS = auto()  # Called with a keyword.

    __hash__ = object.__hash__  # Enum's own is written in Python, and slow.


class Usage:
    def __init__(self, project: Project) -> None:
        self._values = project.values
        self._flow = Flow(project, self._observe, if_sent=Use.PICKLED)

    def of(self, node: ast.AST) -> set[Use]:
        return self._flow.facts(Place(node))

    def of_instances(self, cls: ast.AST) -> set[Use]:
        return self._flow.facts(Place(cls, (RESULT, HIDDEN)))

    def lambda_step_around(self, node: ast.AST) -> ast.Call | None:
        """The call `Lambda(node)`, if `node` is the argument of one."""
        call = call_given(node)
        return call if call and self._values.name(call.func).endswith("Lambda") else None

    def _observe(self, event: Event) -> Iterator[Use]:
        match event:
            case Pickling(is_idle=True):
                yield Use.IDLE
            case Pickling(ast.Call(function, _, keywords), is_sure=True):
                yield from (Use.PICKLED, Use.SURELY_PICKLED)
                if TASK_METHOD.fullmatch(method := last_name(function)):
                    yield Use.TASK
                if any(
                    method == "submit" or keyword.arg in ("kwargs", "kwds") for keyword in keywords
                ):
                    yield Use.KEYWORDS
            case Pickling():
                yield Use.PICKLED
            case Escape(()) | Place(Variable(scope=ast.ClassDef()), ()):
                yield Use.METHOD
            case Escape(layers) if LOADER not in layers:
                yield Use.COPIED
            case Place(ast.expr() as node, ()):
                yield from self._of_expression(node)

    def _of_expression(self, node: ast.expr) -> Iterator[Use]:
        match parent(node):
            case ast.Attribute(_, name, context):
                if not isinstance(context, ast.Load) or _FUNCTION_ATTRIBUTE.fullmatch(name):
                    yield Use.ATTRIBUTES
            case ast.Compare(left, _, others):
                if not all(side is node or is_constant(side) for side in (left, *others)):
                    yield Use.COMPARED
            case ast.Set():
                yield Use.COMPARED
            case ast.Subscript(slice=key) | ast.DictComp(key) if key is node:
                yield Use.COMPARED
            case ast.Dict(keys) if node in keys:
                yield Use.COMPARED
            case ast.Assign(targets):
                holders = (target.value for target in targets if isinstance(target, ast.Attribute))
                if any(map(self._may_be_class, holders)):
                    yield Use.METHOD
            case _ if call := call_of(node):
                if len(call.args) > 1 or any(
                    isinstance(argument, ast.Starred) for argument in call.args
                ):
                    yield Use.MANY_ARGUMENTS
                if call.keywords:
                    yield Use.KEYWORDS
            case _ if call := call_given(node):
                yield from self._of_argument(node, call)

    def _of_argument(self, node: ast.expr, call: ast.Call) -> Iterator[Use]:
        name = self._values.name(call.func)
        match name, call.args:
            case "isinstance", [first, kinds] if first is node:
                named = set(map(last_name, ast.walk(kinds)))
                if named & {"FunctionType", "LambdaType", "type"}:
                    yield Use.NEEDS_FUNCTION
                if "partial" in named:
                    yield Use.COMPARED
            case "type", [_] if isinstance(parent(call), ast.Compare):
                yield Use.NEEDS_FUNCTION
            case "getattr" | "hasattr", [first, attribute, *_] if first is node:
                if _FUNCTION_ATTRIBUTE.fullmatch(str(literal(attribute))):
                    yield Use.ATTRIBUTES
            case "setattr" | "delattr" | "vars" | "functools.wraps", [first, *_] if first is node:
                yield Use.ATTRIBUTES
            case "functools.update_wrapper", _:
                yield Use.ATTRIBUTES
            case "setattr", [holder, *_] if self._may_be_class(holder):
                yield Use.METHOD
            case "types.MethodType", [first, *_] if first is node:
                yield Use.BOUND
            case _ if name in ("id", "hash") or name.endswith((".remove", ".index", ".count")):
                yield Use.COMPARED
            case _ if _TAKES_ONLY_FUNCTIONS.fullmatch(name) or self._is_unseen_lambda(call, name):
                yield Use.NEEDS_FUNCTION

    def _is_unseen_lambda(self, call: ast.Call, name: str) -> bool:
        """Whether `call` is to a `Lambda` that is neither in sight nor from a known library.

        Many projects have a copy of pytorch-ssd's `Lambda`, which asserts a real function.
        """
        if not name.endswith("Lambda") or name.startswith((PACKAGE, *TRANSFORM_LIBRARIES)):
            return False
        return not self._values.classes(call.func)

    def _may_be_class(self, holder: ast.expr) -> bool:
        def is_instance(value: object) -> bool:
            is_result = isinstance(value, External) and value.name.endswith("()")
            return isinstance(value, Instance) or (is_result and value != External("type()"))

        values = self._values.of(holder)
        return not values or not all(map(is_instance, values))
