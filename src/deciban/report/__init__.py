"""The plots, and the report: one page about a model."""

from deciban.report import plots
from deciban.report.page import write_report
from deciban.report.plots import plot_bayes_error, plot_hypotheses, plot_posterior

__all__ = ["plot_bayes_error", "plot_hypotheses", "plot_posterior", "plots", "write_report"]
