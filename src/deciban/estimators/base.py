"""The base class of the estimators."""

import copy
import copyreg
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ClassVar, Self, SupportsIndex, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from deciban import tuning
from deciban.drift import Drift, Monitor, Screen
from deciban.errors import DecibanError, DecibanTypeError, listing
from deciban.estimators import protocol
from deciban.estimators.explaining import one_row, renumbered
from deciban.estimators.learning import (
    LocalPasses,
    Passes,
    counted,
    declaring,
    update_lock,
    warn_of_losses,
)
from deciban.families.options import whole
from deciban.kernels.arrays import Floats, Ints, stacked
from deciban.kernels.threads import lending
from deciban.model import Model, Scorer, explanations, labelling
from deciban.model.answers import Answers, ClassAnswers
from deciban.model.counting import each_batch
from deciban.model.decisions import (
    Costs,
    Priors,
    check_decisions,
    checked_confidence,
    checked_familiarity,
    choices,
    confident,
    cost_matrix,
)
from deciban.model.declarations import Columns, allowed_kinds
from deciban.model.summary import summarise, view_weights
from deciban.store import Stored, load_model, save_model
from deciban.tables import Batch, Coded, Notes, as_source, infer_schema, settle_labels
from deciban.tables.labels import as_known, declared_labels, other_kind
from deciban.tables.names import is_name
from deciban.tables.schema import TargetKind
from deciban.tables.targets import Wanted

Result = TypeVar("Result")

# A batch is cut to so many rows times classes.
_SCORES_AT_ONCE = 1 << 21
_FILE = "model file"


