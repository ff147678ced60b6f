"""Self-contained pages: templates in which users' text is always text."""

import os
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, Any

from deciban.model.explanations.explanation import scaled
from deciban.model.explanations.wording import percent, signed
from deciban.report.naming import evidence_lines, findings, visible
from deciban.tables import atomic_write
from deciban.version import __version__

if TYPE_CHECKING:
    from jinja2 import Environment


def asset(name: str) -> str:
    """The text of a file among the report's templates."""
    return files("deciban.report").joinpath("templates", name).read_text("utf-8")


@cache
def _environment(package: str) -> "Environment":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(p) for p in (package, "deciban.report")]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        asset=asset, version=__version__, evidence_lines=evidence_lines, findings=findings
    )
    environment.globals.update(percent=percent, scaled=scaled, signed=signed, visible=visible)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment


def render(template: str, package: str = "deciban.report", /, **values: Any) -> str:
    """Fill a template from the `templates` folder of a package. It may extend "base.html"."""
    return _environment(package).get_template(template).render(values)


def write_page(path: str | os.PathLike[str], page: str) -> None:
    with atomic_write(path) as file:
        file.write(page.encode("utf-8", "replace"))
