"""Making the skeleton, and making it again when the parent has changed what is in it."""

import io
import pickle
import sys
from types import BuiltinFunctionType, ModuleType
from typing import Any

from ..._compat.cpython import class_namespace
from ..libraries.comparison import Comparison
from ..parts import Call
from ..program.by_name import is_definition
from ..program.modules import globals_of
from . import modules
from .economy import is_script
from .pickler import CopyPickler, Lessons
from .settled import SettledObjects
from .skeleton import FIRST_NUMBER, Skeleton

_FEWEST_GLOBALS = 1000  # Fewer are sent more quickly than they are set apart.


class Skeletons:
    def __init__(self, comparison: Comparison) -> None:
        self._comparison = comparison
        self._latest: Skeleton | None = None
        self._restless: set[int] = set()  # What has changed once is likely to again.

    def current(self, dataset: object, lessons: Lessons) -> Skeleton | None:
        copied, latest = self._modules(), self._latest
        if sum(len(globals_of(module)) for module in copied.values()) < _FEWEST_GLOBALS:
            self._latest = None
            return None
        changed = latest.objects.changed() if latest else []
        self._restless.update(map(id, changed))
        has_new_literals = latest and latest.literals < len(lessons.functions.literals)
        if not latest or changed or has_new_literals or not latest.has_same_code_as(copied):
            self._latest = self._new(copied, lessons, dataset)
        return self._latest

    def _modules(self) -> dict[str, Any]:
        listed = modules.users_modules(self._comparison.survey.modules)
        copied = modules.made_from_source(listed, self._comparison.numbers).items()
        return {
            name: module
            for name, module in copied
            if type(module) is ModuleType and not is_script(vars(module))
        }

    def _new(self, copied: dict[str, Any], lessons: Lessons, dataset: object) -> Skeleton:
        comparison, literals = self._comparison, len(lessons.functions.literals)
        present = [*copied.values(), *filter(modules.is_imported, sys.modules.copy().values())]
        given = {*comparison.numbers, *map(id, present), *map(id, map(globals_of, present))}

        def is_given(obj: Any) -> bool:
            if id(obj) in given:
                return True
            if type(obj) is BuiltinFunctionType:
                return modules.is_imported(obj.__self__)
            return is_definition(obj) and modules.comes_by_import(obj, comparison.survey.modules)

        whole = modules.tables_of(copied)
        roots = [*copied.values(), *(value for _, values in whole for value in values.values())]
        settled = SettledObjects(roots, is_given, self._restless | {id(dataset)})
        tables = [
            (namespace, {name: value for name, value in values.items() if id(value) in settled})
            for namespace, values in whole
        ]
        stream = io.BytesIO()
        pickler = CopyPickler(stream, None, comparison, lessons, None, None)
        pickler.write_part(copied, tables)
        references: dict[int, Any] = {}
        for key, (index, obj) in pickler.memo.copy().items():
            if key in settled:
                references[key] = FIRST_NUMBER + index
                if issubclass(type(obj), type):
                    references[id(class_namespace(obj))] = Call(class_namespace, obj)
        kept = {id(namespace): values for namespace, values in tables}
        pickled = pickle.dumps((pickler.header(), stream.getvalue()))
        return Skeleton(copied, kept, settled, references, literals, pickled)
