"""The plots, and the HTML report that embeds them."""

from deciban.report import plots
from deciban.report.building import write_report
from deciban.report.reasoning import plot_bayes_error, plot_hypotheses, plot_posterior

__all__ = ["plot_bayes_error", "plot_hypotheses", "plot_posterior", "plots", "write_report"]
