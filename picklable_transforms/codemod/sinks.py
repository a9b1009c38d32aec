"""Which calls, names and classes belong to the data path. Nothing is imported, so names decide."""

import ast
import re
from enum import Enum, auto

from .module import Module
from .scopes import bindings, enclosing, owner, scope_of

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

_TRANSFORM_LIBRARIES = (
    "torchvision.transforms.",
    "monai.transforms.",
    "albumentations.",
    "torchio.",
    "torch_geometric.transforms.",
    "pytorchvideo.transforms.",
)
_DATASET_LIBRARIES = ("torchvision.datasets.", "torchaudio.datasets.", "torch_geometric.datasets.")
_UNRELATED_LIBRARIES = ("keras.", "tensorflow.", "tf.", "sympy.", "ast.", "matplotlib.", "sklearn.")
_WRAPPERS = {"partial", "list", "tuple", "dict", "defaultdict", "staticmethod", "deepcopy"}
_KEEPING_METHODS = ("with_transform", "set_transform")

# Every name above contains one of these, in lower case.
_HINTS = (
    "transform augment collat worker compose lambda( lambdad( data random oneo someof __getitem__ "
    "albumentations torchio imagefolder subset mnist cifar iterablewrapper"
)

# Never stored where a worker gets it: used at once, or kept in the parent.
HARMLESS_KEYWORDS = {"key", "map_location", "is_valid_file", "sampler", "batch_sampler"}
PER_SAMPLE_METHODS = {"__getitem__", "__getitems__", "__iter__", "__next__", "__call__", "forward"}


class Callee(Enum):
    """What a call does with a function that it is given."""

    KEEPS = auto()  # A dataset or a loader: it will be pickled.
    COMPOSES = auto()  # A transform: it will be pickled, unless it is only called.
    WRAPS = auto()  # It may be pickled if the result is.
    IS_SAFE = auto()
    UNKNOWN = auto()


