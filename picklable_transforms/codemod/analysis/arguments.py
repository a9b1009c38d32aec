"""What a call does with a value that it is given."""

import ast
import builtins
import re
from collections.abc import Iterator

from ..syntax.module import variable_of
from ..syntax.nodes import Def, Function, decorator_names, last_name, literal, parameters, parent
from ..syntax.scopes import enclosing
from .holders import Holders
from .project import Project
from .sinks import HARMLESS_KEYWORDS, Callee
from .trail import (
    HIDDEN,
    ITEM,
    LOADER,
    RESULT,
    TRANSFORM,
    Entry,
    Escape,
    Exit,
    Kind,
    Layer,
    Layers,
    Pickling,
    Place,
    SelfOf,
    Step,
    hidden,
    is_held,
    taken,
    within,
)
from .values import PACKAGE, Instance, class_of_self

# The position or the keyword of an argument, or None for `**options`.
Slot = int | str | None

_COLLECTIONS = {
    "list",
    "tuple",
    "set",
    "sorted",
    "reversed",
    "iter",
    "deque",
    "sample",
    "ModuleList",
}
_MAPPINGS = {"dict", "OrderedDict", "SimpleNamespace", "Namespace", "EasyDict", "ModuleDict"}
_SAME_OBJECT = {"copy", "deepcopy", "staticmethod", "cast", "prepare"}
LOGGING = {"info", "debug", "warning", "log", "format", "write", "pprint"}
# Libraries' functions that are known to call what they are given, and not to copy or inspect it.
_ONLY_USING = re.compile(r"random_split|tqdm|shuffle|fit|test|validate|predict|\w*_loader")
_OUR_STEP = re.compile(rf"{PACKAGE}\.(\w+\.)?(?!PerProcess)[A-Z]\w+")


