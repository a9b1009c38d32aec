"""Lambdas that need no new definition: they are a catalogue class, or just call a function."""

import ast
import re

from .captures import Captures
from .module import Def, Module
from .naming import role
from .scopes import bindings, owner, parameters, reads, scope_of

_FRAGMENTS = {
    "NUMBER": r"((?=[\d.]*[1-9])[\d.]+(?:e[-+]\d\d?)?)",  # Not zero: x - 0 keeps the sign of -0.0.
    "SIZES": r"((?:-1|\d+)(?:, (?:-1|\d+))*)",
    "INDEX": r"(-?\d+)",
    "MODE": r"'(1|L|LA|P|RGB|RGBA|CMYK|YCbCr|HSV|I|F)'",
}

# Bodies as ast.unparse writes them, with X for the parameter.
_VISION = {
    "X * NUMBER + NUMBER": "MultiplyAdd({0}, {1})",
    "X * NUMBER - NUMBER": "MultiplyAdd({0}, -{1})",
    "X * NUMBER": "Multiply({0})",
    "X / NUMBER": "Divide({0})",
    "X + NUMBER": "Add({0})",
    "X - NUMBER": "Add(-{0})",
    "(X > NUMBER).float()": "Binarize({0})",
    "X.float()": 'Cast("float32")',
    "X.double()": 'Cast("float64")',
    "X.long()": 'Cast("int64")',
    "X.view(SIZES)": "View([{0}])",
    "X.repeat(SIZES)": "Repeat([{0}])",
    "X.expand(SIZES)": "Expand([{0}])",
    "X.unsqueeze(INDEX)": "Unsqueeze({0})",
    "X[:INDEX]": "Slice(stop={0})",
    "X[INDEX:INDEX]": "Slice({0}, {1})",
    "X.repeat(3, 1, 1) if X.shape[0] == 1 else X": "RepeatIfGray()",
    "X.repeat(3, 1, 1) if X.size(0) == 1 else X": "RepeatIfGray()",
    "X.convert(MODE)": 'ConvertMode("{0}")',
    "X.convert('RGB') if X.mode != 'RGB' else X": 'ConvertMode("RGB", copy=False)',
    "X if X.mode == 'RGB' else X.convert('RGB')": 'ConvertMode("RGB", copy=False)',
    "Image.open(X).convert(MODE)": 'OpenImage("{0}")',
}
_SCALE_STD = re.compile(
    r"lambda (\w+), (\w*boxes)(?:=None)?, (\w*labels)(?:=None)?: \(\1 / (?P<std>[\w.]+), \2, \3\)"
)
_COLLATION = {"X[0]": "CollateFirst", "tuple(zip(*X))": "CollateZip"}
_GLOBALS = {"Image": "PIL.Image", "tuple": "tuple", "zip": "zip"}


def catalogue_call(
    module: Module, function: ast.Lambda, captures: Captures
) -> tuple[str, str] | None:
    """The name to import from the package, and the code that follows that name."""
    names = [parameter.arg for parameter in parameters(function)]
    if "#" in module.source.of(function) or len(names) != len(function.args.args):
        return None
    keywords = (n for name in names[:1] for n in module.near(name) if isinstance(n, ast.keyword))
    if any(keyword.arg == names[0] for keyword in keywords):
        return None  # It may be called by keyword, as in transform(image=...).
    if len(names) == 3:
        return _scale_std(module, function, captures)
    others = {n.id for n in ast.walk(function.body) if isinstance(n, ast.Name)} - set(names)
    if len(names) != 1 or function.args.defaults or captures.values:
        return None
    for name in others:
        if module.full_name(ast.Name(name)) != _GLOBALS.get(name) or module.definitions(name):
            return None
    body = ast.unparse(function.body)
    for template, call in _VISION.items():
        if match := _matches(template, names[0], body):
            return "vision", "." + call.format(*match.groups())
    for template, cls in _COLLATION.items():
        if "collate" in role(module, function) and _matches(template, names[0], body):
            return cls, "()"
    return None


def forwarded_to(module: Module, function: ast.Lambda, captures: Captures) -> str | None:
    """The `f` of `lambda x: f(x)`, if `f` itself will do."""
    match function.body:
        case ast.Call(ast.Name(name), given, []) if "#" not in module.source.of(function):
            if ast.unparse(function.args) != ", ".join(map(ast.unparse, given)):
                return None
        case _:
            return None
    if captures.values == [name]:
        # The variable may hold None, which only a step of a pipeline is not tested for.
        return name if isinstance(module.parent(function), ast.List | ast.Call) else None
    match bindings(module, name, owner(module, name, function)):
        case [site] if isinstance(site, Def) and not site.decorator_list:
            is_above = site in module.tree.body and site.lineno < module.host(function).lineno
            return name if is_above else None
    return None


def _matches(template: str, parameter: str, body: str) -> re.Match[str] | None:
    fragments = {**_FRAGMENTS, "X": parameter}
    pattern = re.sub(r"\w+", lambda word: fragments.get(word[0], word[0]), re.escape(template))
    return re.fullmatch(pattern, body)


def _scale_std(module: Module, function: ast.Lambda, captures: Captures) -> tuple[str, str] | None:
    if not (match := _SCALE_STD.fullmatch(ast.unparse(function))):
        return None
    std = match["std"]
    is_steady = captures.values == [std] and not _may_change_in_place(module, std, function)
    is_known = is_steady or re.fullmatch(_FRAGMENTS["NUMBER"], std)
    if not is_known or _follows_to_tensor(module, function):
        return None
    return "ScaleStd", f"({std})"


def _may_change_in_place(module: Module, name: str, function: ast.Lambda) -> bool:
    """ScaleStd keeps a copy, where the lambda would see the change."""
    uses = reads(module, name, owner(module, name, scope_of(module, function)))
    return any(isinstance(module.parent(use), ast.Subscript | ast.Attribute) for use in uses)


def _follows_to_tensor(module: Module, function: ast.Lambda) -> bool:
    """ScaleStd reads a std per channel as H x W x C."""
    steps = next((node for node in module.ancestors(function) if isinstance(node, ast.List)), None)
    source = module.source
    return bool(steps) and "ToTensor" in source.text[source.start(steps) : source.start(function)]
