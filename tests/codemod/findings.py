import textwrap
from pathlib import Path

from picklable_transforms.codemod.engine import File, check, neighbours
from picklable_transforms.codemod.rules.finding import Options
from picklable_transforms.codemod.syntax.script import Script


def findings_in(sources, **options):
    """By file, for a project that is given as a dict from paths to sources."""
    files = [
        File(Script(textwrap.dedent(source).encode()), Path("project", name))
        for name, source in sources.items()
    ]
    check(files, Options(**options), neighbours([]))
    assert [file.error for file in files if file.error] == []
    return dict(zip(sources, (file.findings for file in files), strict=True))


def findings(source, **options):
    return findings_in({"script.py": source}, **options)["script.py"]


def in_function(body):
    return "def build(k, flag):\n" + textwrap.indent(body, "    ")


def in_dataset(body, method="__init__"):
    return f"class Data(Dataset):\n    def {method}(self, path):\n" + textwrap.indent(body, " " * 8)
