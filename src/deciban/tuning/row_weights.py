"""Row weights so uneven that a few rows would decide everything."""

from dataclasses import replace

import numpy as np

from deciban.kernels.arrays import Floats
from deciban.tables import Notes
from deciban.tuning.rows import Rows

#: Weights are trimmed if they leave under this share of the rows, and under this many.
_LEAST_SHARE, _ENOUGH_ROWS = 0.2, 2000


def effective_rows(rows: Rows, weights: Floats) -> float:
    """Kish's number of equal rows that would tell as much, summed over the classes."""
    each = weights / weights.max()
    sums, squares = (np.bincount(rows.codes, x) for x in (each, each**2 / rows.copies))
    return float((sums[squares > 0] ** 2 / squares[squares > 0]).sum())


def trimmed(rows: Rows, notes: Notes) -> Rows:
    """The rows, worth only their effective number, and with wild weights capped for the loss.

    A weight is judged against the median of its class, since weighing a whole class is deliberate.
    """
    if np.ptp(each := rows.weights / rows.copies) == 0:
        return rows
    n_rows, n_effective = float(rows.copies.sum()), effective_rows(rows, rows.weights)
    if n_effective < min(_LEAST_SHARE * n_rows, _ENOUGH_ROWS):
        notes.add(
            f"The weights are so uneven that the {n_rows:,.0f} rows tell only as much as about "
            f"{n_effective:,.0f} equal ones. The counts keep them, but tuning capped the largest. "
            "Check the weights, or cap them yourself."
        )
        order, sizes = np.lexsort((each, rows.codes)), np.bincount(rows.codes)
        medians = each[order[np.cumsum(sizes) - sizes // 2 - 1]]
        relative = each / medians[rows.codes]
        kept = np.minimum(np.average(relative, weights=rows.copies) / relative, 1)
        rows = replace(rows, weights=rows.weights * kept, kept=kept)
    return replace(rows, efficiency=rows.efficiency * effective_rows(rows, rows.weights) / n_rows)
