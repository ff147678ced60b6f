"""The model of tags."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from deciban.errors import DecibanError
from deciban.estimators import protocol
from deciban.estimators.few_labels import encoder_of, holding
from deciban.estimators.layers import Layer, withheld
from deciban.estimators.learning import (
    LocalPasses,
    Passes,
    declaring,
    labels_of,
    update_lock,
    warn_of_losses,
)
from deciban.kernels.arrays import Floats
from deciban.model import Model
from deciban.model.answers import TagAnswers
from deciban.model.declarations import Columns
from deciban.model.explanations.targets import TagExplainer
from deciban.tables import Notes, as_source, label_key
from deciban.tables.tags import EVERY, Tags, as_matrix
from deciban.tuning import Settings
from deciban.tuning.tags import train_tags


class NaiveBayesTagger(Layer):
    """Gives a row any number of tags, each with a probability and a threshold of its own.

    `y` is a list of tags for each row, a 0/1 matrix, or a column of tags with a separator.

    `columns`, `ngrams`, `characters`, `word_weights`, `group`, `meaning`, `n_jobs` and
    `random_state` are as in `TunedNaiveBayes`, except that a column cannot be given a family.

    Args:
        separator: What stands between the tags of a cell. By default, the first of | ; , in use.
        threshold: The probability from which a row gets a tag: one for all, or a mapping for some.
            By default, each tag's is chosen for the best F1 on held-out rows.

    >>> rows = {"fruit": ["cherry", "lemon", "pear"] * 20}
    >>> model = NaiveBayesTagger().fit(rows, [["red", "small"], ["sour"], []] * 20)
    >>> model.tags({"fruit": ["cherry", "pear"]})
    [['red', 'small'], []]
    """

    predicts, noun = "tags", "tag"
    pairs = 0
    __sklearn_tags__ = protocol.tagger_tags
    familiarity = withheld("Familiarity")

    def __init__(
        self,
        *,
        separator: str | None = None,
        threshold: float | Mapping[Any, float] | None = None,
        columns: Columns = None,
        ngrams: int = Settings.ngrams,
        characters: bool = True,
        word_weights: bool = True,
        group: str | int | None = None,
        meaning: Any = False,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.separator = separator
        self.threshold = threshold
        self.columns = columns
        self.ngrams = ngrams
        self.characters = characters
        self.word_weights = word_weights
        self.group = group
        self.meaning = meaning
        self.n_jobs = n_jobs
        self.random_state = random_state

    def target_kind(self, X: Any = None, y: Any = None) -> Tags:
        if self.separator is not None and not (isinstance(self.separator, str) and self.separator):
            raise DecibanError(f"The separator is {self.separator!r}. Give a text, such as '|'.")
        if (found := as_matrix(y, Tags())) is None:
            return Tags(self.separator)
        matrix, names = found
        if names and len(set(filter(None, names))) < len(names):
            raise DecibanError("The columns of y do not all have different names. Rename them.")
        return Tags(self.separator, tuple(names or map(str, range(matrix.shape[1]))), names is None)

    def learn(self, passes: Passes, notes: Notes) -> Model:
        return self._tuned(passes, self.meaning, notes)

    def _tuned(self, passes: Passes, meaning: Any, notes: Notes) -> Model:
        (settings, sample), schema = self._sampled(passes, meaning, notes), passes.schema
        assert sample is not None and isinstance(schema.target_kind, Tags)
        schema = replace(schema, target_kind=schema.target_kind.settled(sample.batch.truth.values))
        if settings.group is not None:
            schema = schema.declaring(settings.group, "ignore")
        with holding(settings.encoder):
            return _whole(train_tags(sample, passes.under(schema).count, schema, settings, notes))

    def _changed(self, model: Model, notes: Notes) -> Self:
        counts = model.counts
        if len(counts.classes) and counts.weights.max() > model.n_rows * (1 + 1e-9):
            tag = counts.classes[counts.weights.argmax()]
            raise DecibanError(
                f"Cannot forget these rows: more rows would have the tag {tag!r} than there are. "
                "Give the rows with all the tags that they were learned with. Nothing was changed."
            )
        return super()._changed(_whole(model), notes)

    def retune(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the weights and thresholds again, on all the rows that the model has learned."""
        with update_lock(self):
            model, notes = self._model, Notes()
            roles = {"y": labels_of(model, y), "sample_weight": sample_weight}
            passes = LocalPasses.over(as_source(X), model.schema, notes, self.n_jobs, **roles)
            tuned = self._tuned(passes, encoder_of(model), notes)
            old, new = (
                {key: n for key, n in zip(c.keys, c.weights.round(6), strict=True) if n}
                for c in (model.counts, tuned.counts)
            )
            if old != new:
                raise DecibanError(
                    "A model of tags is retuned on all the rows that it has learned, and these "
                    "are other rows. Give them all, or train a new model. Nothing was changed."
                )
            warn_of_losses(notes)
            return self.publish(tuned, notes.messages())

    def answers(self, **asked: Any) -> TagAnswers:
        kind = self._model.schema.target_kind
        assert isinstance(kind, Tags)
        asked = {"threshold": self.threshold} | self._allowed(asked, "threshold")
        return TagAnswers(self.scorer_, kind, **asked)

    def explainer(self, label: Any = None, against: Any = None) -> TagExplainer:
        return TagExplainer(self.answers(), label, against)

    @property
    def classes_(self) -> NDArray[Any]:
        """The tags: sorted, or in the order of the matrix that training was given."""
        tags = [*self._model.shown.values()]
        return np.array(tags, int if tags and isinstance(tags[0], int) else object)

    @property
    def class_count_(self) -> Floats:
        """The number, or the summed weight, of each tag's rows."""
        model = self._model
        return model.counts.weights[[*model.shown]]

    @property
    def thresholds_(self) -> dict[Any, float]:
        """The probability from which a row gets each tag."""
        answers = self.answers()
        return dict(zip(answers.tags, answers.thresholds.tolist(), strict=True))

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each tag, (rows, tags). A row's need not add up to 1."""
        now = self.snapshot()
        positions = now.answers().positions
        return now._answered(lambda p: p[:, positions], X)

    def predict_log_proba(self, X: Any) -> Floats:
        now = self.snapshot()
        return Layer.predict_log_proba(now, X)[:, now.answers().positions]

    def predict_proba_one(self, row: Mapping[Any, Any]) -> dict[Any, float]:
        now = self.snapshot()
        found = Layer.predict_proba_one(now, row)
        return {tag: found[str(tag)] for tag in now._model.shown.values()}

    def predict(self, X: Any) -> NDArray[Any]:
        """1 where a row gets a tag, and 0 elsewhere: (rows, tags)."""
        now = self.snapshot()
        return now._answered(now.answers().chosen, X).astype(np.int64)

    def tags(self, X: Any) -> list[list[Any]]:
        """The tags of each row, which may be none."""
        now = self.snapshot()
        answers = now.answers()
        return answers.listed(now._answered(answers.chosen, X))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The share of the rows whose tags are all right, as in scikit-learn."""
        now, notes = self.snapshot(), Notes()
        cells, p, weights = now.labelled(X, labels_of(now._model, y), sample_weight, notes)
        warn_of_losses(notes)
        answers = now.answers()
        truth = [set(answers.kind.tags_in(cell)) for cell in cells.values]
        given = zip(answers.listed(answers.chosen(p)), cells.codes.tolist(), strict=True)
        right = [set(map(label_key, tags)) == truth[code] for tags, code in given]
        return float(np.average(right, weights=weights))


def _whole(model: Model) -> Model:
    """The model with every column of the training matrix, though no row may have that tag."""
    kind = model.schema.target_kind
    assert isinstance(kind, Tags)
    wanted = [*kind.listed, EVERY]
    return declaring(model, [tag for tag in wanted if tag not in model.counts.keys])