class Estimator(ABC):
    """Some arguments and a model. A subclass says only how that model is first learned.

    A model never changes. An update makes the next one aside, under the `update_lock`, and then
    `publish`es it. A method that looks at the model more than once looks at a `snapshot`.
    """

    columns: Columns
    priors: Priors
    costs: Costs
    n_jobs: int | None
    unlabelled = False
    #: What it predicts, and what people call one of its classes.
    predicts: ClassVar[str] = "a class"
    noun: ClassVar[str] = "class"

    #: The schema, recipe and counts.
    model_: Model
    #: What training, or the latest update, guessed, skipped or repaired.
    notes_: list[str]
    #: A small JSON value of the caller's own, which is saved with the model and outlasts updates.
    metadata_: Any = None

    _estimator_type = "classifier"
    get_params = protocol.get_params
    set_params = protocol.set_params
    get_metadata_routing = protocol.get_metadata_routing
    __repr__ = protocol.describe
    __sklearn_tags__ = protocol.classifier_tags

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in vars(self)

    @property
    def _model(self) -> Model:
        try:
            return self.model_
        except AttributeError:
            name = type(self).__name__
            raise protocol.not_fitted(f"This {name} is not fitted yet. Call fit first.") from None

    def snapshot(self) -> Self:
        """This estimator as it is now. Later updates of either do not reach the other."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def publish(self, model: Model, notes: list[str]) -> Self:
        """Hold this model from now on. No interrupt or thread can come between the two."""
        vars(self).update(model_=model, notes_=notes)
        return self

    @abstractmethod
    def learn(self, passes: Passes, notes: Notes) -> Model:
        """Choose a recipe and count the rows, without changing this estimator."""

    def target_kind(self, X: Any = None, y: Any = None) -> TargetKind:
        """How the target is read, before training has looked at its values."""
        return None

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from a table. `y` and `sample_weight` are values, or the names of columns of X."""
        with update_lock(self):
            model, notes = self._first_model(X, y, sample_weight, complete=True)
            check_decisions(self.priors, self.costs, model.counts.classes)
            warn_of_losses(notes)
            return self.publish(model, notes.messages())

    @contextmanager
    def refitting(self) -> Iterator[Self]:
        """An unfitted copy. Within the block, it and its own copies encode no text twice."""
        yield self.unfitted()

    @property
    def described_classes(self) -> list[Any]:
        """The classes that a fit will have even if no row has them."""
        return []

    @property
    def _telling_rows(self) -> Wanted:
        """The rows by which the kinds of the columns are judged."""
        return "labelled"

    def _first_model(self, X: Any, y: Any, weights: Any, complete: bool) -> tuple[Model, Notes]:
        if y is None:
            raise DecibanError(
                f"{type(self).__name__} requires y to be passed, but the target y is None. "
                "Give the labels, or the name of their column."
            )
        source, notes = as_source(X), Notes()
        kinds = allowed_kinds(self.columns)
        rows, target_kind = self._telling_rows, self.target_kind(X, y)
        schema = infer_schema(source, kinds, notes, y, weights, complete, rows, target_kind)
        passes = LocalPasses.over(source, schema, notes, self.n_jobs, y=y, sample_weight=weights)
        with lending(passes.threads):
            model = self.learn(passes, notes)
        if is_name(y) and target_kind is None:
            labels = settle_labels(model.counts.classes, source)
            model = model.with_counts(model.counts.relabelled(labels))
            if advice := other_kind(labels):
                notes.add(advice)
        return model, notes

    def partial_fit(
        self, X: Any, y: Any = None, classes: Any = None, sample_weight: Any = None
    ) -> Self:
        """Learn more rows, which may bring new words, levels and classes.

        On an unfitted model this is `fit`. `classes` names classes that have no rows yet.
        If it fails, the model is as it was.
        """
        classes = [] if classes is None else declared_labels(classes)
        with update_lock(self):
            if not self.__sklearn_is_fitted__():
                model, notes = self._first_model(X, y, sample_weight, complete=False)
                warn_of_losses(notes)
                return self.publish(declaring(model, classes), notes.messages())
            model, notes = self.model_, Notes()
            rows = counted(model, X, y, sample_weight, self.n_jobs, notes)
            model = model.with_counts(model.counts.plus(rows)) if rows.classes else model
            return self._changed(declaring(model, classes), notes)

    def forget(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Unlearn rows, given as they were learned. If it fails, the model is as it was."""
        with update_lock(self):
            model, notes = self._model, Notes()
            rows = counted(model, X, y, sample_weight, self.n_jobs, notes)
            model = model.without(rows) if rows.classes else model
            return self._changed(model, notes)

    def _changed(self, model: Model, notes: Notes) -> Self:
        """Publish a model whose counts have changed, with notes on what they now call for."""
        warn_of_losses(notes, stacklevel=4)
        tuning.note_staleness(model, notes)
        try:
            if model.counts.classes:
                check_decisions(self.priors, self.costs, model.counts.classes)
        except DecibanError as error:
            notes.add(f"To predict, the model needs new priors or costs. {error}")
        return self.publish(model, notes.messages())

    def merge(self, other: "Estimator") -> Self:
        """A new model that has learned the rows of both. It takes this one's priors and costs."""
        if not isinstance(other, Estimator):
            raise DecibanTypeError(f"Cannot merge a {type(other).__name__}. Give a fitted model.")
        if type(other) is not type(self):
            raise DecibanError(
                f"A {type(self).__name__} and a {type(other).__name__} cannot be merged. "
                "Train both as textbook models, or start both from one tuned model's blank()."
            )
        return self.unfitted()._changed(self._model.merged(other._model), Notes())

    def blank(self) -> Self:
        """A new model with the same schema and recipe, and no rows."""
        return self.unfitted().publish(self._model.blank(), [])

    def unfitted(self) -> Self:
        """A new model with the same arguments, as from scikit-learn's `clone`."""
        return type(self)(**copy.deepcopy(self.get_params()))

    def _saved_params(self) -> dict[str, Any]:
        return self.get_params()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file. An existing file is replaced only once the new one is whole."""
        now = self.snapshot()
        model = now._model
        stored = Stored(type(now).__name__, now._saved_params(), now.notes_, model, now.metadata_)
        save_model(path, stored)

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        """A pickle holds the objects themselves, which is quicker and allows any label."""
        return copyreg.__newobj__, (type(self),), dict(vars(self))  # type: ignore[attr-defined]

    def __getstate__(self) -> dict[str, Any]:
        """For skops, and so for MLflow: the model file, which loading checks and holds no code."""
        if not self.__sklearn_is_fitted__():
            return dict(vars(self))
        with TemporaryDirectory() as folder:
            self.save(path := Path(folder, "model"))
            return {_FILE: path.read_bytes()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if _FILE in state:
            with TemporaryDirectory() as folder:
                (path := Path(folder, "model")).write_bytes(state[_FILE])
                stored = load_model(path, {type(self).__name__: [*protocol.defaults(type(self))]})
            state = vars(self.restored(stored))
        vars(self).update(state)

    @classmethod
    def restored(cls, stored: Stored) -> Self:
        """The estimator that was saved."""
        estimator = cls(**stored.parameters).publish(stored.model, stored.notes)
        estimator.metadata_ = stored.metadata
        return estimator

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
        if not (schema := self._model.schema).named:
            raise AttributeError("The model was fitted without column names.")
        return np.array(schema.input_names, object)

    @property
    def kinds_(self) -> dict[str, str]:
        """Each column's kind, as declared or inferred."""
        return {column.name: column.kind for column in self._model.schema.columns}

    @property
    def parameters_(self) -> dict[str, dict[str, dict[Any, float]]]:
        """The fitted parameters, by column, name and class: `parameters_["age"]["mean"]["yes"]`.

        A tuned model's include the weight of each view, and a pair's go under "a × b".
        """
        model = self._model
        found = {column.name: column.parameters for column in summarise(model)}
        return found | {key: found.get(key, {}) | own for key, own in view_weights(model).items()}

    @property
    def scorer_(self) -> Scorer:
        """The tables behind every answer, under the present priors."""
        return self._model.scorer(self.priors)

    def answers(self, **asked: Any) -> Answers:
        """How probabilities become this model's answers and output columns."""
        self._allowed(asked)
        now = self.snapshot()
        return ClassAnswers(now.scorer_, cost_matrix(now.costs, now.scorer_.classes))

    def _allowed(self, asked: dict[str, Any], *names: str) -> dict[str, Any]:
        """What was `asked` of the answers, unless some of it suits only another kind of target."""
        given = {name: value for name, value in asked.items() if value is not None}
        for name in given.keys() - names:
            raise DecibanError(f"This model predicts {self.predicts}. Leave out {name!r}.")
        return given

    def explainer(self, label: Any = None, against: Any = None) -> explanations.Explainer:
        """What explains batches of rows."""
        return explanations.Explainer(self.scorer_, self.costs, label, against)

    def over_batches(
        self, work: Callable[[Batch], Result], X: Any, notes: Notes, **reading: Any
    ) -> Iterator[Result]:
        """Read X against the schema and apply `work` to each batch, in order and on threads."""
        model = self._model
        passes = LocalPasses.over(as_source(X), model.schema, notes, self.n_jobs, **reading)
        most_rows = _SCORES_AT_ONCE // max(len(model.counts.classes), 1)
        return each_batch(work, passes.reading, passes.threads, "Predicting", most_rows)

    def _for_all(self, score: Callable[[Batch, Notes], NDArray[Any]], X: Any) -> NDArray[Any]:
        notes, screen = Notes(), Screen(self._model)
        parts = list(self.over_batches(lambda batch: score(screen.look(batch), notes), X, notes))
        screen.note(notes)
        warn_of_losses(notes, stacklevel=4)
        if not parts:
            return np.zeros((0, len(self._model.counts.classes)))
        return stacked(parts)

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class: (rows, classes)."""
        now = self.snapshot()
        return now._for_all(now.scorer_.probabilities, X)

    def predict_log_proba(self, X: Any) -> Floats:
        """The natural log of `predict_proba`, exact even where that rounds to 0."""
        now = self.snapshot()
        return now._for_all(now.scorer_.log_probabilities, X)

    def predict_proba_one(self, row: Mapping[Any, Any]) -> dict[Any, float]:
        """The probability of each class for one row, in microseconds."""
        model = self._model
        return model.scorer(self.priors).probabilities_one(model.read_row(row))

    def choose(self, probabilities: Floats) -> Ints:
        """For each row of probabilities, the position of the class of least expected cost."""
        return choices(probabilities, cost_matrix(self.costs, self._model.counts.classes))

    def _chosen(self, X: Any, min_confidence: float, min_familiarity: float = 0.0) -> Ints:
        """The position of each row's answer, or -1. Only a batch's probabilities are ever held."""
        scorer, notes = self.scorer_, Notes()
        costs = cost_matrix(self.costs, scorer.classes)
        screen = Screen(self._model)

        def chosen(batch: Batch) -> Ints:
            probabilities = scorer.probabilities(screen.look(batch), notes)
            found = choices(probabilities, costs)
            if min_confidence:
                found[~confident(probabilities, found, min_confidence)] = -1
            if min_familiarity:
                found[self._model.familiarity(batch) < min_familiarity] = -1
            return found

        parts = [np.zeros(0, np.intp), *self.over_batches(chosen, X, notes)]
        screen.note(notes)
        warn_of_losses(notes, stacklevel=4)
        return np.concatenate(parts)

    def predict(self, X: Any) -> NDArray[Any]:
        """The class of least expected cost, which without costs is the most probable."""
        now = self.snapshot()
        return now.classes_[now._chosen(X, 0.0)]

    def decide(
        self, X: Any, min_confidence: float = 0.0, min_familiarity: float = 0.0
    ) -> NDArray[Any]:
        """`predict`, but None where that class's probability or the row's familiarity is lower."""
        now = self.snapshot()
        least = checked_confidence(min_confidence), checked_familiarity(min_familiarity)
        answers = [*now._model.counts.classes, None]
        return np.fromiter(answers, object, len(answers))[now._chosen(X, *least)]

    def familiarity(self, X: Any) -> Floats:
        """For each row, the share of known rows that are less like their class than it is like any.

        It is near 0 for a row that belongs to none of the classes.
        """
        now = self.snapshot()
        familiarity = now._model.familiarity
        return now._for_all(lambda batch, _: familiarity(batch), X).ravel()

    def next_to_label(self, X: Any, n: int) -> Ints:
        """The positions in X of the `n` rows whose labels would teach most, best first.

        Give only rows that have no label yet. If there are fewer than `n`, all are listed.
        """
        now = self.snapshot()
        n, scorer, model, notes = whole(n, "n", 0), now.scorer_, now._model, Notes()

        def pool(batch: Batch) -> labelling.Pool:
            return labelling.Pool.of(model, batch, scorer.probabilities(batch, notes))

        chosen = labelling.next_to_label(
            model, now.over_batches(pool, X, notes, keep_blanks=True), n
        )
        warn_of_losses(notes)
        return chosen

    def explain(self, row: Any, label: Any = None, against: Any = None) -> explanations.Explanation:
        """The prior and the evidence for `label` against `against`, in decibans.

        By default they are the row's prediction and its runner-up.
        """
        now = self.snapshot()
        explainer, notes = now.explainer(label, against), Notes()
        source = one_row(row, now._model.schema)
        parts = list(now.over_batches(lambda b: explainer.explanations(b, notes), source, notes))
        warn_of_losses(notes)
        return parts[0][0]

    def explain_rows(
        self, X: Any, label: Any = None, against: Any = None, most: int | None = None
    ) -> pa.Table:
        """`explain` for many rows: an Arrow table whose decibans add up to each row's total.

        It has a line for the prior and for each item, or for the `most` strongest and the rest.
        """
        now = self.snapshot()
        explainer, notes = now.explainer(label, against), Notes()
        most = None if most is None else whole(most, "most", 1)
        parts = now.over_batches(lambda b: (b.n_rows, explainer.table(b, notes, most)), X, notes)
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

    def drift(self, X: Any) -> Drift:
        """How far each column of new rows has shifted from the counts, and the classes' shares.

        The rows need no labels, and are read a batch at a time.
        """
        now, notes = self.snapshot(), Notes()
        monitor = Monitor(now._model, notes, len(now.described_classes))
        found = monitor.conclude(now.over_batches(monitor.observe, X, notes))
        warn_of_losses(notes)
        return found

    def to_sql(self, table: str | Sequence[str], dialect: str, prefix: str = "") -> str:
        """One SELECT of a table's columns, then `prediction` and a `p_<class>` for each class.

        The `dialect` is "duckdb", "postgresql", "spark" or "sqlite".
        """
        from deciban.export.sql import to_sql

        return to_sql(self.answers(), table, dialect, prefix)

    def to_onnx(self, path: str | os.PathLike[str], prefix: str = "") -> None:
        """Write an ONNX model that gives `prediction` and `probabilities`."""
        from deciban.export.onnx import to_onnx

        to_onnx(self.answers(), path, prefix)

    def scorecard(
        self,
        label: Any = None,
        against: Any = None,
        *,
        base_score: float = 600,
        base_odds: float = 50,
        double: float = 20,
    ) -> pa.Table:
        """Points for each bin and level, which add up to a row's score: an Arrow table.

        The score is `base_score` where the odds of `label` (by default the commoner of two
        classes) are `base_odds` to 1, and rises by `double` each time that they double.
        """
        from deciban.export.scorecard import scorecard

        return scorecard(self.scorer_, label, against, base_score, base_odds, double)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The share of the labelled rows that `predict` gets right."""
        now = self.snapshot()
        scorer, counts, notes = now.scorer_, now._model.counts, Notes()

        def tally(batch: Batch) -> Floats:
            if batch.labels is None:
                raise DecibanError("Scoring needs labels. Give y, or the name of their column.")
            chosen = now.choose(scorer.probabilities(batch, notes))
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
        parts = now.over_batches(tally, X, notes, y=y, sample_weight=sample_weight)
        wrong, right = sum(parts, np.zeros(2))
        if not wrong + right:
            raise DecibanError("No row has both a label and a weight. Give at least one.")
        warn_of_losses(notes)
        return float(right / (wrong + right))
