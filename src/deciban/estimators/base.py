"""What both estimators answer, all of it from the scorer."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from deciban.errors import DecibanError, listing
from deciban.estimators.explaining import one_row, renumbered
from deciban.estimators.learning import Learner, warn_of_losses
from deciban.families.options import whole
from deciban.kernels.arrays import Floats, Ints
from deciban.kernels.threads import thread_count
from deciban.model import Scorer, explanations
from deciban.model.counting import each_batch
from deciban.model.decisions import checked_confidence, choices, confident, cost_matrix
from deciban.model.summary import summarise
from deciban.tables import Batch, Coded, Notes, as_source
from deciban.tables.labels import as_known

Result = TypeVar("Result")


class Estimator(Learner):
    """The surface that `NaiveBayes` and `TunedNaiveBayes` share."""

    @property
    def classes_(self) -> NDArray[Any]:
        """The labels, sorted. Probabilities come in this order."""
        labels = self._model.counts.classes
        if {type(label) for label in labels} in ({int}, {float}, {bool}, {np.datetime64}):
            array = np.array(labels)
            # Integers on both sides of 2**63 would be rounded to floats.
            if array.dtype.kind != "f" or isinstance(labels[0], float):
                return array
        return np.fromiter(labels, object, len(labels))

    @property
    def class_count_(self) -> Floats:
        """The number, or the summed weight, of each class's rows."""
        return self._model.counts.weights.copy()

    @property
    def n_features_in_(self) -> int:
        return self._model.schema.n_inputs

    @property
    def feature_names_in_(self) -> NDArray[Any]:
        """The names of the input columns, if they had names."""
        if not self._model.schema.named:
            raise AttributeError("The model was fitted without column names.")
        return np.array(self._model.schema.input_names, object)

    @property
    def kinds_(self) -> dict[str, str]:
        """Each column's kind, as declared or inferred."""
        return {column.name: column.kind for column in self._model.schema.columns}

    @property
    def parameters_(self) -> dict[str, dict[str, dict[Any, float]]]:
        """The fitted parameters, by column, name and class: `parameters_["age"]["mean"]["yes"]`."""
        return {found.name: found.parameters for found in summarise(self._model)}

    @property
    def scorer_(self) -> Scorer:
        """The tables behind every answer, under the present priors."""
        return self._model.scorer(self.priors)

    def over_batches(
        self, work: Callable[[Batch], Result], X: Any, notes: Notes, **reading: Any
    ) -> Iterator[Result]:
        """Read X against the schema and apply `work` to each batch, in order and on threads."""
        rows = self._reading(as_source(X), self._model.schema, notes, **reading)
        return each_batch(work, rows, thread_count(self.n_jobs), "Predicting")

    def _for_all(self, score: Callable[[Batch, Notes], NDArray[Any]], X: Any) -> NDArray[Any]:
        notes = Notes()
        parts = list(self.over_batches(lambda batch: score(batch, notes), X, notes))
        warn_of_losses(notes, stacklevel=4)
        if not parts:
            return np.zeros((0, len(self._model.counts.classes)))
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class: (rows, classes)."""
        return self._for_all(self.scorer_.probabilities, X)

    def predict_log_proba(self, X: Any) -> Floats:
        """The natural log of `predict_proba`, exact even where that rounds to 0."""
        return self._for_all(self.scorer_.log_probabilities, X)

    def predict_proba_one(self, row: Mapping[Any, Any]) -> dict[Any, float]:
        """The probability of each class for one row, in microseconds."""
        model = self._model
        return model.scorer(self.priors).probabilities_one(model.read_row(row))

    def choose(self, probabilities: Floats) -> Ints:
        """For each row of probabilities, the position of the class of least expected cost."""
        return choices(probabilities, cost_matrix(self.costs, self._model.counts.classes))

    def predict(self, X: Any) -> NDArray[Any]:
        """The class of least expected cost, which without costs is the most probable."""
        return self.classes_[self.choose(self._for_all(self.scorer_.probabilities, X))]

    def decide(self, X: Any, min_confidence: float = 0.0) -> NDArray[Any]:
        """`predict`, but None where that class's probability is below `min_confidence`."""
        least = checked_confidence(min_confidence)
        probabilities = self._for_all(self.scorer_.probabilities, X)
        chosen = self.choose(probabilities)
        answers: Sequence[Any] = [*self._model.counts.classes, None]
        chosen[~confident(probabilities, chosen, least)] = -1
        return np.fromiter(answers, object, len(answers))[chosen]

    def explain(self, row: Any, label: Any = None, against: Any = None) -> explanations.Explanation:
        """The prior and the evidence for `label` against `against`, in decibans.

        By default they are the row's prediction and its runner-up.
        """
        explainer, notes = explanations.Explainer(self.scorer_, self.costs, label, against), Notes()
        source = one_row(row, self._model.schema)
        parts = list(self.over_batches(lambda b: explainer.explanations(b, notes), source, notes))
        warn_of_losses(notes)
        return parts[0][0]

    def explain_rows(
        self, X: Any, label: Any = None, against: Any = None, most: int | None = None
    ) -> pa.Table:
        """`explain` for many rows: an Arrow table whose decibans add up to each row's total.

        It has a line for the prior and for each item, or for the `most` strongest and the rest.
        """
        explainer, notes = explanations.Explainer(self.scorer_, self.costs, label, against), Notes()
        most = None if most is None else whole(most, "most", 1)
        parts = self.over_batches(lambda b: (b.n_rows, explainer.table(b, notes, most)), X, notes)
        table = pa.concat_tables([explainer.table(Batch(0, {}), notes), *renumbered(parts)])
        warn_of_losses(notes)
        return table

    def rank_columns(self) -> list[explanations.Strength]:
        """The columns and pairs, by their mean evidence for a row's own class against another."""
        return explanations.ranked_columns(self._model)

    def strongest(
        self, label: Any = None, column: Any = None, most: int = 10
    ) -> list[explanations.Marker]:
        """The words and levels that best mark each class, with their evidence and counts."""
        return explanations.strongest(self._model, label, column, most)

    def to_sql(self, table: str | Sequence[str], dialect: str, prefix: str = "") -> str:
        """One SELECT of a table's columns, then `prediction` and a `p_<class>` for each class.

        The `dialect` is "duckdb", "postgresql", "spark" or "sqlite".
        """
        from deciban.export.sql import to_sql

        costs = cost_matrix(self.costs, self.scorer_.classes)
        return to_sql(self.scorer_, costs, table, dialect, prefix)

    def to_onnx(self, path: str | os.PathLike[str], prefix: str = "") -> None:
        """Write an ONNX model that gives `prediction` and `probabilities`."""
        from deciban.export.onnx import to_onnx

        to_onnx(self.scorer_, cost_matrix(self.costs, self.scorer_.classes), path, prefix)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The share of the labelled rows that `predict` gets right."""
        scorer, counts, notes = self.scorer_, self._model.counts, Notes()

        def tally(batch: Batch) -> Floats:
            if batch.labels is None:
                raise DecibanError("Scoring needs labels. Give y, or the name of their column.")
            chosen = self.choose(scorer.probabilities(batch, notes))
            labels = Coded(batch.labels.codes, as_known(batch.labels.values, counts.classes))
            truth = counts.positions_of(labels)
            if (unknown := truth < 0).any():
                example = labels.values[labels.codes[unknown.argmax()]]
                message = (
                    f"Counted {{n}} row{{s}} as wrong, for a label such as {example!r} that is "
                    f"none of the classes, {listing(counts.classes)}."
                )
                notes.count("unknown labels", int(unknown.sum()), message)
            return np.bincount(chosen == truth, batch.weights, 2)  # type: ignore[return-value]

        y = scorer.schema.target if y is None else y
        parts = self.over_batches(tally, X, notes, y=y, sample_weight=sample_weight)
        wrong, right = sum(parts, np.zeros(2))
        if not wrong + right:
            raise DecibanError("No row has both a label and a weight. Give at least one.")
        warn_of_losses(notes)
        return float(right / (wrong + right))