class Arguments:
    def __init__(self, project: Project, holders: Holders) -> None:
        self._project, self._holders = project, holders

    def passed(self, place: Place, call: ast.Call, slot: Slot) -> Iterator[Step]:
        """The next steps of a value that is the argument `slot` of `call`."""
        layers, function = place.layers, call.func
        if slot is None:
            if (inner := taken(layers, Kind.ITEM)) is None:
                return
            slot, layers = layers[0].key if isinstance(layers[0].key, str) else None, inner
        if slot in HARMLESS_KEYWORDS and not self._receivers(function):
            return
        if self._project.values.name(function) in ("functools.partial", "partial") and call.args:
            yield place.moved(call, layers if slot == 0 and RESULT in layers else hidden(layers))
            if slot != 0:
                slot = slot - 1 if isinstance(slot, int) else slot
                yield from self._passed_to(call.args[0], place, call, slot, layers)
        else:
            yield from self._passed_to(function, place, call, slot, layers)

    def after_call(self, place: Place, entry: Entry, exit: Exit) -> Iterator[Step]:
        """The next steps at the call `entry`, once its function hands the value back by `exit`."""
        call, layers = entry.call, exit.layers
        function = entry.parameter.frame
        if exit.is_returned:
            yield place.moved(call, layers)
        elif getattr(function, "name", "") == "__init__" and last_name(call.func) != "__init__":
            yield place.moved(call, layers)
            if self._project.sinks.is_transform(parent(function)):
                yield place.moved(call, within(TRANSFORM, layers[1:]))
        elif isinstance(call.func, ast.Attribute):
            yield from self._given_to_receiver(place, call, call.func.value, layers)

    def _passed_to(
        self, function: ast.expr, place: Place, call: ast.Call, slot: Slot, layers: Layers
    ) -> Iterator[Step]:
        project, holders = self._project, self._holders
        callee = project.sinks.classify(function)
        if callee is Callee.HARMLESS:
            # Our steps wrap a function in `from_lambda`, but not one that is inside another step.
            is_ours = _OUR_STEP.fullmatch(project.values.name(function))
            if is_ours and any(layer.kind is not Kind.ITEM for layer in layers):
                yield place.moved(call, within(TRANSFORM, layers))
            return
        if callee is Callee.PROCESS:
            is_iterated = "map" in last_name(function) and slot not in (0, "func", "fn")
            if not is_iterated or taken(layers, Kind.ITEM) is not None:
                yield Pickling(call, layers, is_sure=True)
            return
        receivers = self._receivers(function)
        stays_here = callee is Callee.DATASET and project.loaders.stays_here(call)
        for receiver, skipped in receivers:
            for parameter in _parameters(call, receiver, skipped, slot, layers):
                yield Entry(parameter, call, stays_here)
        if callee is Callee.TRANSFORM:
            yield place.moved(call, within(TRANSFORM, layers))
        elif callee is Callee.LOADER and slot not in HARMLESS_KEYWORDS:
            yield Pickling(call, layers, is_sure=True, is_idle=project.loaders.is_idle(call))
        if receivers:
            # The value is followed into the project's code, but a dataset or a user's sink may
            # keep it in a way that we cannot follow, so the keyword's name counts too.
            if (callee is Callee.DATASET and not stays_here) or project.sinks.is_users_sink(slot):
                yield from holders.named(call, slot, layers)
        elif callee is Callee.DATASET:
            if not stays_here and not project.callers.runs_in_worker(call):
                yield Pickling(call, layers)
            yield from self._in_new_object(function, place, call, slot, layers)
        elif callee is Callee.LOADER:
            yield place.moved(call, (LOADER,) if is_held(layers) else (RESULT,))
        elif callee is not Callee.TRANSFORM:
            yield from self._passed_to_library(function, callee, place, call, slot, layers)

    def _passed_to_library(
        self,
        function: ast.expr,
        callee: Callee,
        place: Place,
        call: ast.Call,
        slot: Slot,
        layers: Layers,
    ) -> Iterator[Step]:
        """The next steps when the callee's code is out of sight, going by its name."""
        holders, item = self._holders, taken(layers, Kind.ITEM)
        name = self._project.values.name(function).rpartition(".")[2]
        receiver = function.value if isinstance(function, ast.Attribute) else None
        keyed = within(Layer(Kind.ITEM, slot), layers) if isinstance(slot, str) else None
        yield from holders.named(call, slot, layers)
        match name, slot:
            case "append" | "insert" | "add" | "setdefault", int() if receiver:
                yield from holders.store(place, receiver, within(ITEM, layers))
            case "extend" | "update", _ if receiver:
                if keyed or item is not None:
                    yield from holders.store(place, receiver, keyed or layers)
            case ("get", 1) | ("field", "default"):
                yield place.moved(call, layers)
            case "field", "default_factory" if layers[:1] == (RESULT,):
                yield place.moved(call, layers[1:])
            case "setattr", 2 if not receiver:
                yield from holders.set_attribute(place, call.args[0], literal(call.args[1]), layers)
            case "getattr", 0 | 2 if len(call.args) > 1:
                inner = layers if slot else taken(layers, Kind.FIELD, literal(call.args[1]))
                yield from [] if inner is None else [place.moved(call, inner)]
            case "__init__", _ if receiver:
                yield from self._given_to_receiver(place, call, receiver, _field(slot, layers))
            case "defaultdict", 0 if layers[:1] == (RESULT,):
                yield place.moved(call, (ITEM, *layers[1:]))
            case "defaultdict" | "map" | "filter", 0:
                yield place.moved(call, hidden(layers))
            case "type", 2 if item is not None:  # The members of a new class.
                yield Escape(item)
            case "next" | "choice", 0:
                yield from [] if item is None else [place.moved(call, item)]
            case "enumerate" | "zip", int(index):
                if item is not None:
                    position = Layer(Kind.ITEM, index + 1 if name == "enumerate" else index)
                    yield place.moved(call, within(ITEM, within(position, item)))
            case _ if name in _SAME_OBJECT:
                if name == "deepcopy":
                    yield Escape((HIDDEN,) if is_held(layers) else layers)
                # Accelerate's `prepare` returns a tuple if it is given several objects.
                is_one_of_many = name == "prepare" and len(call.args) > 1
                yield place.moved(
                    call, within(Layer(Kind.ITEM, slot), layers) if is_one_of_many else layers
                )
            case _ if name in _MAPPINGS or name in _COLLECTIONS:
                if keyed or item is not None:
                    yield place.moved(call, keyed or layers)
            case _ if not (hasattr(builtins, name) and not receiver) and name not in LOGGING:
                if callee is Callee.OTHER_CLASS:
                    yield from self._in_new_object(function, place, call, slot, layers)
                if not self._project.values.classes(function):
                    yield from holders.lost(call, layers)
                    is_data = self._project.sinks.is_sink_name(slot) or "data" in str(slot)
                    if not is_data and not _ONLY_USING.fullmatch(name):
                        yield Escape(layers)

    def _in_new_object(
        self, function: ast.expr, place: Place, call: ast.Call, slot: Slot, layers: Layers
    ) -> Iterator[Step]:
        """The steps into an instance whose `__init__` is out of sight, or made by `dataclass`."""
        classes = self._project.values.classes(function)
        for cls in classes:
            fields = [
                last_name(statement.target)
                for statement in cls.body
                if isinstance(statement, ast.AnnAssign)
            ]
            name = fields[slot] if isinstance(slot, int) and slot < len(fields) else slot
            if name in fields:
                field = _field(name, layers)
                yield place.moved(call, field)
                yield place.moved(SelfOf(cls), field)
                return
        yield place.moved(
            call, _field(slot, layers) if self._project.sinks.is_sink_name(slot) else hidden(layers)
        )
        if classes:
            yield from self._holders.lost(call, layers)

    def _given_to_receiver(
        self, place: Place, call: ast.Call, receiver: ast.expr, layers: Layers
    ) -> Iterator[Step]:
        """The steps when a method stores the value on `receiver`, the object it was called on."""
        is_own = (
            last_name(call.func) == "__init__"
            or last_name(getattr(receiver, "func", None)) == "super"
        )
        if is_own and (cls := enclosing(call, ast.ClassDef)):
            return self._holders.keep(place, call, cls, layers)
        return self._holders.store(place, receiver, layers)

    def _receivers(self, function: ast.expr) -> list[tuple[Function, int]]:
        """The project's functions that may be called, and whether `self` is filled in for each."""
        values, references = self._project.values, self._project.references
        holder = function.value if isinstance(function, ast.Attribute) else None
        holders = values.of(holder) if holder else ()
        found = list(values.of(function))
        if holder and not holders and not found:
            found += references.sole_methods(last_name(function))
        for receiver in holders:
            if isinstance(receiver, Instance):  # A subclass may override the method.
                for subclass in references.descendants(receiver.cls):
                    found += values.methods([subclass], last_name(function))
        is_on_class = any(isinstance(holder, ast.ClassDef) for holder in holders)
        receivers: dict[Function, int] = {}
        for value in found:
            if isinstance(value, ast.ClassDef):
                receivers |= dict.fromkeys(values.methods(values.lineage(value), "__init__"), 1)
            elif isinstance(value, Instance):
                receivers |= dict.fromkeys(values.methods(values.lineage(value.cls), "__call__"), 1)
            elif isinstance(value, Function):
                has_self = isinstance(value, Def) and any(map(class_of_self, parameters(value)[:1]))
                receivers[value] = has_self and (
                    not is_on_class or "classmethod" in decorator_names(value)
                )
        return list(receivers.items())


def _parameters(
    call: ast.Call, function: Function, skipped: int, slot: Slot, layers: Layers
) -> Iterator[Place]:
    """The parameters of `function` that the argument may fill, ignoring the first `skipped`."""
    args = function.args
    positional = [*args.posonlyargs, *args.args][skipped:]
    if isinstance(slot, int):
        is_exact = not any(isinstance(argument, ast.Starred) for argument in call.args[: slot + 1])
        filled = positional[slot : slot + 1] if is_exact else positional
        rest, layer = args.vararg, ITEM
    else:
        is_exact = slot is not None
        filled = [
            parameter for parameter in positional + args.kwonlyargs if slot in (None, parameter.arg)
        ]
        rest, layer = args.kwarg, Layer(Kind.ITEM, slot)
    for parameter in filled:
        yield Place(variable_of(parameter).version_at(parameter), layers, function)
    if rest and not (filled and is_exact):
        yield Place(variable_of(rest).version_at(rest), within(layer, layers), function)


def _field(slot: Slot, layers: Layers) -> Layers:
    return within(Layer(Kind.FIELD, slot), layers) if isinstance(slot, str) else hidden(layers)
