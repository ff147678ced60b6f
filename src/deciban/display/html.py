"""Self-contained pages and notebook cells: templates in which users' text is always text."""

import os
from functools import cache
from typing import TYPE_CHECKING, Any

from deciban.display.pictures import COLOURS, MUTED, NEUTRAL, RULE
from deciban.display.wording import percent, share, signed, tally, visible
from deciban.tables.atomic import atomic_write
from deciban.version import __version__

if TYPE_CHECKING:
    from jinja2 import Environment

_NAMES = ("blue", "amber", "green", "pink", "sky", "red", "ink", "measure", "neutral", "rule")
_THEMED = dict(zip((*COLOURS, MUTED, NEUTRAL, RULE), _NAMES, strict=True))


def css(colour: str | None) -> str | None:
    """What stands for a colour in a page, where theme.css gives it a light and a dark shade."""
    return f"var(--{_THEMED[colour]})" if colour in _THEMED else colour


@cache
def _environment(package: str) -> "Environment":
    import jinja2

    loader = jinja2.ChoiceLoader([jinja2.PackageLoader(p) for p in (package, "deciban.display")])
    environment = jinja2.Environment(
        loader=loader,
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(version=__version__, percent=percent, signed=signed, visible=visible)
    environment.globals.update(asset=lambda name: loader.get_source(environment, name)[0], css=css)
    environment.globals.update(share=share, tally=tally)
    environment.filters["css"] = css
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment


def render(template: str, package: str = "deciban.display", /, **values: Any) -> str:
    """Fill a template from the `templates` folder of a package. It may extend "base.html"."""
    return _environment(package).get_template(template).render(values)


def write_page(path: str | os.PathLike[str], page: str) -> None:
    with atomic_write(path) as file:
        file.write(page.encode("utf-8", "replace"))


def notebook(*parts: Any) -> str:
    """Sentences, tables and pictures as one cell of a notebook, with styles that stay inside it."""
    return render("notebook.html", parts=[part for part in parts if part])
