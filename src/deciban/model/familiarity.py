"""How like the known rows a row is: the answer "none of these", which probabilities cannot give."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from deciban.counts import CellsOf, Counts, Measure, TokensOf
from deciban.counts.vectors import VectorsOf
from deciban.errors import DecibanError
from deciban.kernels.arrays import Flags, Floats
from deciban.model.recipe import Recipe
from deciban.model.scorer import check_filled
from deciban.model.surprise import SURPRISES, Surprise, Unseen, beyond
from deciban.model.weights import Weights
from deciban.tables import Batch, Column, Schema
from deciban.views.trends import Slope

#: A tuned model compares rows on the columns that it weighs most, and so many are plenty.
_MOST_COLUMNS = 50
#: The correlation between the surprises of two columns.
_BETWEEN_COLUMNS = 0.05
_SCORES_AT_ONCE = 1 << 20
#: Strangeness is rounded to so many places, so that equal rows tie.
DIGITS = 4


def _describes(measure: Measure[Any], column: Column) -> bool:
    if isinstance(measure, TokensOf):
        return measure.weighting != "log"
    if isinstance(measure, CellsOf) and len(measure.axes) > 1:
        return False
    # Every new row is later than those of training, and no stranger for that.
    return type(measure) in SURPRISES and "month" not in column.traits.parts


def compared(schema: Schema, recipe: Recipe, fitted: Weights | None) -> list[Measure[Any]]:
    """What rows are compared on: their meaning if the model has it, or else a measure a column."""
    found, vectors = dict[str, Measure[Any]](), dict[Measure[Any], None]()
    sizes = np.abs(fitted.views[0]).mean(axis=0) if fitted else np.ones(len(recipe.views))
    weights = defaultdict[str, float](float)
    for view, size in zip(recipe.views, sizes.tolist(), strict=True):
        for name in view.columns:
            weights[name] += size
        for measure in view.measures(schema):
            if isinstance(measure, VectorsOf) and measure.encoder:
                vectors[measure] = None
            elif _describes(measure, schema[measure.columns[0]]):
                found.setdefault(measure.columns[0], measure)
    names = sorted(found, key=lambda name: -weights[name])
    return list(vectors) or [found[name] for name in (names[:_MOST_COLUMNS] if fitted else names)]


@dataclass(frozen=True, eq=False)
class Familiarity:
    """Ranks a row's strangeness among those of known rows."""

    surprises: Sequence[Surprise]
    filled: Flags
    #: Quantiles of the strangeness of held-out rows, if tuning had enough.
    reference: tuple[float, ...]

    @classmethod
    def of(
        cls, schema: Schema, recipe: Recipe, counts: Counts, weights: Weights | None
    ) -> "Familiarity":
        check_filled(counts)
        unit = weights.unit if weights else schema.unit or 1.0
        slopes = {v.columns: v.family for v in recipe.views if isinstance(v.family, Slope)}
        surprises = []
        for measure in compared(schema, recipe, weights):
            counted = counts[measure]
            if getattr(counted, "totals", counted.rows).any():
                found = SURPRISES[type(measure)](measure, counted, unit)
                if slope := slopes.get(measure.columns):
                    found = beyond(found, measure.columns[0], slope)
                surprises.append(found)
        return cls(surprises, counts.weights > 0, weights.strangeness if weights else ())

    def strangeness(self, batch: Batch, own: Floats | None = None) -> Floats:
        """The surprise in the class that suits each row best, in standard deviations.

        It is infinite for a row that has nothing to compare. Rows that the counts hold are left out
        of them, given their `own` weight in each class.
        """
        step = _SCORES_AT_ONCE // len(self.filled) + 1
        if batch.n_rows > step and not any(isinstance(key, VectorsOf) for key in batch.cache):
            parts = [slice(at, at + step) for at in range(0, batch.n_rows, step)]
            found = [self.strangeness(batch.take(x), own if own is None else own[x]) for x in parts]
            return np.concatenate(found)
        excess, variance, spread = np.zeros((3, batch.n_rows, len(self.filled)))
        for surprise in self.surprises:
            more, its_variance = surprise(batch, own)
            excess += more
            variance += its_variance
            spread += np.sqrt(its_variance)
        variance += _BETWEEN_COLUMNS * (spread**2 - variance)
        z = np.full(excess.shape, np.inf)
        np.divide(excess, np.sqrt(variance), out=z, where=spread > 0)
        return np.asarray(z[:, self.filled].min(axis=1))

    @cached_property
    def _luck(self) -> float:
        first, *others = self.surprises
        return first.luck() if isinstance(first, Unseen) and not others else 0.0

    def __call__(self, batch: Batch) -> Floats:
        """For each row, the share of known rows that are stranger."""
        if not self.surprises:
            raise DecibanError(
                "The model has no column on which to compare rows: dates and proportions do not "
                "count. For familiarity, train with a text, a category or a number."
            )
        z = self.strangeness(batch) if batch.n_rows else np.zeros(0)
        if not self.reference:
            from scipy.special import ndtr

            return np.asarray(ndtr(-z - self._luck))
        known, z = np.array(self.reference), z.round(DIGITS)
        ranks = (known.searchsorted(z, "left") + known.searchsorted(z, "right")) / 2
        return np.asarray(1 - ranks / len(known))
