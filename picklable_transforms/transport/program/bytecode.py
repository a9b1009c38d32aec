"""Which globals a function reads, worked out from its bytecode."""

import contextlib
import dis
import functools
import itertools
from collections.abc import Iterable, Iterator, Mapping
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

_LOADS_GLOBAL = {"LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS"}
_USES_ATTRIBUTE = {"LOAD_ATTR", "LOAD_METHOD", "STORE_ATTR"}


class Uses(NamedTuple):
    """The names and strings that a piece of code uses."""

    chains: tuple[tuple[str, ...], ...]  # `np.random.rand` is ("np", "random", "rand").
    imports: tuple[str, ...]  # A relative import keeps its leading dots.
    strings: frozenset[str]
    words: frozenset[str]  # Every name, attribute and string.
    after_is: frozenset[str]  # The names and strings that stand on the right of `is`.


@functools.lru_cache(maxsize=4096)
def uses_of(code: CodeType) -> Uses:
    """What `code` uses, including the functions, classes and comprehensions inside it."""
    chains: list[tuple[str, ...]] = []
    imports = []
    strings = set(_strings(code.co_consts))
    words = {*code.co_names, *strings}
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    operands = (step.argval for step, then in itertools.pairwise(steps) if then.opname == "IS_OP")
    after_is = {operand for operand in operands if isinstance(operand, str)}
    is_in_chain = False
    for index, step in enumerate(steps):
        if is_in_chain and step.opname in _USES_ATTRIBUTE:
            chains[-1] += (step.argval,)
            continue
        is_in_chain = step.opname in _LOADS_GLOBAL
        if is_in_chain:
            chains.append((step.argval,))
        elif step.opname == "IMPORT_NAME":
            level = steps[index - 2].argval
            imports.append("." * level + step.argval)
    for inner in (uses_of(each) for each in code.co_consts if isinstance(each, CodeType)):
        chains += inner.chains
        imports += inner.imports
        strings |= inner.strings
        words |= inner.words
        after_is |= inner.after_is
    sets = map(frozenset, (strings, words, after_is))
    return Uses(tuple(dict.fromkeys(chains)), tuple(imports), *sets)


def modules_along(chain: tuple[str, ...], namespace: Mapping[str, Any]) -> Iterator[ModuleType]:
    """The modules that `chain` passes through: `np` and `np.random` for `np.random.rand`."""
    for name in chain:
        if not issubclass(type(module := namespace.get(name)), ModuleType):
            return
        yield module  # type: ignore[misc]
        namespace = vars(module)


def captured_by(fn: FunctionType) -> dict[int, object]:
    """The values of the variables that `fn` closes over, by their place in its closure."""
    values = {}
    for index, cell in enumerate(fn.__closure__ or ()):
        with contextlib.suppress(ValueError):  # The variable is not bound yet.
            values[index] = cell.cell_contents
    return values


def _strings(constants: Iterable[object]) -> Iterator[str]:
    for constant in constants:
        if isinstance(constant, str):
            yield constant
        elif isinstance(constant, tuple | frozenset):
            yield from _strings(constant)
