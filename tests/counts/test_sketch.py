import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from deciban.counts import Bins, SketchOf
from deciban.counts.sketch import MOST_KEYS
from deciban.tables import Batch


def batch(values):
    return Batch(len(values), {"x": np.array(values, float)})


def sketch(values):
    return SketchOf("x").count(batch(values), np.zeros(len(values), np.int32), 1)


@given(st.integers(0, 2**32 - 1), st.sampled_from([1e-300, 1, 1e300]))
def test_the_sketch_is_the_same_however_the_rows_are_split(seed, unit):
    rng = np.random.default_rng(seed)
    values = rng.standard_cauchy(3000) * unit / 1e5
    whole, merged = sketch(values), sketch([])
    for part in np.split(rng.permutation(values), np.sort(rng.integers(0, 3000, 4))):
        merged = merged.plus(sketch(part))
    assert MOST_KEYS / 2 < len(whole.keys) <= MOST_KEYS
    assert (merged.shift, merged.keys.tolist()) == (whole.shift, whole.keys.tolist())
    assert (merged.table == whole.table).all()
    edges = whole.edges(16)
    slots = Bins("x", tuple(edges.tolist())).slots(batch(values))
    assert (np.bincount(slots) == whole.binned(edges)[:, 0]).all()


def test_few_values_are_kept_exactly():
    found = sketch([3, -0.0, 0.0, -2.5, 3, np.nan])
    assert found.lows.tolist() == found.highs.tolist() == [-2.5, 0, 3]
    assert found.table[:, 0].tolist() == [1, 2, 2]


def test_a_narrow_cluster_is_resolved_beside_outliers():
    values = [*(1e9 + np.random.default_rng(0).normal(0, 1e-3, 5000)), -1e300, 0, 1e300]
    found = sketch(values)
    assert np.abs(found.binned(found.edges(10)) - 500).max() < 30


def test_a_common_value_gets_a_bin_of_its_own():
    assert {49.5, 50.5} <= set(sketch([*range(100), *[50] * 100]).edges(4))


@given(st.floats(-6e10, 2e11), st.sampled_from(["weekday", "month", "hour"]))
def test_parts_of_dates_follow_the_calendar(seconds, part):
    moment = (np.datetime64(0, "s") + int(seconds)).item()
    expected = {"weekday": moment.weekday(), "month": moment.month, "hour": moment.hour}[part]
    axis = Bins("x", tuple(np.arange(24) + 0.5), part)
    assert axis.slot(float(int(seconds))) == expected
    assert axis.slots(batch([int(seconds), np.nan])).tolist() == [expected, axis.slot(None)]
