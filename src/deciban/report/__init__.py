"""The plots, and the HTML report that embeds them."""

from deciban.report import plots
from deciban.report.building import write_report

__all__ = ["plots", "write_report"]
