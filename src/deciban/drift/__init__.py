"""Whether new, unlabelled rows still resemble those that a model has counted."""

from deciban.drift.comparing import Monitor
from deciban.drift.results import ColumnDrift, Drift
from deciban.drift.screening import Screen

__all__ = ["ColumnDrift", "Drift", "Monitor", "Screen"]
