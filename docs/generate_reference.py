"""Write the reference pages from the code. The tests fail while a page is out of date."""

import inspect
from pathlib import Path

from picklable_transforms import augment, detection, points, previewing, vision, workers

CATALOGUES = {
    "Augment": augment,
    "Detection": detection,
    "Points": points,
    "Preview": previewing,
    "Vision": vision,
    "Workers": workers,
}


def signature(obj):
    parameters = inspect.signature(obj).parameters.values()
    return inspect.Signature([each.replace(annotation=each.empty) for each in parameters])


def pages():
    for title, module in CATALOGUES.items():
        parts = [
            "<!-- Written by docs/generate_reference.py. -->",
            f"# {title}",
            inspect.getdoc(module),
        ]
        for name in module.__all__:
            obj = getattr(module, name)
            parts += [f"## {name}", f"`{name}{signature(obj)}`", inspect.getdoc(obj)]
        yield Path(__file__).parent / "reference" / f"{title.lower()}.md", "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    for path, text in pages():
        path.write_bytes(text.encode())
