"""How a value gets into a variable or an attribute, and out again."""

import ast
import functools
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from ..syntax.module import is_guarded, variable_of
from ..syntax.nodes import (
    Closure,
    Def,
    ancestors,
    call_of,
    decorator_names,
    is_property,
    literal,
    parameters,
    parent,
)
from ..syntax.scopes import Variable, enclosing
from .callers import PER_SAMPLE_METHODS
from .project import Project
from .trail import (
    HIDDEN,
    RESULT,
    TRANSFORM,
    CapturedFrom,
    Exit,
    Kind,
    Layer,
    Layers,
    Pickling,
    Place,
    SelfOf,
    Step,
    is_held,
    is_transform,
    taken,
    within,
)
from .values import class_of_self

_CONTAINER_METHODS = {"get", "pop", "setdefault", "values", "items", "copy", "to"}


class Holders:
    def __init__(self, project: Project) -> None:
        self._project, self._sinks = project, project.sinks
        self._is_idle = functools.cache(project.loaders.is_private_to_idle_loaders)
        self._reads: dict[Variable | SelfOf, dict[object, list[ast.expr]]] = {}

    def store(self, place: Place, target: ast.expr, layers: Layers) -> Iterator[Step]:
        """The steps when the value, inside `layers`, is assigned or added to `target`."""
        match target:
            case ast.Name():
                variable = variable_of(target)
                cls = class_of_self(variable.bindings[0]) if variable.bindings else None
                if cls and layers:
                    yield from self.keep(place, target, cls, layers)
                else:
                    yield place.moved(variable.version_at(target), layers)
            case ast.Attribute(holder, name):
                yield from self.set_attribute(place, holder, name, layers)
            case ast.Subscript(holder, key):
                as_item = within(Layer(Kind.ITEM, literal(key)), layers)
                yield from self.store(
                    place, holder, layers if isinstance(key, ast.Slice) else as_item
                )
                yield from self.named(target, literal(key), layers)
            case ast.Tuple(items) | ast.List(items):
                has_star = any(isinstance(item, ast.Starred) for item in items)
                for index, item in enumerate(items):
                    if (inner := taken(layers, Kind.ITEM, None if has_star else index)) is not None:
                        yield from self.store(place, item, inner)
            case ast.Starred(rest):
                yield from self.store(place, rest, within(Layer(Kind.ITEM), layers))

    def set_attribute(
        self, place: Place, holder: ast.expr, name: object, layers: Layers
    ) -> Iterator[Step]:
        field = within(Layer(Kind.FIELD, name), layers)
        yield from self.store(place, holder, field)
        if isinstance(holder, ast.Name) and any(map(class_of_self, variable_of(holder).bindings)):
            return
        if self._sinks.is_class(holder):
            return
        # The holder is not `self`, and may be used out of sight, so judge by the names too.
        if self._sinks.holds_dataset(holder) and not self._project.callers.runs_in_worker(holder):
            yield Pickling(holder, field, is_stored=True)
        yield from self.named(holder, name, layers)
        yield from self.lost(holder, layers)

    def keep(
        self, place: Place, site: ast.AST, cls: ast.ClassDef, layers: Layers
    ) -> Iterator[Step]:
        """The steps when `site` stores the value on the `self` of a method of `cls`."""
        sinks, name = self._sinks, layers[0].key
        if sinks.leaves_out(cls, name):
            return
        yield place.moved(SelfOf(cls), layers)
        is_in_worker = self._project.callers.runs_in_worker(site)
        if is_in_worker and not place.frame:
            return
        if len(layers) == 1 and self._project.setup.replaces(cls, name, site):
            return
        is_argument = place.frame is not None and parent(place.frame) is cls
        is_users = sinks.is_users_sink(name) or sinks.is_users_sink(cls.name)
        is_sent = is_users or sinks.is_dataset(cls) or sinks.is_process(cls)
        if not is_in_worker and (is_sent or (sinks.is_transform(cls) and not is_argument)):
            yield Pickling(site, layers, True, is_idle=sinks.is_dataset(cls) and self._is_idle(cls))
        if is_argument:
            yield Exit(layers, is_returned=False)
            return
        yield Place(cls, within(RESULT, layers))
        if not sinks.is_model(cls) and not self._project.references.to_member(cls, str(name)):
            yield from self.named(site, name, layers[1:])
            yield from self.lost(site, layers[1:])

    def named(self, site: ast.AST, name: object, layers: Layers) -> Iterator[Step]:
        """A Pickling if the value goes out of sight under a sink's name, such as `transform`."""
        if self._sinks.is_sink_name(name) and not self._project.callers.runs_in_worker(site):
            yield Pickling(site, layers)

    def lost(self, site: ast.AST, layers: Layers) -> Iterator[Step]:
        """A Pickling if the value goes out of sight inside a transform, such as a Compose."""
        if is_transform(layers) and not self._project.callers.runs_in_worker(site):
            yield Pickling(site, layers[layers.index(TRANSFORM) :])

    def reads(self, place: Place) -> Iterator[Step]:
        """The steps from a variable, or from `self`, to the expressions that read it."""
        holder, layers, _ = place
        if holder not in self._reads:
            self._reads[holder] = self._by_key(self._all_reads(holder))
        by_key, key = self._reads[holder], layers[0].key if layers else None
        keys = by_key if key is None else (None, key)
        yield from (place.moved(read) for wanted in keys for read in by_key.get(wanted, ()))
        if isinstance(holder, Variable) and holder.bindings:
            site = holder.bindings[0]
            if not by_key:
                is_exported = isinstance(holder.scope, ast.Module | ast.ClassDef)
                yield from self.named(site, holder.name, layers) if is_exported else ()
                yield from self.lost(site, layers) if not isinstance(site, ast.arg) else ()
            if "dataclass" in decorator_names(holder.scope):  # Each instance gets the default.
                field = within(Layer(Kind.FIELD, holder.name), layers)
                yield Place(holder.scope, within(RESULT, field))
            if is_held(layers):
                yield place.moved(CapturedFrom(holder), ())

    def uses_of_definition(self, place: Place) -> Iterator[Step]:
        definition, layers, _ = place
        if "from_lambda" in decorator_names(definition) and is_held(layers):
            return
        is_class = isinstance(definition, ast.ClassDef)
        if is_class and is_held(layers) and self._sinks.is_dataset(definition):
            yield Pickling(definition, layers, is_idle=self._is_idle(definition))
        uses = self._project.references.to_definition(definition)
        is_local = enclosing(definition, Def) is not None
        place = place if is_local else Place(definition, layers)
        if is_property(definition):
            yield from (place.moved(use, layers[1:]) for use in uses)
        elif isinstance(parent(definition), ast.ClassDef):
            yield from map(place.moved, uses)
        elif uses:
            yield place.moved(variable_of(definition).version_at(definition))
        if not uses and layers[:1] == (RESULT,) and definition.name not in PER_SAMPLE_METHODS:
            yield from self._made_for_unseen_caller(definition, layers[1:])

    def _made_for_unseen_caller(self, maker: Def | ast.ClassDef, layers: Layers) -> Iterator[Step]:
        """The steps when nothing in sight calls `maker`, whose result holds the value."""
        if not isinstance(maker, ast.ClassDef):
            # A factory such as `create_model_and_transforms` also returns a model, never sent.
            is_in_model = HIDDEN in layers[1:]
            if self._sinks.is_factory_name(maker.name) and not is_in_model:
                yield Pickling(maker, layers)
            yield from self.lost(maker, layers)
        elif layers and layers[0].kind is Kind.FIELD and not self._sinks.is_model(maker):
            values = self._project.values
            if values.methods(values.lineage(maker), "__call__"):
                yield from self.named(maker, layers[0].key, layers)
                yield from self.lost(maker, layers[1:])

    def captures(self, place: Place) -> Iterator[Step]:
        """The steps from a variable into the closures that would be pickled with it.

        There are none for a global that a worker gets by importing the file.
        """
        variable = place.at.variable
        is_global = isinstance(variable.scope, ast.Module | ast.ClassDef)
        if is_global and not any(map(is_guarded, variable.bindings)):
            return
        for read in variable.reads:
            around = itertools.takewhile(lambda node: node is not variable.scope, ancestors(read))
            for closure in around:
                if isinstance(closure, Closure) and not isinstance(parent(closure), ast.ClassDef):
                    yield place.moved(closure, (HIDDEN,))
                    if isinstance(closure, ast.ClassDef):
                        yield place.moved(closure, (RESULT, HIDDEN))

    def _all_reads(self, holder: Variable | SelfOf) -> Sequence[ast.expr]:
        references = self._project.references
        if isinstance(holder, SelfOf):
            methods = (
                m for cls in references.family(holder.cls) for m in cls.body if isinstance(m, Def)
            )
            selves = (first for method in methods for first in parameters(method)[:1])
            return [
                read
                for parameter in selves
                if class_of_self(parameter)
                for read in variable_of(parameter).reads
            ]
        if isinstance(holder.scope, ast.ClassDef):
            return [*holder.reads, *references.to_member(holder.scope, holder.name)]
        return references.to_variable(holder)

    def _by_key(self, reads: Iterable[ast.expr]) -> dict[object, list[ast.expr]]:
        """`reads` grouped by the attribute or key that each takes, or by None if it may be any."""
        by_key = defaultdict(list)
        for read in reads:
            key = None
            match parent(read):
                case ast.Subscript(holder, index) if holder is read:
                    key = literal(index)
                case ast.Attribute(_, name) as attribute if name not in _CONTAINER_METHODS:
                    # A method that is not called takes its instance along.
                    values = () if call_of(attribute) else self._project.values.of(attribute)
                    key = None if any(isinstance(value, Def) for value in values) else name
            by_key[key].append(read)
        return by_key
