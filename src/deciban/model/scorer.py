"""The tables that predictions, explanations and exports all read."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, Self

import numpy as np

from deciban.counts import Counts
from deciban.errors import DecibanError, warn
from deciban.forms import Form
from deciban.forms.base import summed_scores
from deciban.forms.lookup import with_own_effects
from deciban.kernels.arrays import Floats, log, times
from deciban.kernels.scores import softmax, softmax_one, sum_one
from deciban.model.distributions import Trend, shifts
from deciban.model.gaps import Gaps, Part, missing_cells
from deciban.model.recipe import Recipe
from deciban.model.weights import Weights
from deciban.tables import Batch, Notes, Schema
from deciban.tables.tags import EVERY
from deciban.views.base import Fitted
from deciban.views.tags import tag_shares

_IMPOSSIBLE = (
    "Every class has probability zero for {n} row{s}, so the prior is the answer there. "
    "Smoothing (alpha above 0) or a family with wider support avoids this."
)
_DROWNED = (
    "A value lies so far from all training rows, in {n} row{s}, that rounding hides which class is "
    "nearer. Check those rows for a wrong unit or a code for missing."
)
_UNKNOWN = "Nothing was known in {n} row{s}: the text is empty or has no word that was learned, so "
# A score below this is rounded by more than a deciban.
_LOWEST_PRECISE = -1e15


def check_filled(counts: Counts) -> None:
    if not counts.weights.any():
        raise DecibanError("The model holds no rows. Give it some with partial_fit or update.")


def folded(forms: Iterable[Form]) -> list[Form]:
    """The forms, with those that read a row in the same way added into one."""
    by_key: dict[Any, Any] = {}
    for form in forms:
        key = type(form), form.key
        by_key[key] = by_key[key].plus(form) if key in by_key else form
    return list(by_key.values())


def _useful(forms: Iterable[Form]) -> tuple[Form, ...]:
    # A flat curve cancels out, but a value far in its tail would drown the other columns.
    return tuple(folded(form for form in forms if not form.is_flat))


@dataclass(frozen=True, eq=False)
class Scorer:
    """score[c] = log_prior[c] + offsets[c] + Σ form[c], and probabilities follow exp(score).

    The `offsets` are 0 unless the model is tuned. Where every score is -inf, the prior answers.
    A row with unexpected `gaps` mixes that score with others.
    """

    schema: Schema
    classes: tuple[Any, ...]
    log_prior: Floats
    offsets: Floats
    forms: tuple[Form, ...]
    is_tuned: bool = False
    gaps: Gaps | None = None
    trends: tuple[Trend, ...] = ()

    @classmethod
    def of(cls, schema: Schema, recipe: Recipe, counts: Counts, weights: Weights | None) -> Self:
        """The `weights` are for the classes of the counts."""
        check_filled(counts)
        rows = counts.weights + (weights.extra_rows if weights else 0.0) * (counts.weights > 0)
        classes, log_prior = tuple(counts.classes), log(rows / rows.sum())
        if weights is None:
            if recipe.views and not any(view.family.is_distribution for view in recipe.views):
                log_prior = log((counts.weights > 0) / np.count_nonzero(counts.weights))
            forms = _useful(form for view in recipe.views for form in view.forms(schema, counts))
            return cls(schema, classes, log_prior, np.zeros(len(classes)), forms)

        @cache
        def own_forms(at: int) -> Sequence[Form]:
            view = recipe.views[at]
            if isinstance(view.family, Fitted) and at in weights.tables:
                return view.family.fitted_forms(schema[view.columns[0]], counts, weights.tables[at])
            return view.forms(schema, counts)

        def weighted(table: Floats) -> tuple[Form, ...]:
            used = np.flatnonzero(table.any(axis=0)).tolist()
            return _useful(form.weighted(table[:, at]) for at in used for form in own_forms(at))

        forms, gaps = weighted(weights.views[0]), None
        if ramps := weights.ramps:

            def parts() -> list[Part]:
                bags, none = ramps.factors, np.zeros(len(classes))
                sets = [tuple(form for form in forms if form.columns[0] not in bags)]
                sets += [
                    tuple(f.without_gaps() for f in weighted(own)) for own in weights.views[1:]
                ]
                found = list(map(Part, sets, [weights.offsets, none, none], np.eye(3)))
                for name, factors in bags.items():
                    own = tuple(form for form in forms if form.columns[0] == name)
                    found.append(Part(own, none, np.array([1.0, *factors])))
                return found

            columns = tuple(schema[name] for name in ramps.columns)
            gaps = Gaps(columns, np.array(ramps.starts), np.array(ramps.costs), cache(parts))
        return cls(schema, classes, log_prior, weights.offsets, forms, True, gaps, recipe.trends)

    def with_priors(self, priors: Floats) -> "Scorer":
        return replace(self, log_prior=log(priors))

    def unknown(self, names: Collection[str]) -> "Scorer":
        """The scorer for rows whose gaps in these columns say nothing, whatever training's did."""
        return replace(self, gaps=self.gaps and self.gaps.unknown(names))

    @cached_property
    def bias(self) -> Floats:
        """Each class's score before any evidence."""
        return self.log_prior + self.offsets

    @cached_property
    def by_type(self) -> dict[type[Form], list[Any]]:
        groups: dict[type[Form], list[Any]] = {}
        for form in self.forms:
            groups.setdefault(type(form), []).append(form)
        return groups

    @cached_property
    def by_columns(self) -> dict[tuple[str, ...], list[Form]]:
        """The forms by the columns that they read, where a pair's holds only the interaction.

        Each column is there, even if none reads it.
        """
        position = {column.name: at for at, column in enumerate(self.schema.used)}
        groups: dict[tuple[str, ...], list[Form]] = {(name,): [] for name in position}
        for form in folded(with_own_effects(self.forms)):
            names = tuple(sorted(form.columns, key=position.__getitem__))
            groups.setdefault(names, []).append(form)
        return groups

    def raw_scores(self, batch: Batch, notes: Notes) -> Floats:
        """(rows, classes), which may be -inf for every class of a row."""
        scores = np.tile(self.bias, (batch.n_rows, 1))
        for sort, forms in self.by_type.items():
            sort.add_all(forms, batch, scores, notes)
        if self.gaps is not None:
            shares = self.gaps.shares(missing_cells(batch, self.gaps.columns))
            if len(rows := np.flatnonzero(shares[:, 0] < 1)):
                scores[rows] = self._mixed(batch.take(rows), shares[rows])
        return scores

    def _mixed(self, batch: Batch, shares: Floats) -> Floats:
        """The scores of rows that take these shares of each set of weights."""
        assert self.gaps is not None
        scores = np.tile(self.log_prior, (batch.n_rows, 1))
        for part in self.gaps.parts:
            if (factors := shares @ part.factors).any():
                own = part.offsets + summed_scores(part.forms, batch, len(self.classes))
                scores += times(own, factors[:, None])
        return scores

    def scores(self, batch: Batch, notes: Notes) -> Floats:
        """(rows, classes), with a finite largest score in every row."""
        scores = self.raw_scores(batch, notes)
        if self._reads_only_text:
            self._note_unknown(scores, notes)
        with np.errstate(all="ignore"):
            if not _LOWEST_PRECISE < scores.sum() < np.inf:
                top = scores.max(axis=1)
                impossible = ~np.isfinite(top)
                far = ~impossible & (top < _LOWEST_PRECISE)
                tied = (scores[far] == top[far, None]).sum(axis=1) > 1
                notes.count("drowned", int(tied.sum()), _DROWNED)
                scores[impossible] = self.log_prior
                notes.count("impossible", int(impossible.sum()), _IMPOSSIBLE)
        return scores

    @cached_property
    def _reads_only_text(self) -> bool:
        return bool(self.forms) and all(column.stored == "text" for column in self.schema.used)

    def _note_unknown(self, scores: Floats, notes: Notes) -> None:
        n_rows = (scores[scores[:, 0] == self.bias[0]] == self.bias).all(axis=1).sum()
        # A tuned model's user expects every probability to be an informed one, and is warned.
        notes.count("unknown", int(n_rows), self._unknown, lost=self.is_tuned)

    @cached_property
    def _unknown(self) -> str:
        return _UNKNOWN + ("it gave no evidence." if self.offsets.any() else "the prior answers.")

    def probabilities(self, batch: Batch, notes: Notes) -> Floats:
        return softmax(self.scores(batch, notes))

    def log_probabilities(self, batch: Batch, notes: Notes) -> Floats:
        scores = self.scores(batch, notes)
        scores -= scores.max(axis=1, keepdims=True)
        scores -= np.log(np.exp(scores).sum(axis=1, keepdims=True))
        return scores

    @cached_property
    def _for_one(self) -> tuple[list[float], list[Callable[[Any], Sequence[float] | None]]]:
        return self.bias.tolist(), [form.one for form in self.forms]

    def _scores_one(self, row: Mapping[str, Any]) -> list[float]:
        """The scores of one row of typed cells, without numpy unless it has gaps."""
        if self.gaps is not None and (None in row.values() or "" in row.values()):
            missing = [[row[column.name] in (None, "") for column in self.gaps.columns]]
            if (shares := self.gaps.shares(np.array(missing))[0])[0] < 1:
                scores = self.log_prior.copy()
                for part in self.gaps.parts:
                    if factor := shares @ part.factors:
                        own: Any = filter(None, (form.one(row) for form in part.forms))
                        scores += factor * np.sum([part.offsets, *own], axis=0)
                return scores.tolist()  # type: ignore[no-any-return]
        bias, forms = self._for_one
        return sum_one([bias, *filter(None, [one(row) for one in forms])], len(bias))

    def probabilities_one(self, row: Mapping[str, Any]) -> dict[Any, float]:
        """The probabilities for one row of typed cells."""
        scores = self._scores_one(row)
        if self.is_tuned and self._reads_only_text and scores == self._for_one[0]:
            warn(self._unknown.format(n="this", s=""))
        shares, top = softmax_one(scores), max(scores)
        if shares[0] != shares[0]:
            warn(_IMPOSSIBLE.format(n="this", s=""))
            shares = np.exp(self.log_prior).tolist()
        elif top < _LOWEST_PRECISE and scores.count(top) > 1:
            warn(_DROWNED.format(n="this", s=""))
        return dict(zip(self.classes, shares))  # noqa: B905


