"""How a program could tell that a closure has been moved, other than by its captured values."""

import ast
import functools
import re

from ..syntax.module import module_of
from ..syntax.nodes import (
    Def,
    Function,
    ancestors,
    decorator_names,
    defaults,
    is_constant,
    is_private,
    last_name,
    parameters,
    receiver_name,
    underscored,
)
from .captures import Captures
from .changes import Changes
from .project import Project
from .usage import Use

SHARED_ATTRIBUTES = "its class attributes are used, and would be shared"

# Base classes that have no hook which minds when, or how often, they are subclassed.
_PLAIN_BASE = re.compile(
    r"object|dict|list|tuple|set|str|int|\w*(Error|Exception)|abc\.ABC|typing\.(Generic|NamedTuple)"
    r"|collections\.[\w.]+|torch\.[\w.]*(Dataset|Subset|Sampler|DataLoader|Module|Sequential)"
    r"|torchvision\.(datasets|transforms)\.[\w.]+"
)
_STATELESS_DECORATORS = {
    *("staticmethod", "classmethod", "abstractmethod", "override", "no_grad"),
    *("property", "cached_property", "setter", "deleter"),
}
_UNARY_ROLE = re.compile(r"target_transform|collate|worker_init")


class Risks:
    def __init__(self, project: Project) -> None:
        self._project, self._changes = project, Changes(project)
        self._sets_class_attributes = functools.cache(_sets_class_attributes)

    def of_function(
        self, function: Function, uses: set[Use], captures: Captures, is_plain: bool
    ) -> str | None:
        """How lifting `function` could change behaviour, or None.

        If `is_plain`, it becomes one function that all callers share. Otherwise it becomes a
        partial or a bound method, which is the same only to code that does nothing but call it.
        """
        if Use.ATTRIBUTES in uses:
            return "the attributes of the function are used"
        if Use.COMPARED in uses:
            return "the function is compared with others"
        if is_plain:
            return None
        if Use.METHOD in uses:
            return "it goes to code that may inspect it or make it a method"
        if Use.COPIED in uses and self._holds_what_may_change(function, captures):
            return "it goes to code that may deep-copy it, with a captured value that may change"
        for arg, value in defaults(function):
            if arg in function.args.args and not is_constant(value):
                is_second = arg is not parameters(function)[0] and not function.args.vararg
                if Use.MANY_ARGUMENTS in uses or not (is_second and self._is_unary(function)):
                    return f"`{arg.arg}` has a computed default, so cannot be passed by position"
        return None

    def of_class(self, cls: ast.ClassDef, uses: set[Use]) -> str | None:
        """How moving `cls` could change behaviour, or None.

        A local class is made anew at each call, but a moved one is made once, at import.
        """
        unseen_bases = self._project.sinks.foreign_bases(cls)
        if self.registers_itself(cls) or not all(map(_PLAIN_BASE.fullmatch, unseen_bases)):
            return "its decorator, or a hook of a base class, would run once, at import"
        if not all(map(_is_stateless, cls.body)):
            return "values in its body would be computed once, at import, and shared"
        words = re.findall(r"\w+", module_of(cls).source.of(cls))
        if any(map(is_private, words)) and _has_namesake(cls):
            return "its name is taken, and its private attributes depend on that name"
        lineage = self._project.values.lineage(cls)
        if Use.ATTRIBUTES in uses or any(map(self._sets_class_attributes, lineage)):
            return SHARED_ATTRIBUTES
        return None

    def registers_itself(self, cls: ast.ClassDef) -> bool:
        """Whether code in sight may learn of the class just because it is defined."""
        values = self._project.values
        lineage = values.lineage(cls)
        metaclasses = {
            last_name(keyword.value) for ancestor in lineage for keyword in ancestor.keywords
        }
        return bool(
            decorator_names(cls) - {"dataclass"}
            or metaclasses - {"ABCMeta"}
            or values.methods(lineage[1:], "__init_subclass__")
            or (cls.bases and self._project.sources.attributes("__subclasses__"))
        )

    def _holds_what_may_change(self, function: Function, captures: Captures) -> bool:
        names = (node for node in ast.walk(function) if isinstance(node, ast.Name))
        held = [*(n for n in names if n.id in captures.values), *dict(defaults(function)).values()]
        return any(map(self._changes.may_change, held))

    def _is_unary(self, function: Function) -> bool:
        """Whether `function` is given to something that calls it with one argument."""
        call = next((node for node in ancestors(function) if isinstance(node, ast.Call)), None)
        callee = self._project.values.name(call.func) if call else ""
        if callee.startswith("torchvision.transforms.") and ".v2." not in callee:
            return True
        return bool(_UNARY_ROLE.search(getattr(function, "name", "") or receiver_name(function)))


def _has_namesake(cls: ast.ClassDef) -> bool:
    mentions = module_of(cls).variables.mentions
    others = (node for node in reversed(mentions[cls.name]) if node is not cls)
    return underscored(cls.name) in mentions or any(isinstance(n, ast.ClassDef) for n in others)


def _is_stateless(member: ast.stmt) -> bool:
    match member:
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            has_constants = all(is_constant(value) for _, value in defaults(member))
            return has_constants and decorator_names(member) <= _STATELESS_DECORATORS
        case ast.Assign([ast.Name()], value) | ast.AnnAssign(value=value) | ast.Expr(value):
            return value is None or is_constant(value)
    return isinstance(member, ast.Pass)


def _sets_class_attributes(cls: ast.ClassDef) -> bool:
    methods = (member for member in cls.body if isinstance(member, Def))
    for node in (node for method in methods for node in ast.walk(method)):
        match node:
            case ast.Attribute(holder, _, ast.Store()) | ast.Call(
                ast.Name("setattr"), [holder, *_]
            ):
                if last_name(getattr(holder, "func", holder)) in ("cls", "type", "__class__"):
                    return True
    return False
