"""Write the reference pages from the code. The tests fail while a page is out of date."""

import inspect
import re
from pathlib import Path

from picklable_transforms import _helpers, augment, detection, points, vision
from picklable_transforms._helpers import previewing

CATALOGUES = {
    "Augment": augment,
    "Detection": detection,
    "Points": points,
    "Preview": previewing,
    "Vision": vision,
    "Workers": _helpers,
}


def signature(obj):
    parameters = inspect.signature(obj).parameters.values()
    shown = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return inspect.Signature(shown)


def entry(name, obj):
    """Markdown would run the lines of `Args:` together, so they become a list."""
    text = re.sub(r"^(Args|Attributes):$", r"\1:\n", inspect.getdoc(obj), flags=re.MULTILINE)
    text = re.sub(r"^    (\w[\w, ]*): ", r"- `\1`: ", text, flags=re.MULTILINE)
    return [f"`{name}{signature(obj)}`", re.sub(r"\n {8}", "\n  ", text)]


def documented_methods(obj):
    for name, member in vars(obj).items():
        if inspect.isfunction(member) and member.__doc__ and not name.startswith("_"):
            yield name, member


def own_names(module):
    """The other names are torchvision's, which documents them."""
    return [name for name in module.__all__ if name in vars(module) and name != "functional"]


def pages():
    for title, module in CATALOGUES.items():
        parts = [
            "<!-- Written by docs/generate_reference.py. -->",
            f"# {title}",
            inspect.getdoc(module),
        ]
        for name in own_names(module):
            obj = getattr(module, name)
            parts += [f"## {name}", *entry(name, obj)]
            for method_name, method in documented_methods(obj):
                parts += entry(f"{name}.{method_name}", method)
        yield Path(__file__).parent / "reference" / f"{title.lower()}.md", "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    for path, text in pages():
        path.write_bytes(text.encode())