def logistic(scores: Floats) -> Floats:
    return np.asarray(np.exp(-np.logaddexp(0, -scores)))


def tag_log_odds(counts: Counts) -> Floats:
    """Those of each tag before any evidence, and 0 for the class of all rows."""
    shares = tag_shares(counts)
    log_odds = log(shares * (counts.weights > 0)) - np.log1p(-shares)
    return np.asarray(log_odds * (np.array(counts.keys) != EVERY))


class TagScorer(Scorer):
    """A tag's score is its log odds, so a row's probabilities do not add up to 1."""

    @classmethod
    def of(cls, schema: Schema, recipe: Recipe, counts: Counts, weights: Weights | None) -> Self:
        return replace(super().of(schema, recipe, counts, weights), log_prior=tag_log_odds(counts))

    def probabilities(self, batch: Batch, notes: Notes) -> Floats:
        return logistic(self.scores(batch, notes))

    def log_probabilities(self, batch: Batch, notes: Notes) -> Floats:
        return np.asarray(-np.logaddexp(0, -self.scores(batch, notes)))

    def probabilities_one(self, row: Mapping[str, Any]) -> dict[Any, float]:
        found = logistic(np.array(self._scores_one(row)))
        return dict(zip(self.classes, found.tolist(), strict=True))


class AmountScorer(Scorer):
    """After the probabilities of the steps comes what the trends add to the amount."""

    def probabilities(self, batch: Batch, notes: Notes) -> Floats:
        return np.column_stack([super().probabilities(batch, notes), shifts(self.trends, batch)])

    def probabilities_one(self, row: Mapping[str, Any]) -> dict[Any, float]:
        moves = (trend.at(x) for trend in self.trends if (x := row[trend.column]) is not None)
        return super().probabilities_one(row) | {"shift": float(sum(moves))}
