"""Builds the manual in build/site: python docs/build.py

The pages are first gathered in build/pages, with the home page and the references filled in.
"""

import importlib
import re
import shutil
import subprocess
import sys
from pathlib import Path

import griffe
import typer

from deciban.cli import application

ROOT = Path(__file__).parents[1]
PAGES, SITE = ROOT / "build" / "pages", ROOT / "build" / "site"
#: Pages that live outside docs/, where a repository's visitors look for them.
OUTSIDE = {
    "README.md": "index.md",
    "CONTRIBUTING.md": "contributing.md",
    "CHANGELOG.md": "changelog.md",
}


def main():
    shutil.rmtree(PAGES, ignore_errors=True)
    shutil.copytree(ROOT / "docs", PAGES, ignore=shutil.ignore_patterns("*.py", "__pycache__"))
    shutil.copy(ROOT / "LICENSE", PAGES)
    for name, page in OUTSIDE.items():
        text = (ROOT / name).read_text("utf-8").replace("](docs/", "](")
        for other, its_page in OUTSIDE.items():
            text = text.replace(f"]({other}", f"]({its_page}")
        (PAGES / page).write_text(text, "utf-8")
    navigation = (ROOT / "mkdocs.yml").read_text("utf-8").split()
    for page in PAGES.glob("*.md"):
        if page.name not in navigation:
            sys.exit(f"{page.name} is missing from the navigation in mkdocs.yml.")
        page.write_text(_filled(page.read_text("utf-8")), "utf-8")
    command = [sys.executable, "-m", "zensical", "build", "--clean", "--strict"]
    subprocess.run(command, cwd=ROOT, check=True)
    for page in SITE.glob("*.html"):
        tag = r'<(?:script|link|img|iframe)\b[^>]*"((?:https?:)?//[^"]*)'
        if found := re.search(tag, page.read_text("utf-8")):
            sys.exit(f"{page.name} would fetch {found[1]} from another host.")


def _filled(markdown):
    for name, page in OUTSIDE.items():
        markdown = markdown.replace(f"](../{name}", f"]({page}")
    markdown = re.sub(r"<!-- __all__ of ([\w.]+) -->", _public_names, markdown)
    helps = _helps(typer.main.get_command(application()), "deciban", None)
    return re.sub("<!-- every --help -->", lambda _: "\n".join(helps), markdown)


def _public_names(match):
    names = importlib.import_module(match[1]).__all__
    return "\n".join(f"::: {match[1]}.{name}" for name in names if not name.startswith("_"))


def _helps(command, name, parent):
    context = command.context_class(
        command, parent, name, **command.context_settings | {"terminal_width": 88}
    )
    yield f"## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"
    for name, below in getattr(command, "commands", {}).items():
        yield from _helps(below, name, context)


class Doctests(griffe.Extension):
    """Shows a docstring's examples as code. Markdown would take >>> for a quotation."""

    def on_instance(self, *, obj, **_):
        if obj.docstring:
            example = re.compile(r"^>>> .*(?:\n.+)*", re.MULTILINE)
            obj.docstring.value = example.sub(r"```pycon\n\g<0>\n```", obj.docstring.value)


if __name__ == "__main__":
    main()
