"""The base class of the estimators."""

import copy
import copyreg
import datetime as dt
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self, SupportsIndex, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from deciban.drift import Screen
from deciban.errors import NO_LABELS, DecibanError, DecibanTypeError, listing
from deciban.estimators import protocol
from deciban.estimators.explaining import one_row, renumbered
from deciban.estimators.learning import labels_of, passes_over, update_lock, warn_of_losses
from deciban.families.options import whole
from deciban.kernels.arrays import Floats, stacked
from deciban.kernels.threads import lending
from deciban.model import Model, Scorer
from deciban.model.answers import OF_CLASSES, Answers
from deciban.model.counting import LocalPasses, Passes, each_batch
from deciban.model.decisions import Costs, Priors, check_decisions
from deciban.model.declarations import Columns, allowed_kinds
from deciban.store import Stored, load_model, save_model
from deciban.store.models import identity
from deciban.tables import Batch, Notes, Schema, Source, as_source, infer_schema, settle_labels
from deciban.tables.inference import grown_schema, under_schema
from deciban.tables.kinds.number import OUTGROWN
from deciban.tables.labels import declared_labels, other_kind
from deciban.tables.names import is_name
from deciban.tables.schema import TargetKind
from deciban.tables.source import MemorySource
from deciban.tables.targets import Wanted

if TYPE_CHECKING:
    from deciban.drift import Drift
    from deciban.model.explanations import Explainer, Explanation, Marker, Strength

Result = TypeVar("Result")

# A batch is cut to so many rows times classes.
_SCORES_AT_ONCE = 1 << 21
_FILE = "model file"
_FEW_ROWS = 50


class NotOffered(DecibanError, AttributeError):
    """A question that only another estimator can answer. To `hasattr`, the method is absent."""


_USE_CLASSES = "Train with --target-kind classes (TunedNaiveBayes in Python) to use it."
#: What only a model of classes offers, as people call it, and the remedy.
_OF_CLASSES = {
    "decide": ("Abstaining", _USE_CLASSES),
    "next_to_label": ("next-to-label", _USE_CLASSES),
    "familiarity": ("Familiarity", _USE_CLASSES),
    "scorecard": ("A scorecard", "Export to SQL or ONNX."),
    "rename_classes": ("Renaming", "Train again."),
}


def _now() -> dt.datetime:
    """The time or, for files that must be the same at every build, SOURCE_DATE_EPOCH."""
    seconds = int(os.environ.get("SOURCE_DATE_EPOCH") or time.time())
    return dt.datetime.fromtimestamp(seconds, dt.UTC)


