"""The tables that predictions, explanations and exports all read."""

import math
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from deciban.counts import Counts
from deciban.errors import DecibanError, DecibanWarning
from deciban.forms import Form
from deciban.forms.base import summed_scores
from deciban.forms.effects import with_own_effects
from deciban.kernels.arrays import Floats, log, times
from deciban.kernels.scores import softmax
from deciban.model.gaps import Gaps, missing_cells
from deciban.model.recipe import Recipe
from deciban.tables import Batch, Notes, Schema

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


@dataclass(frozen=True, eq=False)
class Scorer:
    """score[c] = log_prior[c] + offsets[c] + Σ form[c], and probabilities follow exp(score).

    The `offsets` are 0 unless the model is tuned. Where every score is -inf, the prior answers.
    A scorer reads the counts that it came from, and is out of date once they change.
    """

    schema: Schema
    classes: tuple[Any, ...]
    log_prior: Floats
    offsets: Floats
    forms: tuple[Form, ...]
    is_tuned: bool = False
    gaps: Gaps | None = None

    @classmethod
    def of(cls, schema: Schema, recipe: Recipe, counts: Counts) -> "Scorer":
        check_filled(counts)
        extra = recipe.tuning.extra_rows if recipe.tuning else 0.0
        rows = counts.weights + extra * (counts.weights > 0)
        log_prior = log(rows / rows.sum())
        offsets = np.zeros(len(log_prior))
        if recipe.tuning is not None:
            offsets = recipe.tuning.offsets(counts)
        elif recipe.views and not any(view.family.is_distribution for view in recipe.views):
            log_prior = log((counts.weights > 0) / np.count_nonzero(counts.weights))
        forms = (f for view in recipe.views for f in recipe.weighted_forms(view, schema, counts))
        # A flat curve cancels out, but a value far in its tail would drown the other columns.
        useful = folded(form for form in forms if not form.is_flat)
        is_tuned = recipe.tuning is not None
        return cls(schema, tuple(counts.classes), log_prior, offsets, tuple(useful), is_tuned)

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

    def probabilities_one(self, row: Mapping[str, Any]) -> dict[Any, float]:
        """The probabilities for one row of typed cells, in plain Python."""
        bias, forms = self._for_one
        terms: list[Sequence[float]] = [bias]
        # Plain loops and a plain zip: here a comprehension or a keyword costs more than the sums.
        for one in forms:
            if term := one(row):
                terms.append(term)
        scores = list(map(sum, zip(*terms)))  # noqa: B905
        if scores == bias and self.is_tuned and self._reads_only_text:
            warnings.warn(self._unknown.format(n="this", s=""), DecibanWarning, stacklevel=3)
        top, odds = max(scores), []
        for score in scores:
            odds.append(math.exp(score - top))
        total = float(sum(odds))
        if total != total:
            warnings.warn(_IMPOSSIBLE.format(n="this", s=""), DecibanWarning, stacklevel=3)
            odds, total = np.exp(self.log_prior).tolist(), 1.0
        elif top < _LOWEST_PRECISE and total > 1:
            warnings.warn(_DROWNED.format(n="this", s=""), DecibanWarning, stacklevel=3)
        return dict(zip(self.classes, map(total.__rtruediv__, odds)))  # noqa: B905
