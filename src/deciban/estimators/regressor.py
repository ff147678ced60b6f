"""The model of amounts and grades."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from deciban.errors import DecibanError, DecibanTypeError, listing
from deciban.estimators import protocol
from deciban.estimators.classifier import Classifier
from deciban.estimators.tuned import Tuned
from deciban.kernels.arrays import Floats
from deciban.model import Model
from deciban.model.answers import AmountAnswers
from deciban.model.distributions import INTERVAL, checked_shares
from deciban.tables import Notes, label_key
from deciban.tables.amounts import MOST_GRADES, Amounts
from deciban.tuning.settings import MOST_STEPS, Settings

if TYPE_CHECKING:
    from deciban.model.explanations import Explainer


@dataclass(kw_only=True, eq=False, repr=False)
class NaiveBayesRegressor(Tuned):
    """Predicts a whole distribution of an amount, such as a cost, or of a grade, such as stars.

    The other arguments are as in `TunedNaiveBayes`.

    Args:
        order: The names of the grades, lowest first. They count as 1, 2, 3 and so on. An ordered
            categorical `y` brings its own.
        steps: Into about how many ranges amounts are cut. Up to 20 repeated values are kept.

    >>> rows = {"size": ["small", "large"] * 50, "cost": [10, 30] * 50}
    >>> NaiveBayesRegressor().fit(rows, "cost").predict({"size": ["large"]}).round().tolist()
    [30.0]
    """

    predicts, noun = "an amount", "step"
    _estimator_type = "regressor"
    __sklearn_tags__ = protocol.regressor_tags

    order: Sequence[Any] | None = None
    steps: int = 16
    pairs: int = Settings.pairs

    def target_kind(self, X: Any = None, y: Any = None) -> Amounts:
        order = self.order
        if order is None:
            is_column = isinstance(y, str) and hasattr(X, "iloc") and y in X
            dtype: Any = getattr(X[y] if is_column else y, "dtype", None)
            named = getattr(dtype, "ordered", False) and dtype.categories.dtype.kind not in "iuf"
            return Amounts(names=tuple(map(label_key, dtype.categories if named else ())))
        if isinstance(order, str) or not hasattr(order, "__len__"):
            raise DecibanTypeError(f"order is {order!r}. Give a list of grades, lowest first.")
        names = tuple(label_key(name).strip() for name in order)
        if not all(names) or not 2 <= len(set(names)) == len(names):
            raise DecibanError(
                f"The order is {listing(names)}. Give two grades or more, each once."
            )
        return Amounts(names=names)

    def _changed(self, model: Model, notes: Notes, **parameters: Any) -> Self:
        n_steps = len(model.counts.classes)
        if n_steps > MOST_STEPS:
            raise DecibanError(
                f"The model was trained on {MOST_GRADES} different values or fewer, and took them "
                f"as grades. These rows would make {n_steps:,} of them. Train it again on all the "
                "rows. Nothing was changed."
            )
        return super()._changed(model, notes)

    def answers(self, **asked: Any) -> AmountAnswers:
        kind = self._model.schema.target_kind
        assert isinstance(kind, Amounts)
        given = self._allowed(asked, "quantile", "above")
        shares = checked_shares(given.get("quantile") or INTERVAL).tolist()
        model, above = self._model, tuple(given.get("above", ()))
        return AmountAnswers(model.scorer(), kind, tuple(shares), above, model.tuned.widening)

    def explainer(self, label: Any = None, against: Any = None) -> "Explainer":
        from deciban.model.explanations.explainer import AmountExplainer

        return AmountExplainer(self.answers(), label, against)

    def predict(self, X: Any) -> Floats:
        """The mean of each row's distribution. Named grades count as 1, 2, 3 and so on."""
        now = self.snapshot()
        steps = now.answers().steps
        return now._answered(lambda p: steps.mean(p)[:, None], X).ravel()

    def predict_quantiles(self, X: Any, quantiles: Any) -> NDArray[Any]:
        """The amounts that these shares of the probability do not exceed: (rows, quantiles).

        Named grades come as their names.
        """
        now, shares = self.snapshot(), checked_shares(quantiles)
        answers = now.answers()
        found = now._answered(lambda p: answers.steps.quantiles(p, shares), X)
        if answers.kind.names:
            return np.array(answers.grades, object)[answers.steps.nearest(found)]  # type: ignore[no-any-return]
        return found

    def predict_above(self, X: Any, amount: Any) -> Floats:
        """Each row's probability of more than an amount, or than a named grade."""
        now = self.snapshot()
        answers = now.answers()
        least = answers.amount(amount)
        return now._answered(lambda p: answers.steps.above(p, least)[:, None], X).ravel()

    def predict_distribution(self, X: Any) -> Floats:
        """The probability of each step, (rows, steps). `classes_` has the mean of each."""
        now = self.snapshot()
        return now._answered(lambda p: p[:, : len(now.classes_)], X)

    familiarity = Classifier.familiarity

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """R²: the share of the labelled rows' variance that `predict` explains."""
        with self._asked() as (now, notes):
            rows = now._labelled(now.answers().steps.mean, X, y, sample_weight, notes)
            return r_squared(rows.truth, rows.columns["answer"], rows.weights)


def r_squared(truth: Floats, predicted: Floats, weights: Floats | None) -> float:
    """As in scikit-learn, amounts that do not vary give 1 if all are met, and otherwise 0."""
    error = np.average((truth - predicted) ** 2, weights=weights)
    variance = np.average((truth - np.average(truth, weights=weights)) ** 2, weights=weights)
    return float(1 - error / variance if variance else not error)
