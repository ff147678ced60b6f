"""The steps that fitting and updating share."""

import threading
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Protocol
from weakref import WeakKeyDictionary

from deciban import tuning
from deciban.counts import Counts
from deciban.errors import DecibanError, DecibanWarning
from deciban.kernels.threads import thread_count
from deciban.model import Model, Recipe
from deciban.model.counting import count_rows, each_batch
from deciban.tables import Notes, Reading, Schema, Source, as_source, settle_labels
from deciban.tables.labels import as_known
from deciban.tables.names import is_name
from deciban.tables.targets import Wanted

# Kept outside the estimators, which must stay easy to copy and pickle.
_LOCKS: WeakKeyDictionary[Any, threading.RLock] = WeakKeyDictionary()


def update_lock(estimator: Any) -> threading.RLock:
    """Held from reading an estimator's model to publishing the next. Readers never take it."""
    return _LOCKS.setdefault(estimator, threading.RLock())


def warn_of_losses(notes: Notes, stacklevel: int = 3) -> None:
    """One warning for a call in which data was dropped or could not be read."""
    if losses := notes.losses():
        warnings.warn(" ".join(losses), DecibanWarning, stacklevel=stacklevel)


class Passes(Protocol):
    """What training needs of the rows, whether they are on this machine or on a cluster."""

    @property
    def schema(self) -> Schema: ...

    def under(self, schema: Schema) -> "Passes":
        """Passes over the same rows, read with another schema."""

    def count(self, recipe: Recipe) -> Counts:
        """The counts of all the rows."""

    def sample(self, seed: int, wanted: Wanted = "labelled") -> tuning.Sample | None:
        """A sample of the `wanted` rows, if there are any."""


@dataclass(frozen=True)
class LocalPasses:
    """Passes over a source, on threads."""

    read: Callable[..., Reading]
    schema: Schema
    threads: int

    @classmethod
    def over(
        cls, source: Source, schema: Schema, notes: Notes, n_jobs: int | None, **options: Any
    ) -> "LocalPasses":
        threads = thread_count(n_jobs)
        parts = min(threads, source.most_parts())
        return cls(partial(Reading, source, notes=notes, parts=parts, **options), schema, threads)

    @cached_property
    def reading(self) -> Reading:
        return self.read(self.schema)

    def under(self, schema: Schema) -> "LocalPasses":
        return replace(self, schema=schema)

    def count(self, recipe: Recipe) -> Counts:
        return count_rows(self.reading, recipe, self.threads)

    def sample(self, seed: int, wanted: Wanted = "labelled") -> tuning.Sample | None:
        reading = self.reading if wanted == "labelled" else self.read(self.schema, wanted=wanted)
        return tuning.draw(each_batch(lambda batch: batch, reading, self.threads, "Sampling"), seed)


def labels_of(model: Model, y: Any) -> Any:
    """`y`, or else the column that held the labels in training."""
    if y is None and model.schema.target is None:
        raise DecibanError("The rows need labels. Give y, or the name of their column.")
    return model.schema.target if y is None else y


def counted(model: Model, X: Any, y: Any, weights: Any, n_jobs: int | None, notes: Notes) -> Counts:
    """The counts of some rows, as the model would have made them."""
    source, y, known = as_source(X), labels_of(model, y), model.counts.classes
    if weights is None and (column := model.schema.weight) and column in source.names:
        notes.add(
            f"Each row was given a weight of 1, though training took weights from {column!r}. "
            f"To use them, pass sample_weight={column!r}.",
            lost=True,
        )
    elif weights is None and not 1 / 2 <= (unit := model.schema.unit or 1.0) <= 2:
        notes.add(f"Each row was given a weight of 1, where a training row had about {unit:.3g}.")
    passes = LocalPasses.over(source, model.schema, notes, n_jobs, y=y, sample_weight=weights)
    counts = passes.count(model.recipe)
    if model.schema.target_kind is not None:
        return counts
    if is_name(y) and not any(isinstance(label, str) for label in known):
        counts = counts.relabelled(settle_labels(counts.classes, source))
    return replace(counts, classes=as_known(counts.classes, known))


def declaring(model: Model, classes: list[Any]) -> Model:
    """The model with these classes too, which have no rows yet."""
    if not classes:
        return model
    return model.with_counts(model.counts.plus(Counts.empty(model.counts.statistics, classes)))