class Estimator(ABC):
    """Some arguments and a model. A subclass says only how that model is first learned.

    A model never changes. An update makes the next one aside, under the `update_lock`, and then
    publishes it. A method that looks at the model more than once looks at a `snapshot`.
    """

    columns: Columns
    priors: Priors = None
    costs: Costs = None
    n_jobs: int | None
    unlabelled = False
    #: What it predicts, and what people call one of its classes.
    predicts: ClassVar[str] = "a class"
    noun: ClassVar[str] = "class"

    #: The schema, recipe, counts and weights.
    model_: Model
    #: What training, or the latest update, guessed, skipped or repaired.
    notes_: list[str]
    #: A small JSON value of the caller's own, which is saved with the model and outlasts updates.
    metadata_: Any = None
    #: When it was trained, and when it last changed, in UTC. A file of format 1 or 2 has neither.
    trained_: dt.datetime | None = None
    changed_: dt.datetime | None = None

    _estimator_type = "classifier"
    get_params = protocol.get_params
    set_params = protocol.set_params
    get_metadata_routing = protocol.get_metadata_routing
    __repr__ = protocol.describe
    __sklearn_tags__ = protocol.classifier_tags

    def _repr_html_(self) -> str | None:
        from deciban.model.explanations.profiles import model_cell

        return model_cell(self.model_, type(self).__name__) if "model_" in vars(self) else None

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in vars(self)

    def __getattr__(self, name: str) -> Any:
        """A question that suits another estimator gets an error that says so."""
        if name in ("predict_set", "_sets"):
            raise NotOffered(f"A set of classes needs a tuned model of classes. {_USE_CLASSES}")
        if name in _OF_CLASSES or name.startswith(("predict_proba", "predict_log")):
            what, remedy = _OF_CLASSES.get(name, (name, "Call predict_distribution."))
            raise NotOffered(
                f"{what} is for a model of classes, and this one predicts {self.predicts}. {remedy}"
            )
        return object.__getattribute__(self, name)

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

    @contextmanager
    def _asked(self) -> Iterator[tuple[Self, Notes]]:
        """A snapshot to ask, and the notes of its reading, whose losses become one warning."""
        yield self.snapshot(), (notes := Notes())
        warn_of_losses(notes)

    def _publish(self, model: Model, notes: list[str], **more: Any) -> Self:
        """Hold a newly trained model from now on, in one step that nothing can interrupt."""
        now = _now()
        vars(self).update(model_=model, notes_=notes, **{"trained_": now, "changed_": now} | more)
        return self

    @abstractmethod
    def _learn(self, passes: Passes, notes: Notes) -> Model:
        """Choose a recipe and count the rows, without changing this estimator."""

    def target_kind(self, X: Any = None, y: Any = None) -> TargetKind:
        """How the target is read, before training has looked at its values."""
        return None

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from a table. `y` and `sample_weight` are values, or the names of columns of X."""
        with update_lock(self):
            model, notes = self._first_model(X, y, sample_weight, complete=True)
            check_decisions(self.priors, self.costs, model.counts.classes)
            return self._publish(model, notes.messages())

    @contextmanager
    def _refitting(self) -> Iterator[Self]:
        """An unfitted copy. Within the block, it and its own copies encode no text twice."""
        yield self.unfitted()

    @property
    def _described_classes(self) -> list[Any]:
        """The classes that a fit will have even if no row has them."""
        return []

    def _first_model(self, X: Any, y: Any, weights: Any, complete: bool) -> tuple[Model, Notes]:
        source, described = as_source(X), self._described_classes
        if y is None and described:
            y = [None] * sum(chunk.n_rows for chunk in source.chunks())
        if y is None:
            raise DecibanError(
                f"{type(self).__name__} requires y to be passed, but the target y is None. "
                "Give the labels, or the name of their column."
            )
        rows: Wanted = "all" if self.unlabelled or described else "labelled"
        kinds, target_kind = allowed_kinds(self.columns), self.target_kind(X, y)

        def inferred(source: Source, notes: Notes) -> Schema:
            return infer_schema(source, kinds, notes, y, weights, complete, rows, target_kind)

        def learned(source: Source, schema: Schema, notes: Notes) -> Model:
            passes = LocalPasses.over(
                source, schema, notes, self.n_jobs, y=y, sample_weight=weights
            )
            with lending(passes.threads):
                return self._learn(passes, notes)

        model, notes = under_schema(source, inferred, learned)
        if is_name(y) and target_kind is None:
            labels = settle_labels(model.counts.classes, source)
            model = model.with_counts(model.counts.relabelled(labels))
            if model.sample and labels and isinstance(labels[0], int):
                sample = model.sample.relabelled(lambda own: settle_labels(own, source))
                model = replace(model, sample=sample)
            if advice := other_kind(labels):
                notes.add(advice)
        warn_of_losses(notes)
        return model, notes

    def partial_fit(
        self,
        X: Any,
        y: Any = None,
        classes: Any = None,
        sample_weight: Any = None,
        *,
        again: bool = False,
    ) -> Self:
        """Learn more rows, which may bring new words, levels and classes.

        On an unfitted model this is `fit`. `classes` names classes that have no rows yet. A tuned
        model refuses a second import of the same rows, unless they are to count `again`. If it
        fails, the model is as it was.
        """
        classes = [] if classes is None else declared_labels(classes)
        with update_lock(self):
            if not self.__sklearn_is_fitted__():
                model, notes = self._first_model(X, y, sample_weight, complete=False)
                return self._publish(model.with_classes(classes), notes.messages())
            model, notes = self._updated(as_source(X), y, sample_weight, again)
            return self._changed(model.with_classes(classes), notes)

    def _updated(self, source: Source, y: Any, weights: Any, again: bool) -> tuple[Model, Notes]:
        """The model with more rows. They are read twice if they change the kind of a column."""
        model = self.model_
        # scikit-learn's contract lets a few rows in memory be given again and again.
        again = again or (isinstance(source, MemorySource) and source.n_rows < _FEW_ROWS)

        def inferred(source: Source, notes: Notes) -> Schema:
            nonlocal model
            if names := source.cache.get(OUTGROWN):
                from deciban.tuning.outgrown import with_numbers

                model = with_numbers(model, names)
                notes.add(f"Read {listing(sorted(names))} as numbers, after only 0 and 1 so far.")
            return grown_schema(model.schema, source, labels_of(model, y), weights, notes)

        def learned(source: Source, schema: Schema, notes: Notes) -> Model:
            passes = passes_over(model, source, y, weights, self.n_jobs, notes).under(schema)
            with lending(passes.threads):
                return self._with_rows(model, passes, notes, again)

        return under_schema(source, inferred, learned)

    def forget(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Unlearn rows, given as they were learned. If it fails, the model is as it was."""
        with update_lock(self):
            passes = passes_over(self._model, X, y, sample_weight, self.n_jobs, notes := Notes())
            return self._changed(self._without_rows(self._model, passes, notes), notes)

    @abstractmethod
    def _with_rows(self, model: Model, passes: Passes, notes: Notes, again: bool) -> Model:
        """The model once it has learned these rows too, whose schema may have more columns."""

    @abstractmethod
    def _without_rows(self, model: Model, passes: LocalPasses, notes: Notes) -> Model: ...

    def _changed(self, model: Model, notes: Notes, **parameters: Any) -> Self:
        """Publish a model that has changed since it was trained."""
        warn_of_losses(notes)
        return self._publish(model, notes.messages(), trained_=self.trained_, **parameters)

    def merge(self, other: "Estimator") -> Self:
        """A new model that has learned the rows of both. It takes this one's priors and costs."""
        from deciban.tuning.merging import merged

        if not isinstance(other, Estimator):
            raise DecibanTypeError(f"Cannot merge a {type(other).__name__}. Give a fitted model.")
        if type(other) is not type(self):
            raise DecibanError(
                f"A {type(self).__name__} and a {type(other).__name__} cannot be merged. "
                "Train both as textbook models, or start both from one tuned model's blank()."
            )
        now, notes = self.snapshot(), Notes()
        model = merged(now._model, other._model, partial(now._with_rows, notes=notes, again=True))
        twin = now.unfitted()._publish(now._model, [], trained_=now.trained_)
        return twin._changed(model, notes)

    def blank(self) -> Self:
        """A new model with the same schema and recipe, and no rows."""
        return self.unfitted()._publish(self._model.blank(), [])

    def unfitted(self) -> Self:
        """A new model with the same arguments, as from scikit-learn's `clone`."""
        return type(self)(**copy.deepcopy(self.get_params()))

    def _saved_params(self) -> dict[str, Any]:
        return self.get_params()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file. An existing file is replaced only once the new one is whole."""
        now = self.snapshot()
        model, history = now._model, (now.metadata_, now.trained_, now.changed_)
        name, parameters = type(now).__name__, now._saved_params()
        save_model(path, Stored(name, parameters, now.notes_, model, *history))

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        """A pickle holds the objects themselves, which is quicker and allows any label."""
        return copyreg.__newobj__, (type(self),), dict(vars(self))  # type: ignore[attr-defined]

    def __getstate__(self) -> dict[str, Any]:
        """For skops, and so for MLflow: the model file, which loading checks and holds no code."""
        from tempfile import TemporaryDirectory

        if not self.__sklearn_is_fitted__():
            return dict(vars(self))
        with TemporaryDirectory() as folder:
            self.save(path := Path(folder, "model"))
            return {_FILE: path.read_bytes()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        from tempfile import TemporaryDirectory

        if _FILE in state:
            with TemporaryDirectory() as folder:
                (path := Path(folder, "model")).write_bytes(state[_FILE])
                stored = load_model(path, {type(self).__name__: [*protocol.defaults(type(self))]})
            state = vars(self._restored(stored))
        vars(self).update(state)

    @classmethod
    def _restored(cls, stored: Stored) -> Self:
        """The estimator that was saved."""
        history = {"trained_": stored.trained, "changed_": stored.changed}
        found = cls(**stored.parameters)
        return found._publish(stored.model, stored.notes, metadata_=stored.metadata, **history)

    @property
    def identity_(self) -> str:
        """A digest of all that the model has learned, which changes whenever that does."""
        return identity(self._model)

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
        from deciban.model.summary import parameters

        return parameters(self._model)

    @property
    def _scorer(self) -> Scorer:
        """The tables behind every answer, under the present priors."""
        return self._model.scorer(self.priors)

    @abstractmethod
    def answers(self, **asked: Any) -> Answers:
        """How probabilities become this model's answers and output columns."""

    def _allowed(self, asked: dict[str, Any], *names: str) -> dict[str, Any]:
        """What was `asked` of the answers, unless some of it suits only another kind of target."""
        given = {name: value for name, value in asked.items() if value is not None}
        for name in given.keys() - names:
            sort = "classes" if name in OF_CLASSES else "tags" if name == "threshold" else "amounts"
            raise DecibanError(
                f"{name!r} is for a model of {sort}, and this one predicts {self.predicts}. "
                "Leave it out."
            )
        return given

    @abstractmethod
    def explainer(self, label: Any = None, against: Any = None) -> "Explainer":
        """What explains batches of rows."""

    def _over_batches(
        self, work: Callable[[Batch], Result], X: Any, notes: Notes, **reading: Any
    ) -> Iterator[Result]:
        """Read X against the schema and apply `work` to each batch, in order and on threads."""
        model = self._model
        passes = LocalPasses.over(as_source(X), model.schema, notes, self.n_jobs, **reading)
        most_rows = _SCORES_AT_ONCE // max(len(model.counts.classes), 1)
        return each_batch(work, passes.reading, passes.threads, "Predicting", most_rows)

    def _for_all(self, score: Callable[[Batch, Notes], NDArray[Any]], X: Any) -> NDArray[Any]:
        notes, screen = Notes(), Screen(self._model)
        parts = list(self._over_batches(lambda batch: score(screen.look(batch), notes), X, notes))
        screen.note(notes)
        warn_of_losses(notes)
        return np.asarray(stacked(parts or [np.zeros((0, len(self._model.counts.classes)))]))

    def _answered(self, answer: Callable[[Floats], NDArray[Any]], X: Any) -> NDArray[Any]:
        """A function of the probabilities, of which only a batch's are ever held."""
        scorer = self._scorer
        found = self._for_all(lambda batch, notes: answer(scorer.probabilities(batch, notes)), X)
        return found if len(found) else answer(np.zeros((0, len(scorer.classes))))

    def _labelled(
        self, answer: Callable[[Floats], Any], X: Any, y: Any, weights: Any, notes: Notes
    ) -> Batch:
        """The rows that training would keep, whose one column is the `answer` of each."""
        scorer, y = self._scorer, labels_of(self._model, y)

        def answered(batch: Batch) -> Batch:
            found = {"answer": answer(scorer.probabilities(batch, notes))}
            return Batch(batch.n_rows, found, batch.labels, batch.weights, truth=batch.truth)

        parts = self._over_batches(answered, X, notes, y=y, sample_weight=weights)
        if not (filled := [part for part in parts if part.n_rows]):
            raise DecibanError(NO_LABELS)
        return Batch.concat(filled)

    def explain(self, row: Any, label: Any = None, against: Any = None) -> "Explanation":
        """The prior and the evidence for `label` against `against`, in decibans.

        By default they are the row's prediction and its runner-up.
        """
        with self._asked() as (now, notes):
            explainer, source = now.explainer(label, against), one_row(row, now._model.schema)
            (found,) = now._over_batches(lambda b: explainer.explanations(b, notes), source, notes)
            return found[0]

    def explain_rows(
        self, X: Any, label: Any = None, against: Any = None, most: int | None = None
    ) -> pa.Table:
        """`explain` for many rows: an Arrow table whose decibans add up to each row's total.

        It has a line for the prior and for each item, or for the `most` strongest and the rest.
        """
        most = None if most is None else whole(most, "most", 1)
        with self._asked() as (now, notes):
            table = now.explainer(label, against).table
            parts = now._over_batches(lambda b: (b.n_rows, table(b, notes, most)), X, notes)
            return pa.concat_tables([table(Batch(0, {}), notes), *renumbered(parts)])

    def rank_columns(self) -> "list[Strength]":
        """The columns and pairs, by their mean evidence for a row's own class against another."""
        from deciban.model import explanations

        return explanations.ranked_columns(self._model)

    def strongest(self, label: Any = None, column: Any = None, most: int = 10) -> "list[Marker]":
        """The words and levels that best mark each class, with their evidence and counts."""
        from deciban.model import explanations

        return explanations.strongest(self._model, label, column, most)

    def drift(self, X: Any) -> "Drift":
        """How far each column of new rows has shifted from the counts, and the classes' shares.

        The rows need no labels, and are read a batch at a time.
        """
        from deciban.drift import Monitor

        with self._asked() as (now, notes):
            monitor = Monitor(now._model, notes, len(now._described_classes))
            return monitor.conclude(now._over_batches(monitor.observe, X, notes))

    def to_sql(
        self,
        table: str | Sequence[str],
        dialect: str,
        prefix: str = "",
        tables: str | os.PathLike[str] | None = None,
    ) -> str:
        """One SELECT of a table's columns, then `prediction` and a `p_<class>` for each class.

        The `dialect` is "duckdb", "postgresql", "spark" or "sqlite". `tables` is a file for the
        statements that load the model's tables, which then stay out of the query.
        """
        from deciban.export.sql import to_sql, without_tables

        query = to_sql(self.answers(), table, dialect, prefix)
        return query if tables is None else without_tables(query, dialect, tables)

    def to_onnx(self, path: str | os.PathLike[str], prefix: str = "") -> None:
        """Write an ONNX model that gives `prediction` and `probabilities`."""
        from deciban.export.onnx import to_onnx

        to_onnx(self.answers(), path, prefix)
