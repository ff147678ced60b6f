"""Whether new, unlabelled rows still resemble those that a model has counted."""

from deciban.drift.comparing import ColumnDrift, Drift, Monitor, Screen

__all__ = ["ColumnDrift", "Drift", "Monitor", "Screen"]
