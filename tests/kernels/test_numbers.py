from fractions import Fraction
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from deciban.counts.moments import moments
from deciban.kernels.scores import add_parabolas, parabola_one, softmax, softmax_one, sum_one

seeds = st.integers(0, 2**32 - 1)
layouts = st.sampled_from([lambda matrix: matrix.T, lambda matrix: list(matrix.T)])


def exact(x, weights):
    pairs = [(Fraction(v), Fraction(w)) for v, w in zip(x, weights, strict=True) if np.isfinite(v)]
    return [sum(w * v**power for v, w in pairs) for power in range(3)]


def centred(n, total, squares):
    return squares - total**2 / n if n else 0


@given(seeds, layouts, st.sampled_from([1e-150, 1e-8, 1, 1e150]), st.booleans())
def test_sums_are_exact_or_within_their_stated_error(seed, layout, unit, weighted):
    rng = np.random.default_rng(seed)
    n, n_classes = int(rng.choice([0, 3, 700])), int(rng.choice([3, 7]))
    matrix = (rng.normal(size=(n, 3)) + np.array([0, 1e9, 5])) * unit
    matrix[rng.random(n) < 0.1, 2] = rng.choice([np.nan, np.inf, 1e9 * unit])
    labels = rng.integers(0, 2, n).astype(np.int32)
    weights = rng.random(n) + 0.1 if weighted else np.ones(n)
    given = layout(np.tile(matrix, 4)), labels, n_classes, weights if weighted else None
    small = moments(*given)
    with mock.patch("deciban.counts.moments._EXACT_CELLS", -np.inf):
        large = moments(*given)
    # The first of these is in a whole block of columns, and the others are in what is left.
    for x, whole, kernel in zip(
        matrix.T, small[6::4] + small[-1:], large[6::4] + large[-1:], strict=True
    ):
        for c in range(3):
            truth = exact(x[labels == c], weights[labels == c])
            assert list(whole.powers[:, c]) == truth
            assert abs(centred(*kernel.powers[:, c]) - centred(*truth)) <= kernel.error[c]
            assert float(kernel.powers[1, c]) == pytest.approx(float(truth[1]), rel=1e-9, abs=0)


@given(st.lists(st.tuples(st.floats(), st.floats(0, 1e308)), max_size=9), st.booleans())
def test_any_floats_are_summed_exactly(pairs, weighted):
    x, weights = np.array(pairs).reshape(-1, 2).T
    (found,) = moments([x], np.zeros(len(x), int), 1, weights if weighted else None)
    assert list(found.powers[:, 0]) == exact(x, weights if weighted else np.ones(len(x)))


def test_the_digits_of_many_rows_do_not_overflow(monkeypatch):
    monkeypatch.setattr("deciban.counts.moments._EXACT_CELLS", np.inf)
    x = np.full(n := 2**20 + 5, np.nextafter(2.0**-2, 0))
    (found,) = moments([-x], np.zeros(n, int), 1, x)
    assert list(found.powers[:, 0]) == [n * term for term in exact(-x[:1], x[:1])]


def parabolas(matrix, shapes):
    d = np.where(np.isfinite(matrix), matrix, np.nan)[..., None] - shapes[:, 0]
    return np.nansum(shapes[:, 1] + shapes[:, 2] * d - (shapes[:, 3] * d) ** 2, axis=1)


@given(seeds, layouts, st.integers(1, 9), st.integers(1, 11))
def test_parabolas_follow_their_formula(seed, layout, n_classes, n_columns):
    rng = np.random.default_rng(seed)
    matrix = rng.normal(size=(rng.integers(0, 300), n_columns)) + 1e9
    matrix[rng.random(matrix.shape) < 0.02] = rng.choice([np.nan, np.inf])
    shapes = rng.normal(size=(n_columns, 4, n_classes))
    shapes[:, 0] += 1e9
    expected = 1 + parabolas(matrix, shapes)
    add_parabolas(layout(matrix), shapes, scores := np.ones((len(matrix), n_classes)))
    assert np.allclose(scores, expected, rtol=1e-12, atol=1e-12)


@given(seeds, st.integers(1, 11))
def test_one_row_scores_as_in_a_batch(seed, n_columns):
    rng = np.random.default_rng(seed)
    row, shapes = rng.normal(size=n_columns), rng.normal(size=(n_columns, 4, 5))
    add_parabolas(row[:, None], shapes, scores := np.zeros((1, 5)))
    terms = [parabola_one(x, shape.tobytes()) for x, shape in zip(row, shapes, strict=True)]
    assert sum_one(terms, 5) == scores[0].tolist()
    assert softmax_one(sum_one(terms, 5)) == pytest.approx(softmax(scores)[0], rel=1e-12)


@given(seeds)
def test_softmax_is_scipys(seed):
    scores = np.random.default_rng(seed).normal(size=(20, 11)) * 300 - 1e4
    scores[:, 1] = -np.inf
    assert np.allclose(softmax(scores.copy()), special.softmax(scores, axis=1), rtol=1e-12, atol=0)


@pytest.mark.parametrize("layout", [lambda matrix: matrix.T, lambda matrix: list(matrix.T)])
@pytest.mark.parametrize("wild_row", [None, 0, 4096, -1])
@pytest.mark.parametrize("unit", [1e-200, 1, 1e200])
def test_parabolas_over_many_blocks_tell_whether_all_was_finite(layout, wild_row, unit):
    rng = np.random.default_rng(0)
    matrix, shapes = (rng.normal(size=(8195, 5)) + 1e9) * unit, rng.normal(size=(5, 4, 29))
    shapes[:, 0], shapes[:, 2:] = (shapes[:, 0] + 1e9) * unit, shapes[:, 2:] / unit
    if wild_row is not None:
        matrix[wild_row, 3] = np.inf
    finite = add_parabolas(layout(matrix), shapes, scores := np.ones((len(matrix), 29)))
    assert finite == (wild_row is None)
    assert np.allclose(scores, 1 + parabolas(matrix, shapes), rtol=1e-12, atol=1e-12)
