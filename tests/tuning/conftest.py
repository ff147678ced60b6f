import datetime as dt

import numpy as np
import pytest


def _mixed_rows(n, seed=0):
    """Three classes that show in a number, a level, a flag, a weekday and some words."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(0, 3, n)
    days = 7 * rng.integers(0, 200, n) + np.where(
        rng.random(n) < 0.3, labels, rng.integers(0, 7, n)
    )
    words = rng.integers(0, 60, (n, 6)) + 10 * labels[:, None]
    rows = {
        "x": np.where(rng.random(n) < 0.1, np.nan, rng.normal(0.7 * labels)),
        "level": np.array(["r", "g", "b", None])[(rng.binomial(2, 0.3, n) + labels) % 4],
        "flag": rng.random(n) < 0.3 + 0.15 * labels,
        "day": [dt.datetime(2020, 1, 6) + dt.timedelta(days=int(day)) for day in days],
        "text": [" ".join(f"w{word}" for word in row) for row in words],
    }
    return {name: list(cells) for name, cells in rows.items()}, np.array(["a", "b", "c"])[labels]


@pytest.fixture(scope="session")
def mixed_rows():
    """mixed_rows(n, seed) gives a dict of lists and its labels."""
    return _mixed_rows


@pytest.fixture(scope="session")
def take():
    """take(rows, positions) of a dict of lists."""
    return lambda rows, positions: {name: [c[i] for i in positions] for name, c in rows.items()}


@pytest.fixture(scope="session")
def log_loss():
    def loss(model, rows, labels):
        own = np.searchsorted(model.classes_, labels)
        return -np.log(model.predict_proba(rows)[np.arange(len(labels)), own]).mean()

    return loss
