"""Attributions on one offline page."""

from collections.abc import Mapping

from markupsafe import Markup

from deciban.authorship import wording
from deciban.authorship.attribution import Attribution
from deciban.authorship.attributor import Attributor
from deciban.authorship.files import FilePath
from deciban.authorship.plots import plot_rolling
from deciban.report.figures import inline_svg
from deciban.report.page import render, write_page


def write_report(
    path: FilePath, attributor: Attributor, answers: Mapping[str, Attribution]
) -> None:
    """Write a page about these attributions, each under the name of its text."""
    page = render(
        "attribution.html",
        "deciban.authorship",
        answers=answers,
        model=attributor.model_,
        notes=attributor.notes_,
        wording=wording,
        rolling_plot=_rolling_plot,
    )
    write_page(path, page)


def _rolling_plot(answer: Attribution) -> Markup:
    description = "Each author's probability along the text"
    return inline_svg(lambda ax: plot_rolling(answer.rolling, ax), description)
