"""Authorship attribution: who wrote this, how sure is that, and on what evidence."""

from deciban.authorship.attribution import Attribution
from deciban.authorship.attributor import Attributor
from deciban.authorship.calibration import ErrorRates
from deciban.authorship.corpus import Corpus, read_corpus
from deciban.authorship.evaluation import Evaluation, Grid, evaluate, grid
from deciban.authorship.exploration import Exploration, explore
from deciban.authorship.pages import (
    plot_components,
    plot_consensus,
    plot_dendrogram,
    plot_grid,
    plot_rolling,
    write_exploration,
    write_exploration_files,
    write_report,
)

__all__ = [
    "Attribution",
    "Attributor",
    "Corpus",
    "ErrorRates",
    "Evaluation",
    "Exploration",
    "Grid",
    "evaluate",
    "explore",
    "grid",
    "plot_components",
    "plot_consensus",
    "plot_dendrogram",
    "plot_grid",
    "plot_rolling",
    "read_corpus",
    "write_exploration",
    "write_exploration_files",
    "write_report",
]
