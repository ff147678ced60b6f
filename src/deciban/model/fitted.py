"""A fitted model: its schema, recipe, counts and weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from deciban.counts import Counts, LevelsOf
from deciban.counts.ledger import Ledger
from deciban.kernels.arrays import Floats, Ints
from deciban.model.decisions import Priors, prior_vector
from deciban.model.recipe import Recipe
from deciban.model.sample import Sample
from deciban.model.scorer import AmountScorer, Scorer, TagScorer
from deciban.model.weights import Weights
from deciban.tables import Batch, Schema, row_reader
from deciban.tables.amounts import Amounts
from deciban.tables.limits import FEWEST_HOLDERS
from deciban.tables.tags import EVERY, Tags

if TYPE_CHECKING:
    from deciban.encoders import Encoder
    from deciban.model.familiarity import Familiarity

#: A model that keeps rows is fitted again once this share of them has come, which costs about as
#: much as learning those one by one.
_REFIT_SHARE = 0.02
_SCORERS: dict[type, type[Scorer]] = {Tags: TagScorer, Amounts: AmountScorer}


@dataclass(frozen=True, eq=False)
class Model:
    """Everything that is saved. It never changes, and the scorer is a cache of it.

    The textbook model has no `weights`. A `sample` of the rows is there only if it was asked for.
    """

    schema: Schema
    recipe: Recipe
    counts: Counts
    weights: Weights | None = None
    sample: Sample | None = None

    @cached_property
    def aligned(self) -> "Model":
        """The model with weights for just the classes of its counts, which are centred on them.

        They differ in a blank, whose weights wait for classes that it has not met.
        """
        if self.weights is None:
            return self
        weights = self.weights.for_classes(self.counts.keys)
        return replace(self, counts=replace(self.counts, central=weights.central), weights=weights)

    @cached_property
    def _scorers(self) -> dict[str, Scorer]:
        """By the spelling of their priors: the class shares, and the last that were given."""
        sort, own = _SCORERS.get(type(self.schema.target_kind), Scorer), self.aligned
        return {"None": sort.of(own.schema, own.recipe, own.counts, own.weights)}

    def scorer(self, priors: Priors = None) -> Scorer:
        """The scorer under the given priors, or under the class shares."""
        scorers = self._scorers
        if priors is None:
            return scorers["None"]
        key = repr(priors.tolist() if isinstance(priors, np.ndarray) else priors)
        if (scorer := scorers.get(key)) is None:
            scorer = scorers["None"].with_priors(prior_vector(priors, self.counts.classes))
            vars(self)["_scorers"] = {"None": scorers["None"], key: scorer}
        return scorer

    @cached_property
    def read_row(self) -> Callable[..., dict[str, Any]]:
        return row_reader(self.schema)

    @cached_property
    def familiarity(self) -> "Familiarity":
        from deciban.model.familiarity import Familiarity

        return Familiarity.of(self.schema, self.recipe, self.counts, self.weights)

    @property
    def tuned(self) -> Weights:
        """The weights of a model that has them."""
        assert self.weights is not None
        return self.weights

    def with_weights(self, **changes: Any) -> "Model":
        return replace(self, weights=replace(self.tuned, **changes))

    @property
    def ledger(self) -> Ledger:
        """That of a tuned model."""
        assert self.recipe.ledger is not None
        return self.counts[self.recipe.ledger]

    def fingerprints(self, batch: Batch) -> Ints:
        """What the ledger knows these rows by."""
        assert self.recipe.ledger is not None
        return self.recipe.ledger.fingerprints(batch)

    @property
    def encoder(self) -> "Encoder | None":
        """What it reads its texts with."""
        found = (getattr(view.family, "encoder", None) for view in self.recipe.views)
        return next(filter(None, found), None)

    @property
    def view_weights(self) -> Floats:
        """(classes, views). The textbook's are all 1."""
        weights = self.aligned.weights
        shape = len(self.counts.classes), len(self.recipe.views)
        return np.ones(shape) if weights is None else weights.views[0]

    @property
    def n_rows(self) -> float:
        return rows_in(self.counts, self.schema)

    @property
    def is_refit_due(self) -> bool:
        """Whether a model that keeps rows has changed enough to be fitted again."""
        if self.weights is None or self.sample is None:
            return False
        n_rows = min(self.sample.n_seen, 1.5 * (self.recipe.half_life or np.inf))
        return self.weights.n_changes >= _REFIT_SHARE * n_rows

    @cached_property
    def shown(self) -> dict[int, Any]:
        """The classes, tags or steps as people read them, in order, by position in the counts."""
        kind, classes = self.schema.target_kind, self.counts.classes
        return dict(enumerate(classes)) if kind is None else kind.shown(classes)

    @cached_property
    def disjoint(self) -> "Model":
        """The model with each row in one class, for whatever adds up its classes."""
        if not isinstance(self.schema.target_kind, Tags):
            return self
        return self.with_counts(self.counts.with_classes([EVERY]))

    def with_counts(self, counts: Counts) -> "Model":
        weights = self.weights
        if weights is not None and set(weights.classes) <= set(counts.keys):
            weights = weights.for_classes(counts.keys)
        return replace(self, counts=counts, weights=weights)

    def with_classes(self, classes: Sequence[Any]) -> "Model":
        """The model with these classes too, which have no rows yet."""
        if (self.counts.positions(classes) >= 0).all():
            return self
        return self.with_counts(self.counts.plus(Counts.empty(self.counts.statistics, classes)))

    def with_views(self, positions: Sequence[int]) -> "Model":
        """The model with only these views, and only the counts and weights that they need."""
        recipe = replace(self.recipe, views=tuple(self.recipe.views[at] for at in positions))
        counts, weights = self.counts.only(recipe.measures(self.schema)), self.weights
        return replace(
            self, recipe=recipe, counts=counts, weights=weights and weights.for_views(positions)
        )

    def respelled(self, before: "Model | None" = None, fewest: int = 0) -> "Model":
        """The model whose schema spells just the levels that more than so many rows hold.

        Nothing needs doing if the model `before` a change had as many levels.
        """
        tallies = {m: self.counts[m] for m in self.counts.statistics if type(m) is LevelsOf}
        earlier: Any = before.counts.statistics if before else {}
        if all(m in earlier and earlier[m].n_seen == tally.n_seen for m, tally in tallies.items()):
            return self
        levels = {}
        for measure, tally in tallies.items():
            assert tally.vocabulary is not None
            held = tally.seen() & ((tally.holders or tally).sums() > fewest if fewest else True)
            levels[measure.column] = tally.vocabulary.spell(np.flatnonzero(held))
        return replace(self, schema=self.schema.with_levels(levels))

    def blank(self) -> "Model":
        """The model without its rows, and without what names a word or a rare level of them."""
        counts, weights = Counts.empty(self.recipe.measures(self.schema)), self.weights
        weights = weights and replace(weights, tables={}, imports=(), n_changes=0, n_unfaded=0)
        return Model(self.respelled(fewest=FEWEST_HOLDERS - 1).schema, self.recipe, counts, weights)

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, tuple(getattr(self, field.name) for field in fields(self))


def rows_in(counts: Counts, schema: Schema) -> float:
    """The number, or the summed weight, of the rows. A row is in the class of each of its tags."""
    if isinstance(schema.target_kind, Tags) and EVERY in counts.keys:
        return float(counts.weights[counts.keys.index(EVERY)])
    return float(counts.weights.sum())
