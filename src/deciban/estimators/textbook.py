"""The textbook model."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from deciban.estimators.classifier import Classifier
from deciban.kernels.arrays import Floats
from deciban.model import Model
from deciban.model.counting import LocalPasses, Passes
from deciban.model.decisions import Costs, Priors
from deciban.model.declarations import Columns, textbook_recipe
from deciban.tables import Notes


@dataclass(kw_only=True, eq=False, repr=False)
class NaiveBayes(Classifier):
    """Naive Bayes as in the textbook: the prior times one likelihood for each column.

    Args:
        columns: A kind, a family's name or a family, for all columns or in a mapping by name.
            What is not declared is inferred.
        alpha: What is added to each count, or a mapping from column to that. 0 turns it off.
        ngrams: The longest run of words to count in text columns.
        priors: A mapping from class to probability, or "uniform". By default, the class shares.
        costs: A mapping from (true class, predicted class) to the cost of that answer.
        n_jobs: The number of threads. By default, one per core, up to eight.

    >>> rows = {"text": ["a a a b", "a b b b"], "label": ["A", "B"]}
    >>> model = NaiveBayes(columns={"text": "text"}).fit(rows, "label")
    >>> round(model.predict_proba_one({"text": "a a b"})["A"], 4)
    0.6667
    """

    columns: Columns = None
    alpha: Any = 1.0
    ngrams: int | tuple[int, int] = 1
    priors: Priors = None
    costs: Costs = None
    n_jobs: int | None = None

    @classmethod
    def from_parameters(
        cls, classes: Mapping[Any, Mapping[str, Any]], priors: Priors = None, rows: float = 1000
    ) -> Self:
        """A model with no data: for each class, a distribution for each column.

        `priors` are equal unless given. The parameters count as `rows` rows, should it learn more.

        >>> from deciban.families import Bernoulli
        >>> classes = {"flu": {"fever": Bernoulli(0.9)}, "cold": {"fever": Bernoulli(0.3)}}
        >>> round(NaiveBayes.from_parameters(classes).predict_proba_one({"fever": True})["flu"], 9)
        0.75
        """
        from deciban.model.parameters import check_reached, weighted_rows

        found = weighted_rows(classes, priors, rows)
        new = cls(columns=found.families, alpha=0)
        model = new.fit(found.table, found.labels, found.weights).model_
        for view in model.recipe.views:
            (name,) = view.columns
            learned = view.family.per_class(model.schema[name], model.counts)
            for label in model.counts.classes:
                check_reached(name, found.given[label][name], next(learned, None))
        note = f"The parameters were given, not learned. They count as {rows:,g} rows."
        return new._publish(model, [note])

    def predict_joint_log_proba(self, X: Any) -> Floats:
        """log P(row, class), the prior times the likelihoods: (rows, classes)."""
        from deciban.model.joint import joint_scores

        now = self.snapshot()
        return now._for_all(joint_scores(now._model, now.priors), X)

    def sample(self, n: int = 1, random_state: Any = None, label: Any = None) -> tuple[Any, Any]:
        """`n` random rows and their labels, as X and y. With a `label`, all are of that class."""
        from deciban.model.joint import sample_rows

        now = self.snapshot()
        rows, positions = sample_rows(now._model, now.priors, n, random_state, label)
        return rows, now.classes_[positions]

    def _learn(self, passes: Passes, notes: Notes) -> Model:
        recipe = textbook_recipe(passes.schema, self.columns, self.alpha, self.ngrams)
        return Model(passes.schema, recipe, passes.count(recipe)).respelled()

    def _with_rows(self, model: Model, passes: Passes, notes: Notes, again: bool) -> Model:
        if passes.schema is not model.schema:
            # A column that was empty so far has begun to be filled.
            recipe = textbook_recipe(passes.schema, self.columns, self.alpha, self.ngrams)
            own = {view.columns: view for view in model.recipe.views}
            recipe = replace(
                recipe, views=tuple(own.get(view.columns, view) for view in recipe.views)
            )
            counts = model.counts.with_measures(recipe.measures(passes.schema))
            model = Model(passes.schema, recipe, counts)
        rows = passes.count(model.recipe)
        return model.with_counts(model.counts.plus(rows)).respelled(model)

    def _without_rows(self, model: Model, passes: LocalPasses, notes: Notes) -> Model:
        rows = passes.count(model.recipe)
        return model.with_counts(model.counts.minus(rows)).respelled(model)
