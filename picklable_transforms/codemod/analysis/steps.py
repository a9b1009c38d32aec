"""Where a value goes next from one place."""

import ast
import re
from collections.abc import Iterator

from ..syntax.module import variable_of
from ..syntax.nodes import Closure, Def, call_of, defaults, literal, parent
from ..syntax.scopes import Variable, enclosing
from .arguments import Arguments
from .holders import Holders
from .project import Project
from .trail import (
    HIDDEN,
    ITEM,
    LOADER,
    RESULT,
    TRANSFORM,
    CapturedFrom,
    Exit,
    Kind,
    Layer,
    Layers,
    Place,
    SelfOf,
    Step,
    hidden,
    is_held,
    is_transform,
    taken,
    within,
)

_STEPS_NAME = re.compile("transform|aug|step|lambd|func|fn|op")  # As in `compose.transforms`.


class Steps:
    """Gives the next steps of a value from any place.

    A bare function is harmless unless it arrives at a dataset or a loader. A transform is made to
    be handed to a dataset, so it counts as pickled wherever we lose sight of it. It is harmless
    only if all that we see done with it is a call.
    """

    def __init__(self, project: Project) -> None:
        self._project, self._holders = project, Holders(project)
        self._arguments = Arguments(project, self._holders)
        self.after_call = self._arguments.after_call

    def after(self, place: Place) -> Iterator[Step]:
        match place.at:
            case Variable() | SelfOf():
                return self._holders.reads(place)
            case CapturedFrom():
                return self._holders.captures(place)
            case ast.stmt():
                return self._holders.uses_of_definition(place)
        return self._after_expression(place)

    def _after_expression(self, place: Place) -> Iterator[Step]:
        node, layers, _ = place
        holders, outer = self._holders, parent(node)
        match outer:
            case ast.Call(function) if function is node:
                if layers[:1] == (RESULT,):
                    yield place.moved(outer, layers[1:])
            case ast.Call():
                yield from self._arguments.passed(place, outer, outer.args.index(node))
            case ast.keyword(name) if isinstance(call := parent(outer), ast.Call):
                yield from self._arguments.passed(place, call, name)
            case ast.Attribute():
                yield from self._after_attribute(place, outer)
            case ast.Subscript(holder, key) if holder is node:
                inner = taken(layers, Kind.ITEM, literal(key))
                if inner is not None and isinstance(outer.ctx, ast.Load):
                    yield place.moved(
                        outer, (ITEM, *inner) if isinstance(key, ast.Slice) else inner
                    )
            case ast.Assign(targets):
                for target in targets:
                    yield from holders.store(place, target, layers)
            case ast.AnnAssign(target, value=value) | ast.AugAssign(target, value=value):
                if value is node:
                    yield from holders.store(place, target, layers)
            case ast.withitem(_, ast.expr() as target):
                yield from holders.store(place, target, layers)
            case ast.NamedExpr(target):
                yield from holders.store(place, target, layers)
                yield place.moved(outer)
            case ast.For(target, source) | ast.comprehension(target, source) if source is node:
                if (inner := taken(layers, Kind.ITEM)) is not None:
                    yield from holders.store(place, target, inner)
            case ast.arguments():
                parameter = next(arg for arg, value in defaults(parent(outer)) if value is node)
                yield place.moved(variable_of(parameter).version_at(parameter))
            case ast.Return() | ast.Lambda():
                yield from self._returned(place, node, layers)
            case ast.Yield():
                yield from self._returned(place, node, within(ITEM, layers))
            case ast.ClassDef(bases=bases) if node in bases:
                yield place.moved(outer)
            case ast.Expr() if is_transform(layers) and isinstance(node, ast.Call):
                yield from holders.lost(node, layers)
            case _:
                yield from self._after_operand(place, outer)

    def _after_operand(self, place: Place, outer: ast.AST) -> Iterator[Step]:
        node, layers, _ = place
        inner = taken(layers, Kind.ITEM)
        match outer:
            case ast.Tuple(items) if not any(isinstance(item, ast.Starred) for item in items):
                yield place.moved(outer, within(Layer(Kind.ITEM, items.index(node)), layers))
            case ast.Tuple() | ast.List() | ast.Set():
                yield place.moved(outer, within(ITEM, layers))
            case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
                yield place.moved(outer, within(ITEM, layers))
            case ast.Dict(keys, values) if node in values:
                if (key := keys[values.index(node)]) is None:  # As in {**other}.
                    yield place.moved(outer)
                else:
                    yield place.moved(outer, within(Layer(Kind.ITEM, literal(key)), layers))
                    yield from self._holders.named(node, literal(key), layers)
            case ast.Starred() if inner is not None:
                yield place.moved(outer, inner)
            case ast.BinOp(op=ast.Add() | ast.Mult() | ast.BitOr()) if layers:
                yield place.moved(outer, layers if inner is None else (ITEM, *inner))
            case ast.BoolOp() | ast.Await():
                yield place.moved(outer)
            case ast.IfExp(test) if test is not node:
                yield place.moved(outer)

    def _after_attribute(self, place: Place, attribute: ast.Attribute) -> Iterator[Step]:
        layers, name, call = place.layers, attribute.attr, call_of(attribute)
        if not layers or not isinstance(attribute.ctx, ast.Load):
            return
        if (inner := taken(layers, Kind.FIELD, name)) is not None:
            yield place.moved(attribute, inner)
        elif layers[0] == LOADER and name in ("dataset", "collate_fn", "worker_init_fn"):
            yield place.moved(attribute, (HIDDEN,))
        elif layers[0] == TRANSFORM and not call and _STEPS_NAME.search(name):
            yield place.moved(attribute, layers[1:])
        elif not call:
            methods = (
                value for value in self._project.values.of(attribute) if isinstance(value, Def)
            )
            if is_held(layers) and any(methods):
                yield place.moved(attribute, hidden(layers))  # A method takes its instance along.
        elif name in ("copy", "to") or (
            layers[0] == TRANSFORM and name.startswith(("set", "with"))
        ):
            yield place.moved(call)
        elif name in ("get", "pop", "setdefault"):
            key = literal(call.args[0]) if call.args else None
            if (inner := taken(layers, Kind.ITEM, key)) is not None:
                yield place.moved(call, inner)
        elif name in ("values", "items") and (inner := taken(layers, Kind.ITEM)) is not None:
            pair = within(Layer(Kind.ITEM, 1), inner)
            yield place.moved(call, within(ITEM, pair if name == "items" else inner))

    def _returned(self, place: Place, node: ast.AST, layers: Layers) -> Iterator[Step]:
        function = enclosing(node, Closure)
        if function is place.frame:
            yield Exit(layers, is_returned=True)
        elif function:
            yield place.moved(function, within(RESULT, layers))