class Sinks:
    def __init__(self, module: Module, extra: frozenset[str]) -> None:
        self._module, self._extra = module, extra

    def are_mentioned(self) -> bool:
        """A quick test, true for every file in which a closure could be found to reach a sink."""
        text = self._module.source.text.lower()
        return any(
            word.lower().rpartition(".")[2] in text for word in (*_HINTS.split(), *self._extra)
        )

    def is_sink_name(self, name: object) -> bool:
        return isinstance(name, str) and (name in self._extra or bool(_SINK_NAME.fullmatch(name)))

    def is_factory_name(self, name: str) -> bool:
        return name not in PER_SAMPLE_METHODS and bool(_FACTORY_NAME.search(name))

    def classify(self, call: ast.Call) -> Callee:
        full_name = self._module.full_name(call.func)
        name = full_name.rpartition(".")[2]
        if any(f".{full_name}".endswith(f".{sink}") for sink in self._extra):
            return Callee.KEEPS
        if full_name.startswith(("picklable_transforms.", *_UNRELATED_LIBRARIES)):
            return Callee.IS_SAFE
        if name in _WRAPPERS:
            return Callee.WRAPS
        if name in _KEEPING_METHODS or self._is_pipeline_method(call.func):
            return Callee.KEEPS
        if name in ("__init__", "setattr") and (cls := enclosing(self._module, call, ast.ClassDef)):
            return Callee.KEEPS if self.is_on_data_path(cls) else Callee.UNKNOWN
        if not name.lstrip("_")[:1].isupper():
            return Callee.UNKNOWN
        if name.endswith(("Sampler", "LR")):
            return Callee.IS_SAFE
        classes = self._classes_named(name)
        is_dataset = _names_dataset(full_name) or any(map(self.is_dataset, classes))
        if is_dataset or name.endswith("DataLoader"):
            return Callee.KEEPS
        if full_name.startswith(_TRANSFORM_LIBRARIES):
            return Callee.COMPOSES
        is_layer = name.endswith("Lambda") and self._is_layer(call, classes)
        return Callee.COMPOSES if _CONTAINER_NAME.fullmatch(name) and not is_layer else Callee.WRAPS

    def wants_real_function(self, call: ast.Call) -> bool:
        """pytorch-ssd's Lambda asserts that it has a function, as copies of old torchvision do."""
        full_name = self._module.full_name(call.func)
        if not full_name.endswith("Lambda") or full_name.startswith(_TRANSFORM_LIBRARIES):
            return False
        source = "".join(map(self._module.source.of, self._classes_named(full_name)))
        return not source or bool(re.search("LambdaType|FunctionType|isfunction", source))

    def holds_dataset(self, holder: ast.expr) -> bool:
        module = self._module
        if "dataset" in module.full_name(holder).lower():
            return True
        if not isinstance(holder, ast.Name):
            return False
        sites = bindings(module, holder.id, owner(module, holder.id, scope_of(module, holder)))
        values = (getattr(module.parent(site), "value", None) for site in sites)
        return Callee.KEEPS in (self.classify(v) for v in values if isinstance(v, ast.Call))

    def is_dataset(self, cls: ast.ClassDef) -> bool:
        bases = self._bases(cls)
        names = [cls.name, *bases]
        if any(name.endswith(("Sampler", "Module", "Mapping", "Dict", "dict")) for name in names):
            return False
        methods = {
            getattr(member, "name", "") for each in self._lineage(cls) for member in each.body
        }
        if "__getitem__" in methods and ("__len__" in methods or "Data" in " ".join(names)):
            return True
        return any(map(_names_dataset, names if "__iter__" in methods else bases))

    def is_on_data_path(self, cls: ast.ClassDef) -> bool:
        """Whether instances are datasets or transforms, whose attributes get pickled."""
        names = [cls.name, *self._bases(cls)]
        is_transform = any(map(_names_transform, names)) or not self._extra.isdisjoint(names)
        return is_transform or self.is_dataset(cls)

    def is_model(self, cls: ast.ClassDef) -> bool:
        bases = {base.rpartition(".")[2] for base in self._bases(cls)}
        return bool(bases & {"Module", "Sequential"}) and not self.is_on_data_path(cls)

    def _is_pipeline_method(self, function: ast.expr) -> bool:
        """`WebDataset(...).decode().map`: these keep a function, where others' `map` runs it."""
        while isinstance(function, ast.Attribute) and isinstance(function.value, ast.Call):
            function = function.value.func
            if self._module.full_name(function).endswith(("WebDataset", "IterableWrapper")):
                return True
        return False

    def _is_layer(self, call: ast.Call, classes: list[ast.ClassDef]) -> bool:
        """Networks have Lambda layers too."""
        if any("keras" in (node.module or "") for node in self._module.star_imports):
            return True
        outer, inside = self._module.parent(call), enclosing(self._module, call, ast.ClassDef)
        if self._module.full_name(getattr(outer, "func", outer)).endswith("Sequential"):
            return True
        return any(map(self.is_model, [*classes, inside] if inside else classes))

    def _classes_named(self, name: str) -> list[ast.ClassDef]:
        return [node for node in self._module.definitions(name) if isinstance(node, ast.ClassDef)]

    def _lineage(self, cls: ast.ClassDef) -> list[ast.ClassDef]:
        """`cls` and those of its ancestors that this file defines."""
        lineage = [cls]
        for each in lineage:
            for base in each.bases:
                parents = self._classes_named(self._module.full_name(base))
                lineage += [parent for parent in parents if parent not in lineage]
        return lineage

    def _bases(self, cls: ast.ClassDef) -> list[str]:
        return [self._module.full_name(base) for each in self._lineage(cls) for base in each.bases]


def _names_dataset(name: str) -> bool:
    return name.startswith(_DATASET_LIBRARIES) or bool(_DATASET_NAME.search(name.split(".")[-1]))


def _names_transform(name: str) -> bool:
    is_telling = bool(_TRANSFORM_NAME.search(name.split(".")[-1]))
    return is_telling or name.startswith(_TRANSFORM_LIBRARIES)
