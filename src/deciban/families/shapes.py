"""Solving the likelihood equations of the gamma, beta and Dirichlet distributions.

They are written in h(a) = log a - ψ(a), which keeps its digits where a is large, and solved by
Newton's method in 1/a, in which they are nearly straight lines.
"""

import numpy as np

from deciban.kernels.arrays import Floats

#: Beyond this shape the equations are lost in rounding, and a gamma or a beta is as good as normal.
NORMAL_SHAPE = 1e10

# From here on, four terms of a series are more exact than the difference of two functions.
_SERIES_FROM = 100.0


def _h(a: Floats) -> Floats:
    """log a - ψ(a)"""
    from scipy.special import digamma

    u = 1 / a
    series = u / 2 + u**2 / 12 - u**4 / 120 + u**6 / 252
    return np.where(a < _SERIES_FROM, np.log(a) - digamma(a), series)


def _q(a: Floats) -> Floats:
    """a·ψ'(a) - 1, which is -a·h'(a)."""
    from scipy.special import zeta

    u = 1 / a
    series = u / 2 + u**2 / 6 - u**4 / 30 + u**6 / 42
    return np.where(a < _SERIES_FROM, a * zeta(2, a) - 1, series)


def gamma_shapes(gaps: Floats) -> Floats:
    """The k with log k - ψ(k) = gap, where a gap is log(mean x) - mean(log x)."""
    u = 2 * gaps
    for _ in range(8):
        u = u - (_h(1 / u) - gaps) * u / _q(1 / u)
    return 1 / u


def _inverse_digamma(y: Floats) -> Floats:
    from scipy.special import digamma, zeta

    a = np.where(y >= -2.22, np.exp(y) + 0.5, -1 / (np.minimum(y, -2.22) + np.euler_gamma))
    for _ in range(5):
        a = a - (digamma(a) - y) / zeta(2, a)
    return a


def shortfalls(logs: Floats) -> Floats:
    """1 - Σ exp(logs) down each column, exact even where one share is nearly the whole."""
    ordered = np.sort(logs, axis=0)
    return np.asarray(-np.expm1(ordered[-1]) - np.exp(ordered[:-1]).sum(axis=0))


def concentrations(mean_logs: Floats) -> Floats:
    """The a with ψ(a) - ψ(Σa) = mean log share: (entries, classes). Each class must vary.

    A guess at the sum gives each a. It is right when the shares a / Σa fall short of one by 0.
    """
    total = (len(mean_logs) - 1) / (2 * shortfalls(mean_logs))
    for _ in range(100):
        a = _inverse_digamma(np.log(total) - _h(total) + mean_logs)
        log_shares = mean_logs + _h(a) - _h(total)
        slope = (np.exp(log_shares) * (_q(a) - _q(total)) / (1 + _q(a))).sum(axis=0)
        step = shortfalls(log_shares) / slope
        if (np.abs(step) < 1e-13 * np.maximum(a.min(axis=0), 1)).all():
            break
        total = total / np.maximum(1 + step, 0.1)
    return np.asarray(np.exp(log_shares) * total)
