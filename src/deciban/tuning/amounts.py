"""Preparing a target of amounts: taming wild ones, and finding the trends that go on."""

import numpy as np

from deciban.kernels.arrays import Floats
from deciban.model.distributions import Trend
from deciban.tables import Batch, Column
from deciban.tuning.binning import Factor, Values

#: An amount is wild if it is among this share at an end, and so many times as far from the median
#: as the next one.
_FEW, _WILD = 0.01, 4.0
#: A trend is followed if it is this many standard errors from level.
_CLEAR = 4.0
_MOST_COLUMNS, _MOST_LEVELS, _MOST_ROWS, _ROWS_PER_SLOPE = 40, 8, 5000, 10
_NO_END = 1e300


def tamed(amounts: Floats) -> Floats:
    """The amounts, with those that are wild brought in to the furthest that is not.

    >>> float(tamed(np.array([*range(100), 5000.0])).max())
    99.0
    """
    middle = np.median(amounts)
    # What the rest spread over keeps the one rare value of a lopsided target from being wild.
    spread = np.ptp(np.quantile(amounts, [_FEW, 1 - _FEW], method="nearest")) / 2
    for sign in (-1, 1) if len(amounts) > 20 else ():
        far = np.sort(sign * (amounts - middle))[::-1][: int(_FEW * len(amounts)) + 2]
        inner = np.maximum(far[1:], spread)
        if len(leaps := np.flatnonzero((far[:-1] > _WILD * inner) & (inner > 0))):
            amounts = sign * np.minimum(sign * amounts, sign * middle + far[leaps[-1] + 1])
    return amounts


def fit_trends(batch: Batch, columns: list[Column]) -> tuple[Trend, ...]:
    """The slopes at either end of each number, from one linear regression on all the columns.

    Each number has a line below its median and one above, since an end may bend away.
    """
    names = [c.name for c in columns if c.traits.continuous and not c.traits.period]
    values = {name: Values.of(batch, name) for name in names}
    batch = batch.take(slice(None, None, batch.n_rows // _MOST_ROWS + 1))
    y, lines, ends = tamed(batch.truth), list[Floats](), list[tuple[str, float, float]]()
    for name, own in values.items():
        if len(own.values) > 2:
            (low, high), middle = own.span(), own.quantile(0.5)
            x = np.nan_to_num(batch.numbers(name) - middle)
            lines += [x.clip(max=0), x.clip(min=0)]
            ends += [(name, low, _NO_END), (name, -_NO_END, high)]
    if not lines or not np.ptp(y):
        return ()
    others = [c for c in columns if c.stored == "levels" or c.traits.binary][:_MOST_COLUMNS]
    for column in others:
        slots = Factor(column).axis(batch, 2, _MOST_LEVELS).slots(batch)
        lines += [1.0 * (slots == slot) for slot in np.unique(slots)[1:]]
    if len(y) < _ROWS_PER_SLOPE * len(ends) or len(y) < 2 * len(lines):
        return ()
    with np.errstate(all="ignore"):
        scales, y = np.std(lines, axis=1), y - y.mean()
        x = (lines - np.mean(lines, axis=1, keepdims=True)) / scales[:, None]
        x[~np.isfinite(x)] = 0.0
        pulls = np.linalg.solve(x @ x.T + 1e-3 * np.eye(len(x)), x)
        slopes = pulls @ y
        # The sandwich estimate, as amounts often spread more widely at one end.
        errors = np.linalg.norm(pulls * (y - slopes @ x), axis=1)
    clear = np.flatnonzero((np.abs(slopes) > _CLEAR * errors)[: len(ends)])
    return tuple(Trend(*ends[at], float(slopes[at] / scales[at])) for at in clear)
