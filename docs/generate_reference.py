"""Write the reference pages from the code. The tests fail while a page is out of date."""

import argparse
import inspect
import re
from pathlib import Path

import torchvision

import picklable_transforms as pt
from picklable_transforms import augment, codemod, detection, points, vision
from picklable_transforms._cli import COMMANDS

FOLDER = Path(__file__).parent / "reference"


def signature(obj, with_defaults=True):
    shown = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(obj).parameters.values()
        if parameter.name != "self"
    ]
    if not with_defaults:
        shown = [parameter.replace(default=parameter.empty) for parameter in shown]
    return inspect.Signature(shown)


def entry(name, obj):
    """Markdown would run the lines of `Args:` together, so they become a list."""
    text = re.sub(r"^(Args|Attributes):$", r"\1:\n", inspect.getdoc(obj), flags=re.MULTILINE)
    text = re.sub(r"^    (\w[\w, ]*): ", r"- `\1`: ", text, flags=re.MULTILINE)
    call = "" if obj is augment.Trace else signature(obj)  # Only `trace` makes one.
    return [f"`{name}{call}`", re.sub(r"\n {8}", "\n  ", text)]


def entries(module, names):
    for name in sorted(names, key=str.lower):
        obj = getattr(module, name)
        yield from [f"## {name}", *entry(name, obj)]
        for member_name, member in vars(obj).items():
            is_documented = inspect.isfunction(member) and member.__doc__
            if is_documented and not member_name.startswith("_") and obj is not pt.Report:
                yield from entry(f"{name}.{member_name}", member)


def own_names(module):
    return [name for name in module.__all__ if name in vars(module) and name != "functional"]


def catalogue_page(title, module):
    home = f"Import these from `{module.__name__}`."
    return [f"# {title}", inspect.getdoc(module), home, *entries(module, own_names(module))]


def tools_page():
    return [
        "# Functions and helpers",
        "Import these from `picklable_transforms`, and `rewrite_source` from its `codemod`.",
        *entries(pt, {*pt.__all__} - {*detection.__all__}),
        *entries(codemod, codemod.__all__),
    ]


def torchvision_page():
    def call(name):
        obj = getattr(augment, name)
        is_constants = inspect.ismodule(obj) or hasattr(obj, "__members__")
        return name if is_constants else f"{name}{signature(obj, with_defaults=False)}"

    names = sorted({*augment.__all__} - {*own_names(augment)}, key=str.lower)
    return [
        "# Augment: torchvision's own",
        "These names of `augment` are those of `torchvision.transforms.v2`, which documents them. "
        "`CutMix`, `Lambda`, `MixUp` and `SanitizeKeyPoints` are subclasses, whose lambdas pickle. "
        f"The arguments are shown as in torchvision {torchvision.__version__.rsplit('.', 1)[0]}.",
        "\n".join(f"- `{call(name)}`" for name in names),
    ]


class Arguments(argparse.ArgumentParser):
    """Notes each argument as a row of a table."""

    def __init__(self):
        self.rows = ["| Argument | Meaning |", "|---|---|"]
        super().__init__(add_help=False)

    def add_argument(self, *names, **options):
        action = super().add_argument(*names, **options)
        words = filter(None, [", ".join(action.option_strings), action.metavar])
        self.rows.append(f"| `{' '.join(words)}` | {action.help} |")


def commands_page():
    yield from ["# Commands", "`python -m picklable_transforms` is the same command."]
    for name, command in COMMANDS.items():
        command.add_arguments(parser := Arguments())
        parts = f"## picklable-transforms {name}", command.__doc__, "\n".join(parser.rows)
        yield from filter(None, [*parts, parser.epilog])


def pages():
    contents = {
        "commands": commands_page(),
        "tools": tools_page(),
        "augment": catalogue_page("Augment", augment),
        "torchvision": torchvision_page(),
        "detection": catalogue_page("Detection", detection),
        "points": catalogue_page("Points", points),
        "vision": catalogue_page("Vision", vision),
    }
    note = "<!-- Written by docs/generate_reference.py. -->"
    return {
        FOLDER / f"{name}.md": "\n\n".join([note, *parts]) + "\n"
        for name, parts in contents.items()
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_bytes(text.encode())
