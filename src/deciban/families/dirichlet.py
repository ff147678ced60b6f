"""The Dirichlet distribution."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from deciban.counts import Counts, TokensOf
from deciban.errors import DecibanError
from deciban.families.base import Family, settle
from deciban.families.documents import check_width
from deciban.families.numeric import pooled_dispersions
from deciban.families.options import is_list, positive, table
from deciban.families.shapes import concentrations, shortfalls
from deciban.families.values import Values
from deciban.forms import TokenSum
from deciban.kernels.arrays import Floats
from deciban.tables import Batch, Column
from deciban.tables.kinds import kinds_like

# Mean logs that fall short of one by less than this may be those of a single vector, rounded.
_NO_SPREAD = 1e-9


def _proportions(column: Column) -> TokensOf:
    return TokensOf(column.name, "log", width=column.width)


def _fitted(mean_logs: Floats) -> tuple[Floats, Floats]:
    """Each class's mean shares, and 1 / Σ concentration, which is 0 where it has no spread."""
    shares, dispersions = np.exp(mean_logs), np.zeros(mean_logs.shape[1])
    varied = shortfalls(mean_logs) > _NO_SPREAD
    solved = concentrations(mean_logs[:, varied])
    shares[:, varied], dispersions[varied] = solved / solved.sum(axis=0), 1 / solved.sum(axis=0)
    return shares, dispersions


def _log_normaliser(concentration: Floats) -> Floats:
    from scipy.special import gammaln

    return np.asarray(gammaln(concentration.sum(axis=0)) - gammaln(concentration).sum(axis=0))


@dataclass(frozen=True, kw_only=True, repr=False)
class Dirichlet(Family):
    """A vector of positive proportions that sum to one, with a `concentration` for each entry."""

    name = "dirichlet"
    kinds = kinds_like("vector")
    parameter_names = ("concentration",)

    concentration: Sequence[float] | None = field(default=None, kw_only=False)

    def __post_init__(self) -> None:
        if (given := self.concentration) is None:
            return
        if not is_list(given) or len(given) < 2:
            raise DecibanError(f"concentration is {given!r}. Give a list of two or more numbers.")
        settle(self, concentration=table(given, "concentration", positive))

    def measures(self, column: Column) -> list[TokensOf]:
        if column.width == 1:
            raise DecibanError(
                f"Column {column.name!r} has one entry, and a dirichlet needs two or more. "
                "For a single proportion, use beta."
            )
        return [_proportions(column)]

    def check(self, column: Column, batch: Batch) -> None:
        if len(strays := _proportions(column).strays(batch)):
            cell = batch.vector(column.name)[strays[:1]].toarray()[0]
            shown = ", ".join(f"{x:g}" for x in cell[:12]) + ", ..." * (len(cell) > 12)
            raise DecibanError(
                f"Column {column.name!r} holds [{shown}], but the dirichlet family takes only "
                "proportions above 0 that sum to 1. Mend the vector, or use multinomial for counts."
            )

    def _mean_logs(self, column: Column, counts: Counts) -> Floats | None:
        """(entries, classes + 1), the last being the whole column's, as is an empty class's."""
        tally = counts[_proportions(column)]
        if not tally.rows.any():
            return None
        overall = tally.table.sum(axis=1, keepdims=True) / tally.rows.sum()
        means = np.tile(overall, len(tally.rows) + 1)
        np.divide(tally.table, tally.rows, out=means[:, :-1], where=tally.rows > 0)
        return -means

    def _estimate(self, column: Column, counts: Counts) -> Floats | None:
        """(entries, classes), or None if the column does not vary."""
        if (mean_logs := self._mean_logs(column, counts)) is None:
            return None
        shares, dispersions = _fitted(mean_logs)
        if not dispersions[-1]:
            return None
        rows = counts[_proportions(column)].rows
        return shares[:, :-1] / pooled_dispersions(dispersions[:-1], rows, dispersions[-1])

    def forms(self, column: Column, counts: Counts) -> list[TokenSum]:
        if (concentration := self._estimate(column, counts)) is None:
            return []
        # An entry's amount is minus the log of its share.
        measure, scores, known = _proportions(column), 1 - concentration, concentration[:, 0] > 0
        constant = _log_normaliser(concentration)
        return [TokenSum(measure, counts[measure], scores.__getitem__, known.__getitem__, constant)]

    def parameters(self, column: Column, counts: Counts) -> dict[str, Floats]:
        if (concentration := self._estimate(column, counts)) is None:
            return {}
        names = column.features or range(len(concentration))
        return {f"concentration[{n}]": row for n, row in zip(names, concentration, strict=True)}

    def summary(self, column: Column, counts: Counts) -> str:
        return f"{column.width:,} entries"

    def per_class(self, column: Column, counts: Counts) -> Iterator[Self]:
        if (concentration := self._estimate(column, counts)) is not None:
            yield from (replace(self, concentration=own) for own in concentration.T.tolist())

    def draw(
        self, column: Column, counts: Counts, sizes: Sequence[int], rng: np.random.Generator
    ) -> list[Any]:
        mean_logs = self._mean_logs(column, counts)
        if (drawn := super().draw(column, counts, sizes, rng)) or mean_logs is None:
            return drawn
        return [np.tile(np.exp(mean_logs[:, -1]), (size, 1)) for size in sizes]

    def _log_densities(self, values: Values) -> Floats:
        concentration, measure = np.array(self.concentration), _proportions(values.column)
        check_width(values, len(concentration))
        cells, inside = values.cells.toarray(), measure.present(values.batch)
        shares = cells[inside] / cells[inside].sum(axis=1, keepdims=True)
        logs = np.full(len(cells), -np.inf)
        logs[inside] = np.log(shares) @ (concentration - 1) + _log_normaliser(concentration)
        return logs

    def _draws(self, n: int, rng: np.random.Generator) -> Floats:
        # A small concentration can round a share to 0, which the support leaves out.
        return rng.dirichlet(np.array(self.concentration), n).clip(np.finfo(float).tiny)
