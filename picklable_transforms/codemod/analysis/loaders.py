"""Which loaders start workers, and which datasets never meet such a loader."""

import ast
import re

from ..syntax.module import Module, module_of, variable_of
from ..syntax.nodes import Function, argument, call_given, call_of, literal, parent
from ..syntax.scopes import enclosing
from .callers import Callers
from .references import References
from .sinks import LOADER_NAME, Sinks
from .sources import Sources
from .values import PACKAGE, Values

_NO_WORKERS_BY_DEFAULT = ("torch.utils.data.", "torch_geometric.", "monai.data.")
_SETS_WORKERS = re.compile(r"loader\w*\.num_workers *=[^=]", re.IGNORECASE)
_ONLY_LOOKING = {"len", "isinstance", "print", "iter", "next", "list", "enumerate"}


class Loaders:
    def __init__(
        self,
        sources: Sources,
        values: Values,
        references: References,
        callers: Callers,
        sinks: Sinks,
    ) -> None:
        self._sources, self._values, self._references = sources, values, references
        self._callers, self._sinks = callers, sinks

    def every(self) -> list[ast.Call]:
        """The calls that make a loader, in the whole project."""
        self._sources.load("num_workers")
        self._sources.load("DataLoader")
        return [call for module in [*self._sources.modules] for call in self._made_in(module)]

    def _made_in(self, module: Module) -> list[ast.Call]:
        calls = [*module.calls_named(LOADER_NAME), *map(parent, _worker_counts(module))]
        calls = [call for call in dict.fromkeys(calls) if isinstance(call, ast.Call)]
        return [call for call in calls if self._sinks.is_loader(call.func)]

    def has_workers(self, loader: ast.Call) -> bool:
        """Whether the call, or the project's subclass that it makes, asks for workers."""
        classes = self._values.classes(loader.func)
        if count := argument(loader, "num_workers", None if classes else 5):
            return not self._is_zero(count)
        lineage = (ancestor for cls in classes for ancestor in self._values.lineage(cls))
        counts = (node for cls in lineage for node in ast.walk(cls) if _is_worker_count(node))
        unpacked = (keyword.value for keyword in loader.keywords if keyword.arg is None)
        return any(map(self._may_ask_for_workers, unpacked)) or not all(map(self._is_zero, counts))

    def _may_ask_for_workers(self, options: ast.expr) -> bool:
        match options:
            case ast.IfExp(_, chosen, otherwise):
                return any(map(self._may_ask_for_workers, (chosen, otherwise)))
            case ast.Dict(keys, values):
                pairs = zip(map(literal, keys), values, strict=True)
                return not all(self._is_zero(v) for key, v in pairs if key in (None, "num_workers"))
        return True

    def is_idle(self, loader: ast.Call) -> bool:
        """Whether `loader` surely has no workers."""
        is_known = self._values.name(loader.func).startswith(_NO_WORKERS_BY_DEFAULT)
        if self.has_workers(loader) or not (is_known or argument(loader, "num_workers")):
            return False
        is_unpacked = any(isinstance(argument, ast.Starred) for argument in loader.args)
        return not is_unpacked and not _SETS_WORKERS.search(module_of(loader).source.text)

    def is_private_to_idle_loaders(self, dataset: ast.ClassDef) -> bool:
        """Whether only its own file uses the class, and all loaders there are idle."""
        module = module_of(dataset)
        loaders = self._made_in(module)
        if not loaders or not all(map(self.is_idle, loaders)) or self.are_asked_for_in(module):
            return False
        uses = self._references.to_definition(dataset)
        return bool(uses) and all(module_of(use) is module for use in uses)

    def stays_here(self, dataset: ast.expr, depth: int = 0) -> bool:
        """Whether all that is done with `dataset` is to read it, or give it to idle loaders."""
        match parent(dataset):
            case ast.Assign([ast.Name() as target]) if depth < 3:
                reads = self._references.to_variable(variable_of(target))
                return bool(reads) and all(self.stays_here(read, depth + 1) for read in reads)
            case ast.Return() if depth < 3:
                calls = self._callers.calls(enclosing(dataset, Function))
                stay = (type(c) is ast.Call and self.stays_here(c, depth + 1) for c in calls)
                return bool(calls) and all(stay)
            case ast.Subscript(_, key):
                return not isinstance(key, ast.Slice)
            case ast.Attribute() as attribute:
                return not call_of(attribute)
            case ast.For() | ast.comprehension():
                return True
        if not (call := call_given(dataset)):
            return False
        if self._sinks.is_loader(call.func):
            return self.is_idle(call)
        return self._values.name(call.func) in _ONLY_LOOKING

    def are_asked_for_in(self, module: Module) -> bool:
        """Whether a loader, or a keyword such as `dataloader_num_workers=2`, asks for workers."""
        is_any_counted = not all(map(self._is_zero, _worker_counts(module)))
        return is_any_counted or any(map(self.has_workers, self._made_in(module)))

    def are_ours_in(self, module: Module) -> bool:
        """Whether `module` calls `install` or `worker_context`."""
        calls = module.calls_named("install|worker_context")
        return any(self._values.name(call.func).startswith(f"{PACKAGE}.") for call in calls)

    def _is_zero(self, count: ast.AST) -> bool:
        origins = self._callers.origins(count.value if isinstance(count, ast.keyword) else count)
        return all(literal(origin) == 0 for origin in origins)


def _is_worker_count(node: ast.AST) -> bool:
    return isinstance(node, ast.keyword) and "num_workers" in (node.arg or "")


def _worker_counts(module: Module) -> list[ast.keyword]:
    keywords = module.nodes(ast.keyword) if "num_workers" in module.source.text else []
    return list(filter(_is_worker_count, keywords))
