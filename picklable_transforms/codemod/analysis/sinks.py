"""Which calls, names and classes belong to the data path. Libraries are known by name alone."""

import ast
import functools
import re
from enum import Enum, auto

from ..syntax.module import module_of
from ..syntax.nodes import Def, argument, call_of, last_name, literal, parent
from ..syntax.scopes import enclosing
from .callers import PER_SAMPLE_METHODS
from .references import References
from .values import PACKAGE, External, Instance, Values

_SINK_NAME = re.compile(
    r"(\w*_)?(transforms?|transformations?|augment(ation)?s?|collate|collator|worker_init)"
    r"(_(fn|func|function|train|val|test|list))?",
    re.IGNORECASE,
)
_FACTORY_NAME = re.compile(r"transform(?!er)|augment|collat|worker_init|seed_worker", re.IGNORECASE)
_CONTAINER_NAME = re.compile(
    r"\w*Compose\w*|(Rand|Random|Group|Video|Image)?Lambda[dD]?|Random(Apply|Choice|Order)"
    r"|(One|Some)Of|OneOrOther"
)
_DATASET_NAME = re.compile(r"Data[sS]et|DataPipe|ImageFolder|^Subset$|^(Fashion)?MNIST$|^CIFAR\d+$")
_TRANSFORM_NAME = re.compile(r"Transform(?!er)|Augment|Collat|Compose")
LOADER_NAME = r"\w*Data[lL]oader(X|2)?|WebLoader"
_LIBRARY_LOADER = re.compile(rf"(.*\.)?({LOADER_NAME})|(torch_geometric|dgl|torchio)\..*Loader")
_MAY_BE_LOADER = re.compile(r".*Loader|torch_geometric\..*Sampler")
TASK_METHOD = re.compile(
    r"(i|star|process_)?map(_async|_unordered)?|apply(_async)?|submit|run_in_executor"
)
_PROCESS_CALL = re.compile(
    r"(torch\.)?multiprocessing\.(?!dummy|.*Thread)(.*\.)?"
    rf"(Process|Pool|spawn|start_processes|put|put_nowait|{TASK_METHOD.pattern})"
    r"|concurrent\.futures\.(process\.)?ProcessPoolExecutor(\(\)\.(submit|map))?"
    r"|tqdm\.contrib\.concurrent\.process_map"
)

TRANSFORM_LIBRARIES = (
    "torchvision.transforms.",
    "monai.transforms.",
    "albumentations.",
    "torchio.",
    "torch_geometric.transforms.",
    "pytorchvideo.transforms.",
)
_DATASET_LIBRARIES = ("torchvision.datasets.", "torchaudio.datasets.", "torch_geometric.datasets.")
_UNRELATED_LIBRARIES = ("keras.", "tensorflow.", "tf.", "sympy.", "ast.", "matplotlib.", "sklearn.")
# Lazy pipelines, which keep the function given to a stage such as `.map`. Others run it at once.
_PIPELINE_CALL = re.compile(
    r"(webdataset|wds|torchdata\.(datapipes|nodes))\.(?!WebLoader\(\))|.*(WebDataset|IterableWrapper)\("
)
_KEEPING_METHODS = ("with_transform", "set_transform")
_MODEL_BASES = ("Module", "Sequential", "PreTrainedModel")
_PICKLING_METHODS = ("__getstate__", "__reduce__", "__reduce_ex__")

# Keywords whose value never reaches a worker: it is used at once, or kept in the parent.
HARMLESS_KEYWORDS = {
    *("key", "map_location", "is_valid_file", "sampler", "batch_sampler"),
    *("callback", "error_callback"),
}


class Callee(Enum):
    """What a call does with a function that it is given, going by the name that is called."""

    PROCESS = auto()  # Sends the function to another process.
    LOADER = auto()  # Keeps the function, and sends it to its workers.
    DATASET = auto()  # Keeps the function, and is itself sent to workers.
    TRANSFORM = auto()  # Keeps the function, and is sent unless the program only calls it.
    OTHER_CLASS = auto()  # Keeps the function, but is not known to be sent.
    HARMLESS = auto()
    UNKNOWN = auto()


