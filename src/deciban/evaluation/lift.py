"""What calling the likeliest rows first would find: lift and gains, band by band."""

from dataclasses import dataclass

import numpy as np

from deciban.evaluation import metrics
from deciban.evaluation.predictions import Predictions


@dataclass(frozen=True)
class Band:
    """One of equal bands of rows, in order of the falling probability of the positive class.

    `rate` is the share of its rows that are positive, and `lift` that over the rate of all rows.
    With the bands above it, it makes up the `top` share of the rows, which hold the share `gain`
    of the positives: `cumulative_lift` times as many as chance would give.
    """

    top: float
    min_probability: float
    rows: float
    positives: float
    rate: float
    lift: float
    gain: float
    cumulative_lift: float


def lift_table(found: Predictions, n_bands: int) -> list[Band]:
    """Rows of equal probability that straddle two bands are shared between them."""
    curve = metrics.gains(*found.positive_rows(), found.weights)
    tops, size = np.arange(1, n_bands + 1) / n_bands, curve.rows[-1] / n_bands
    reached = np.interp(tops * curve.rows[-1], np.r_[0, curve.rows], np.r_[0, curve.hits])
    lowest = curve.scores[curve.rows.searchsorted(tops * curve.rows[-1] * (1 - 1e-12))]
    positives, gain = np.diff(reached, prepend=0), reached / curve.hits[-1]
    rate, sizes = positives / size, np.full(n_bands, size)
    columns = tops, lowest, sizes, positives, rate, rate / curve.precision[-1], gain, gain / tops
    return [Band(*values) for values in np.column_stack(columns).tolist()]
