"""A pair's item holds only what its columns do not say apart."""

import numpy as np
import pytest
from scipy.special import expit

from deciban import TunedNaiveBayes
from deciban.counts import Levels
from deciban.forms import Lookup
from deciban.forms.lookup import with_own_effects
from deciban.tuning import trust


def test_a_table_splits_into_own_effects_and_the_rest():
    axes = Levels("a", ("p", "q")), Levels("b", ("r", "s"))
    table, rows = np.zeros((2, 4, 4, 1))
    # ±2 for a, ±1 for b and ±0.5 for their product, around 3.
    table[:2, :2, 0], rows[:2, :2] = [[6.5, 3.5], [1.5, 0.5]], 10
    a, b, both = with_own_effects([Lookup(axes, table.reshape(16, 1), rows.reshape(16, 1))])
    assert a.table.ravel() == pytest.approx([5, 1, 0, 0], abs=1e-4)
    assert b.table.ravel() == pytest.approx([1, -1, 0, 0], abs=1e-4)
    assert both.table[[0, 1, 4, 5], 0] == pytest.approx([0.5, -0.5, -0.5, 0.5], abs=1e-4)


def test_the_columns_that_do_the_work_get_the_credit():
    rng = np.random.default_rng(0)
    rows = {name: rng.choice(["p", "q"], 6000) for name in ("strong", "weak", "idle")}
    rows["size"] = rng.uniform(-1, 1, 6000)
    strong, weak = (np.where(rows[name] == "p", 1, -1) for name in ("strong", "weak"))
    odds = 1.5 * strong + 0.6 * strong * weak + 1.5 * rows["size"]
    model = TunedNaiveBayes().fit(rows, rng.random(6000) < expit(odds))
    ranked = {found.column: found.decibans for found in model.rank_columns()}
    assert list(ranked)[:3] == ["strong", "size", "strong × weak"]
    assert abs(ranked["idle"]) < 0.05
    assert not any(t.cells and "idle" in t.columns for t in trust(model.model_))
    why = model.explain({"strong": "p", "weak": "q", "idle": "new", "size": 0}, True)
    items = {item.column: item.decibans for item in why.evidence}
    assert why.prior + sum(items.values()) == pytest.approx(why.total)
    why = model.explain({"strong": "p", "weak": "q", "idle": "p", "size": 0}, True)
    items = {item.column: item.decibans / 4.343 for item in why.evidence}
    assert (items["strong"], items["strong × weak"]) == pytest.approx((1.5, -0.6), abs=0.25)
