"""MkDocs hooks that add the pages and examples which the repository keeps outside `docs`."""

from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).parent.parent


def on_files(files, config):
    for path in [*ROOT.glob("*.md"), *ROOT.glob("examples/*.*")]:
        name = path.relative_to(ROOT).as_posix()
        files.append(File.generated(config, name, abs_src_path=str(path)))
    return files


def on_page_markdown(markdown, page, **_):
    """On the site, the pages of both folders stand side by side."""
    if "/" in page.file.src_uri:
        return markdown
    return markdown.replace("](docs/", "](").replace("](../", "](")
