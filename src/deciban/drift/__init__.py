"""Whether new, unlabelled rows still resemble those that a model has counted.

Every prediction takes a glance with a `Screen`, so the rest is imported only when it is needed.
"""

import threading
from importlib import import_module
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np

from deciban.errors import listing
from deciban.model import Model
from deciban.tables import Batch, Notes

if TYPE_CHECKING:
    from deciban.drift.comparing import ColumnDrift, Drift, Monitor

__all__ = ["ColumnDrift", "Drift", "Monitor", "Screen"]

# So many rows, spread evenly, stand for a batch. Fewer than the least say nothing of a column.
_ROWS_SAMPLED, _FEWEST = 100, 20
_NEARLY_ALL = 0.9
_references: WeakKeyDictionary[Model, list[Any]] = WeakKeyDictionary()


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("deciban.drift.comparing"), name)


class Screen:
    """`look` at batches, on any thread, and then `note` what was found in all of them."""

    def __init__(self, model: Model) -> None:
        self._model, self._lock = model, threading.Lock()
        self._sums: dict[Any, Any] = {}

    def look(self, batch: Batch) -> Batch:
        """Take a look, and hand the batch on."""
        if batch.n_rows < _FEWEST:
            return batch
        if self._model not in _references:
            from deciban.drift.references import references

            _references[self._model] = references(self._model)
        step = max(batch.n_rows // _ROWS_SAMPLED, 1)
        sample = batch if step == 1 else batch.take(slice(None, None, step))
        found = {one: step * np.array(one.strange(sample)) for one in _references[self._model]}
        with self._lock:
            self._sums = {one: sums + self._sums.get(one, 0) for one, sums in found.items()}
        return batch

    def note(self, notes: Notes) -> None:
        names: dict[str, list[str]] = {}
        for reference, (strange, present) in self._sums.items():
            if present >= _FEWEST and strange >= _NEARLY_ALL * present:
                names.setdefault(reference.strange_name, []).append(reference.column.name)
        for strangeness, columns in names.items():
            notes.add(
                f"Nearly all of column{'s' * (len(columns) > 1)} {listing(columns)} is "
                f"{strangeness}, compared with training, so the answers may be wrong. Check for a "
                "changed unit, coding or language; `deciban drift` (drift in Python) says more.",
                lost=True,
            )
