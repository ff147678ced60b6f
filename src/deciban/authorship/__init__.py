"""Authorship attribution: who wrote this, how sure is that, and on what evidence."""

from deciban.authorship.attribution import Attribution
from deciban.authorship.attributor import Attributor
from deciban.authorship.corpus import Corpus
from deciban.authorship.evaluation import Evaluation, Grid, evaluate, grid
from deciban.authorship.exploring.exploration import Exploration, explore
from deciban.authorship.exploring.plots import plot_components, plot_consensus, plot_dendrogram
from deciban.authorship.exploring.writing import write_exploration, write_exploration_files
from deciban.authorship.files import read_corpus
from deciban.authorship.plots import plot_grid, plot_rolling
from deciban.authorship.report import write_report
from deciban.authorship.verification import ErrorRates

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
