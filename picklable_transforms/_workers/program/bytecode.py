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
_CONSTANT_THEN_IS = ("LOAD_CONST", "IS_OP")
_THEIR_OPCODES = bytes(dis.opmap[name] for name in _CONSTANT_THEN_IS)


class Uses(NamedTuple):
    """The names and strings that a piece of code uses."""

    chains: tuple[tuple[str, ...], ...]  # `np.random.rand` is ("np", "random", "rand").
    imports: tuple[str, ...]  # A relative import keeps its leading dots.
    strings: frozenset[str]
    words: frozenset[str]  # Every name, attribute and string.


@functools.lru_cache(maxsize=4096)
def uses_of(code: CodeType) -> Uses:
    """What `code` uses, including the functions, classes and comprehensions inside it."""
    chains: list[tuple[str, ...]] = []
    imports = []
    strings = set(_strings(code.co_consts))
    words = {*code.co_names, *strings}
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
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
    for inner in (
        uses_of(constant) for constant in code.co_consts if isinstance(constant, CodeType)
    ):
        chains += inner.chains
        imports += inner.imports
        strings |= inner.strings
        words |= inner.words
    sets = map(frozenset, (strings, words))
    return Uses(tuple(dict.fromkeys(chains)), tuple(imports), *sets)


def strings_after_is(code: CodeType) -> list[str]:
    """The literals in comparisons such as `split is "train"`, which hold only if it is interned."""
    if _THEIR_OPCODES not in code.co_code[::2]:  # Listing the instructions is slow.
        return []
    pairs = itertools.pairwise(dis.get_instructions(code))
    found = (one.argval for one, two in pairs if (one.opname, two.opname) == _CONSTANT_THEN_IS)
    return [text for text in found if isinstance(text, str)]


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
