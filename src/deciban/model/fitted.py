"""A fitted model: its schema, recipe and counts."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from deciban.counts import Counts
from deciban.errors import DecibanError, listing
from deciban.model.decisions import Priors, prior_vector
from deciban.model.familiarity import Familiarity
from deciban.model.recipe import Recipe, Tuning
from deciban.model.scorer import Scorer
from deciban.model.tagging import TagScorer
from deciban.tables import Schema, row_reader
from deciban.tables.labels import as_known
from deciban.tables.tags import EVERY, Tags


@dataclass(frozen=True, eq=False)
class Model:
    """Everything that is saved. It never changes, and the scorer is a cache of it."""

    schema: Schema
    recipe: Recipe
    counts: Counts

    @cached_property
    def _scorers(self) -> dict[str, Scorer]:
        """By the spelling of their priors: the class shares, and the last that were given."""
        sort = TagScorer if isinstance(self.schema.target_kind, Tags) else Scorer
        return {"None": sort.of(self.schema, self.recipe, self.counts)}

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

    @property
    def weights(self) -> Tuning | None:
        """What tuning fitted. The textbook model has none."""
        return self.recipe.tuning

    @cached_property
    def read_row(self) -> Callable[..., dict[str, Any]]:
        return row_reader(self.schema)

    @cached_property
    def familiarity(self) -> Familiarity:
        return Familiarity.of(self.schema, self.recipe, self.counts)

    @property
    def n_rows(self) -> float:
        return rows_in(self.counts, self.schema)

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
        return Model(self.schema, self.recipe, counts)

    def without(self, removed: Counts) -> "Model":
        """A new model that has forgotten the rows of these counts."""
        left, schema = self.counts.minus(removed), self.schema
        views = (view.after_forgetting(schema, removed, left) for view in self.recipe.views)
        return Model(schema, replace(self.recipe, views=tuple(views)), left)

    def blank(self) -> "Model":
        return self.with_counts(Counts.empty(self.recipe.measures(self.schema)))

    def merged(self, other: "Model") -> "Model":
        """A new model with the counts of both."""
        _check_tokenisers(self.schema, other.schema)
        if difference := next(_differences(self, other), None):
            raise DecibanError(
                f"These models cannot be merged: {difference}. Train both with the same declared "
                "columns and options, or start both from one model's blank()."
            )
        classes = as_known(other.counts.classes, self.counts.classes)
        counts = self.counts.plus(replace(other.counts, classes=classes))
        if self.recipe.tuning is None:
            return self.with_counts(counts)
        pairs = zip(self.recipe.views, other.recipe.views, strict=True)
        views = tuple(ours.merged(theirs, self.schema, counts) for ours, theirs in pairs)
        return Model(self.schema, replace(self.recipe, views=views), counts)

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.schema, self.recipe, self.counts)


def rows_in(counts: Counts, schema: Schema) -> float:
    """The number, or the summed weight, of the rows. A row is in the class of each of its tags."""
    if isinstance(schema.target_kind, Tags) and EVERY in counts.keys:
        return float(counts.weights[counts.keys.index(EVERY)])
    return float(counts.weights.sum())


def _check_tokenisers(first: Schema, second: Schema) -> None:
    for a in first.columns:
        if a.name in second and (b := second[a.name]).kind == a.kind and a.tokeniser != b.tokeniser:
            raise DecibanError(
                f"These models cannot be merged: column {a.name!r} is cut into words by tokeniser "
                f"{a.tokeniser} in one and by tokeniser {b.tokeniser} in the other. Train the "
                "older model again, or update it with the other's rows."
            )


def _differences(first: Model, second: Model) -> Iterator[str]:
    ours, theirs = ({c.name: c for c in model.schema.columns} for model in (first, second))
    for name in ours | theirs:
        a, b = ours.get(name), theirs.get(name)
        if a is None or b is None:
            if (a or b).stored != "nothing":  # type: ignore[union-attr]
                yield f"only the {'first' if a else 'second'} has the column {name!r}"
        elif a.kind != b.kind:
            yield f"column {name!r} is of the kind {a.kind!r} in one and {b.kind!r} in the other"
        elif (a.width, a.features) != (b.width, b.features):
            yield f"the vector {name!r} has different entries ({a.width} and {b.width} of them)"
    targets = [model.schema.target for model in (first, second) if model.schema.named]
    if len({target.strip().casefold() for target in targets if target}) > 1:
        yield f"they predict different targets, {listing(targets)}"
    if first.schema.target_kind != second.schema.target_kind:
        yield "they were tuned apart, so their steps or thresholds differ"
    if first.recipe.tuning or second.recipe.tuning:
        if first.recipe != second.recipe:
            yield "they were tuned apart, so their recipes (bins, pairs and weights) differ"
        return
    families = {view.columns: view.family for view in second.recipe.views}
    for view in first.recipe.views:
        one, other, name = view.family, families[view.columns], view.columns[0]
        if one.name != other.name:
            yield f"column {name!r} is {one.name} in one and {other.name} in the other"
        for option in (field.name for field in fields(one)):
            if (x := getattr(one, option)) != (y := getattr(other, option)):
                yield f"column {name!r} has {option}={x!r} in one and {option}={y!r} in the other"