class Sinks:
    def __init__(self, values: Values, references: References, extra: frozenset[str]) -> None:
        self._values, self._references, self._extra = values, references, extra
        self._constants_in = functools.cache(_constants_in)
        self.is_dataset = functools.cache(self._is_or_has_dataset)
        self.classify = functools.cache(self._classify)

    def is_sink_name(self, name: object) -> bool:
        return isinstance(name, str) and (name in self._extra or bool(_SINK_NAME.fullmatch(name)))

    def is_users_sink(self, name: object) -> bool:
        """Whether `name` was given with `--sink`, or ends in a dotted part that was."""
        return any(f".{name}".endswith(f".{sink}") for sink in self._extra)

    def is_factory_name(self, name: str) -> bool:
        return name not in PER_SAMPLE_METHODS and bool(_FACTORY_NAME.search(name))

    def _classify(self, function: ast.expr) -> Callee:
        values, full_name = self._values.of(function), self._values.name(function)
        name = full_name.rpartition(".")[2]
        spellings = (full_name, ast.unparse(function)) if self._extra else ()
        if any(map(self.is_users_sink, spellings)):
            return Callee.LOADER
        if full_name.startswith((f"{PACKAGE}.", *_UNRELATED_LIBRARIES)):
            return Callee.HARMLESS
        externals = [value.name for value in values if isinstance(value, External)]
        if name == "run_in_executor" and (call := call_of(function)) and call.args:
            externals = [f"{self._values.name(call.args[0])}.submit"]
        if any(map(_PROCESS_CALL.fullmatch, externals)):
            # A forked process inherits its target, but a pool pickles each task even so.
            is_inherited = name[:1].isupper() and self._only_forks(function)
            return Callee.HARMLESS if is_inherited else Callee.PROCESS
        if name in _KEEPING_METHODS or any(map(_PIPELINE_CALL.match, externals)):
            return Callee.DATASET
        classes = self._values.classes(function)
        if not classes and not name.lstrip("_")[:1].isupper():
            return Callee.UNKNOWN
        if self.is_loader(function):
            return Callee.LOADER
        if name.endswith(("Sampler", "LR")):
            return Callee.HARMLESS
        if any(map(self.is_dataset, classes)) or _names_dataset(full_name):
            return Callee.DATASET
        is_container = _CONTAINER_NAME.fullmatch(name) and not self._is_layer(function, classes)
        if is_container or full_name.startswith(TRANSFORM_LIBRARIES):
            return Callee.TRANSFORM
        return Callee.OTHER_CLASS

    def is_loader(self, function: ast.expr) -> bool:
        """Whether `function` is a library's loader class, or a project class that extends one."""
        classes = self._values.classes(function)
        names = [base for cls in classes for base in self.foreign_bases(cls)]
        names += [] if classes else [self._values.name(function)]
        call = call_of(function)
        if call and argument(call, "num_workers") and any(map(_MAY_BE_LOADER.fullmatch, names)):
            return True
        return any(map(_LIBRARY_LOADER.fullmatch, names))

    def _only_forks(self, function: ast.expr) -> bool:
        calls = module_of(function).calls_named("get_context|set_start_method")
        return {literal(argument(call, "method", 0)) for call in calls} == {"fork"}

    def is_process(self, cls: ast.ClassDef) -> bool:
        return any(map(_PROCESS_CALL.fullmatch, self.foreign_bases(cls)))

    def is_class(self, holder: ast.expr) -> bool:
        """Whether `holder` is a class, which is pickled by name, without what is set on it."""
        match self._values.of(holder):
            case [External(name)] if "()" not in name:
                return bool(re.fullmatch(r"[A-Z]\w*[a-z]\w*", name.rpartition(".")[2]))
        return bool(self._values.classes(holder))

    def holds_dataset(self, holder: ast.expr) -> bool:
        if "dataset" in last_name(holder).lower():
            return True
        for value in self._values.of(holder):
            match value:
                case Instance(cls) if self.is_dataset(cls):
                    return True
                case External(name) if name.endswith("()") and _names_dataset(name[:-2]):
                    return True
        return False

    def _is_or_has_dataset(self, cls: ast.ClassDef) -> bool:
        """Whether `cls`, or a subclass of it, is a dataset."""
        return any(map(self._is_dataset, self._references.descendants(cls)))

    def is_transform(self, cls: ast.ClassDef) -> bool:
        names = self._names(cls)
        return any(map(_names_transform, names)) or any(map(self.is_users_sink, names))

    def is_model(self, cls: ast.ClassDef) -> bool:
        bases = self.foreign_bases(cls)
        is_module = any(base.endswith(_MODEL_BASES) and "DataModule" not in base for base in bases)
        return is_module and not self.is_transform(cls) and not self.is_dataset(cls)

    def foreign_bases(self, cls: ast.ClassDef) -> list[str]:
        """The names of the ancestors of `cls` that are not in the project."""
        bases = (base for ancestor in self._values.lineage(cls) for base in ancestor.bases)
        return [self._values.name(base) for base in bases if not self._values.classes(base)]

    def pickling_methods(self, cls: ast.ClassDef) -> list[Def]:
        lineage = self._values.lineage(cls)
        return [
            method for name in _PICKLING_METHODS for method in self._values.methods(lineage, name)
        ]

    def leaves_out(self, cls: ast.ClassDef, attribute: object) -> bool:
        """Whether a method such as `__getstate__` names `attribute`, and so presumably drops it."""
        return any(attribute in self._constants_in(method) for method in self.pickling_methods(cls))

    def _is_dataset(self, cls: ast.ClassDef) -> bool:
        names, lineage = self._names(cls), self._values.lineage(cls)
        if any(name.endswith(("Sampler", "Module", "Mapping", "Dict", "dict")) for name in names):
            return False
        methods = {getattr(member, "name", "") for ancestor in lineage for member in ancestor.body}
        # An unknown base, as in `def indexed(base): class Indexed(base): ...`, may have `__len__`.
        has_run_time_base = not all(map(self._values.of, cls.bases))
        is_sized = "__len__" in methods or has_run_time_base
        if "__getitem__" in methods and (is_sized or "Data" in " ".join(names)):
            return True
        return any(map(_names_dataset, names if "__iter__" in methods else names[1:]))

    def _names(self, cls: ast.ClassDef) -> list[str]:
        return [ancestor.name for ancestor in self._values.lineage(cls)] + self.foreign_bases(cls)

    def _is_layer(self, function: ast.expr, classes: list[ast.ClassDef]) -> bool:
        """Whether `function` is a `Lambda` layer of a network, and so not a transform."""
        if not self._values.name(function).endswith("Lambda"):
            return False
        if any("keras" in (node.module or "") for node in module_of(function).star_imports):
            return True
        outer, inside = parent(parent(function)), enclosing(function, ast.ClassDef)
        if isinstance(outer, ast.Call) and self._values.name(outer.func).endswith("Sequential"):
            return True
        return any(map(self.is_model, [*classes, inside] if inside else classes))


def _constants_in(method: Def) -> set[object]:
    return {node.value for node in ast.walk(method) if isinstance(node, ast.Constant)}


def _names_dataset(name: str) -> bool:
    return name.startswith(_DATASET_LIBRARIES) or bool(_DATASET_NAME.search(name.split(".")[-1]))


def _names_transform(name: str) -> bool:
    is_telling = bool(_TRANSFORM_NAME.search(name.split(".")[-1]))
    return is_telling or name.startswith(TRANSFORM_LIBRARIES)
