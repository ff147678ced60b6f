"""Authorship attribution: who wrote this, how sure is that, and on what evidence."""

from deciban.authorship.attribution import Attribution
from deciban.authorship.attributor import Attributor
from deciban.authorship.corpus import Corpus
from deciban.authorship.evaluation import Evaluation, Grid, evaluate, grid
from deciban.authorship.files import read_corpus
from deciban.authorship.plots import plot_grid, plot_rolling
from deciban.authorship.report import write_report

__all__ = [
    "Attribution",
    "Attributor",
    "Corpus",
    "Evaluation",
    "Grid",
    "evaluate",
    "grid",
    "plot_grid",
    "plot_rolling",
    "read_corpus",
    "write_report",
]
