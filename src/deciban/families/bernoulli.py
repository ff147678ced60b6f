"""The Bernoulli distribution, of a flag or of each token's presence."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from deciban.counts import Bins, CellsOf, Counts, Measure
from deciban.errors import DecibanError
from deciban.families.forms import Form, Lookup, TokenSum
from deciban.families.lexical import Lexical, Lexicon
from deciban.families.smoothing import log_shares
from deciban.kernels.arrays import Floats, Ints
from deciban.tables import Column


def _flag(column: Column) -> CellsOf:
    return CellsOf((Bins(column.name, (0.5,)),))


@dataclass(frozen=True, kw_only=True, repr=False)
class Bernoulli(Lexical):
    """Yes or no. In a text or a vector, each known token is a flag, so absent ones count too."""

    name = "bernoulli"
    kinds = ("boolean", "text", "vector")

    @property
    def counts_once(self) -> bool:
        return True

    def measures(self, column: Column) -> Sequence[Measure[Any]]:
        if column.kind != "boolean":
            return self.token_measures(column)
        if not isinstance(self.alpha, float | None):
            raise DecibanError(f"Column {column.name!r} is one flag. Give it one number as alpha.")
        return [_flag(column)]

    def forms(self, column: Column, counts: Counts) -> Sequence[Form]:
        if column.kind != "boolean":
            return [_presence(lexicon) for lexicon in self.lexicons(column, counts)]
        scores = np.zeros((3, len(counts.classes)))
        scores[:2] = self._log_chances(column, counts)
        return [Lookup(_flag(column).axes, scores)]

    def _log_chances(self, column: Column, counts: Counts) -> Floats:
        """Of no and of yes: (2, classes)."""
        table = counts[_flag(column)].table[:2]
        if table.any(axis=1).all():
            smoothed = table + self.usual_alpha
            return log_shares(smoothed, smoothed.sum(axis=0), 2)
        # A constant flag gives no evidence; smoothed by class, it would favour the largest.
        smoothed = table.sum(axis=1, keepdims=True) + self.usual_alpha
        return np.broadcast_to(log_shares(smoothed, smoothed.sum(axis=0), 2), table.shape)

    def parameters(self, column: Column, counts: Counts) -> dict[str, Floats]:
        return (
            {"p": np.exp(self._log_chances(column, counts)[1])} if column.kind == "boolean" else {}
        )


def _presence(lexicon: Lexicon) -> TokenSum:
    """Every token's absence as a constant, from which each present token's odds take over."""
    rows = lexicon.counted.rows

    def log_chances(ids: Ints) -> tuple[Floats, Floats]:
        present, alpha = lexicon.counted.table[ids], lexicon.alphas(ids)
        absent = np.where(rows - present > 1e-12 * rows, rows - present, 0.0)
        totals = present + absent + 2 * alpha
        return log_shares(present + alpha, totals, 2), log_shares(absent + alpha, totals, 2)

    def odds(ids: Ints) -> Floats:
        log_present, log_absent = log_chances(ids)
        return log_present - np.nan_to_num(log_absent, neginf=0.0)

    log_absent = log_chances(lexicon.ids)[1]
    required = None
    if (certain := np.isneginf(log_absent)).any():
        required = np.zeros(lexicon.counted.table.shape, bool)
        required[lexicon.ids] = certain
    constant = log_absent.sum(axis=0, where=~certain)
    return TokenSum(lexicon.measure, lexicon.counted, odds, lexicon.known, constant, 0.0, required)
