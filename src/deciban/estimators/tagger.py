"""The model of tags."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from deciban.errors import DecibanError
from deciban.estimators import protocol
from deciban.estimators.tuned import Tuned
from deciban.kernels.arrays import Floats
from deciban.model import Model
from deciban.model.answers import TagAnswers
from deciban.tables import Notes, label_key
from deciban.tables.tags import Tags, as_matrix

if TYPE_CHECKING:
    from deciban.model.explanations import Explainer


@dataclass(kw_only=True, eq=False, repr=False)
class NaiveBayesTagger(Tuned):
    """Gives a row any number of tags, each with a probability and a threshold of its own.

    `y` is a list of tags for each row, a 0/1 matrix, or a column of tags with a separator.

    The other arguments are as in `TunedNaiveBayes`, but a column cannot be given a family.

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
    __sklearn_tags__ = protocol.tagger_tags

    separator: str | None = None
    threshold: float | Mapping[Any, float] | None = None

    def target_kind(self, X: Any = None, y: Any = None) -> Tags:
        if self.separator is not None and not (isinstance(self.separator, str) and self.separator):
            raise DecibanError(f"The separator is {self.separator!r}. Give a text, such as '|'.")
        if (found := as_matrix(y, Tags())) is None:
            return Tags(self.separator)
        matrix, names = found
        if names and len(set(filter(None, names))) < len(names):
            raise DecibanError("The columns of y do not all have different names. Rename them.")
        return Tags(self.separator, tuple(names or map(str, range(matrix.shape[1]))), names is None)

    def _changed(self, model: Model, notes: Notes, **parameters: Any) -> Self:
        from deciban.tuning.training import with_listed_tags

        counts = model.counts
        if len(counts.classes) and counts.weights.max() > model.n_rows * (1 + 1e-9):
            tag = counts.classes[counts.weights.argmax()]
            raise DecibanError(
                f"Cannot forget these rows: more rows would have the tag {tag!r} than there are. "
                "Give the rows with all the tags that they were learned with. Nothing was changed."
            )
        return super()._changed(with_listed_tags(model), notes)

    def answers(self, **asked: Any) -> TagAnswers:
        kind = self._model.schema.target_kind
        assert isinstance(kind, Tags)
        asked = {"threshold": self.threshold} | self._allowed(asked, "threshold")
        return TagAnswers(self._scorer, kind, self._model.aligned.tuned.thresholds, **asked)

    def explainer(self, label: Any = None, against: Any = None) -> "Explainer":
        from deciban.model.explanations.explainer import TagExplainer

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
        return now._for_all(now._scorer.log_probabilities, X)[:, now.answers().positions]

    def predict_proba_one(self, row: Mapping[Any, Any]) -> dict[Any, float]:
        now = self.snapshot()
        found = now._scorer.probabilities_one(now._model.read_row(row))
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
        with self._asked() as (now, notes):
            answers = now.answers()
            rows = now._labelled(answers.chosen, X, y, sample_weight, notes)
        truth = [set(answers.kind.tags_in(cell)) for cell in rows.truth.values]
        given = zip(answers.listed(rows.columns["answer"]), rows.truth.codes.tolist(), strict=True)
        right = [set(map(label_key, tags)) == truth[code] for tags, code in given]
        return float(np.average(right, weights=rows.weights))
