"""How far two samples lie apart, and how likely that is by chance."""

from dataclasses import dataclass

import numpy as np

from deciban.kernels.arrays import Floats


@dataclass(frozen=True)
class Shift:
    """A population stability index, the p-value of no shift, and the shift in words.

    `surging` are the levels or words that have become many times as common, beyond chance.
    """

    psi: float = 0.0
    p_value: float = 1.0
    finding: str = ""
    surging: tuple[str, ...] = ()
    unknown: float | None = None


def between(before: Floats, after: Floats) -> tuple[float, float]:
    """The index between counts in the same slots, less what chance gives, and a G-test's p-value.

    >>> round(between(np.array([5e5, 5e5]), np.array([2e5, 8e5]))[0], 3)  # 0.3 · ln 4
    0.416
    """
    from scipy.special import chdtrc, xlogy

    table = np.array([before, after])[:, before + after > 0]
    sizes, freedom = table.sum(axis=1, keepdims=True), table.shape[1] - 1
    if freedom < 1 or not sizes.all():
        return 0.0, 1.0
    # Half a row of the smaller sample keeps an empty slot finite.
    old, new = table / sizes + 0.5 / max(sizes.min(), 1)
    psi = (new - old) @ np.log(new / old) - freedom * (1 / sizes).sum()
    expected = sizes * table.sum(axis=0) / sizes.sum()
    g = 2 * xlogy(table, table / expected).sum()
    return max(float(psi), 0.0), float(chdtrc(freedom, max(g, 0.0)))


def share(value: float) -> str:
    """
    >>> share(0.256), share(0.004), share(0.0001), share(0)
    ('26%', '0.4%', 'under 0.1%', '0%')
    """
    if 0 < value < 0.001:
        return "under 0.1%"
    return f"{value:.1%}" if 0 < value < 0.02 or 0.98 < value < 0.9995 else f"{value:.0%}"
