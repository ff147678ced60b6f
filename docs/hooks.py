"""What MkDocs makes at build time: the home page, and the references of commands and Python."""

import importlib
import re
from pathlib import Path

import griffe
import typer
from mkdocs.exceptions import PluginError
from mkdocs.structure.files import File

from deciban.cli import application

ROOT = Path(__file__).parents[1]
#: Pages that live outside docs/, where a repository's visitors look for them.
OUTSIDE = {"README.md": "index.md", "CONTRIBUTING.md": "contributing.md"}


def on_files(files, config):
    for name, page in OUTSIDE.items():
        text = (ROOT / name).read_text("utf-8").replace("](docs/", "](")
        text = text.replace("](CONTRIBUTING.md", "](contributing.md")
        files.append(File.generated(config, page, content=text))
    files.append(File.generated(config, "LICENSE", abs_src_path=str(ROOT / "LICENSE")))
    return files


def on_page_markdown(markdown, **_):
    markdown = re.sub(r"<!-- __all__ of ([\w.]+) -->", _public_names, markdown)
    if "<!-- every --help -->" in markdown:
        helps = _helps(typer.main.get_command(application()), "deciban", None)
        return markdown.replace("<!-- every --help -->", "\n".join(helps))
    return markdown


def on_post_page(output, page, **_):
    if found := re.search(r'<(?:script|link|img|iframe)\b[^>]*"((?:https?:)?//[^"]*)', output):
        raise PluginError(f"{page.file.src_uri} would fetch {found[1]} from another host.")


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
