import numpy as np
import pytest
from deciban.kernels.compiled.token_scores import (
    Gain,
    drop_repeats,
    gains,
    score_counts,
    sum_lines,
    take_steps,
)

from deciban.kernels.bags import Bags, class_sums, distinct
from deciban.kernels.token_scores import ALPHAS, LEAST_SHARE, left_out_evidence


def gain_of(gain, counts, alphas):
    totals = counts.sum(axis=1, keepdims=True)
    if gain == Gain.PURITY:
        return 3 * (counts / (totals + alphas)) ** 2
    return np.log1p(counts / (alphas + (totals - counts).clip(0) * (gain == Gain.COMPLEMENT)))


def oracle(bags, labels, amounts, table, centre, scale, size):
    evidence, lengths = [], []
    for row, label in enumerate(labels):
        _, ids, values = bags.part(row, row + 1).items()
        counts, totals = table[ids] / scale, table.sum(axis=0)
        counts[:, label] = (counts[:, label] - amounts[row] * values / scale).clip(0)
        totals[label] -= amounts[row] * values.sum()
        shares = (totals / totals.sum()).clip(LEAST_SHARE, 1 - LEAST_SHARE)
        values = values * (counts.sum(axis=1) > 1e-12)
        scores = [
            gain_of(Gain.LOG, counts, ALPHAS["sharp"] * shares * len(shares)),
            gain_of(Gain.LOG, counts, ALPHAS["smooth"] * shares * len(shares)),
            gain_of(Gain.COMPLEMENT, counts, ALPHAS["complement"]) + np.log1p(-shares),
            gain_of(Gain.PURITY, counts, ALPHAS["purity"]),
        ]
        sums, divisor = values @ np.array(scores), (size * max(values.sum(), 1)) ** 0.5
        evidence.append((sums - (sums @ centre)[:, None]) / divisor)
        lengths.append(values.sum() / divisor)
    return np.moveaxis(evidence, 0, 2), np.array(lengths)


@pytest.mark.parametrize("valued", [False, True])
@pytest.mark.parametrize(("n_classes", "n_shapes"), [(2, 2), (2, 4), (3, 4), (9, 2), (21, 4)])
def test_fuzz_of_left_out_evidence_with_empty_and_very_long_rows(n_classes, n_shapes, valued):
    rng = np.random.default_rng(0)
    lengths = np.array([0, 9000, *rng.integers(0, 30, 100), 0])
    starts = np.append(0, np.cumsum(lengths))
    bags = distinct(Bags(starts, rng.integers(0, 9000, starts[-1]).astype(np.int32), 9000))
    if valued:
        bags = Bags(bags.starts, bags.ids, 9000, rng.choice([0, 0.5, 1, 3], len(bags.ids)))
    labels, amounts = rng.integers(0, n_classes, len(lengths)), rng.uniform(0.1, 1, len(lengths))
    table, centre = class_sums(bags, labels, n_classes, amounts), rng.dirichlet([1] * n_classes)
    table[:4000] += rng.random((4000, n_classes)) * 1e9
    found = np.empty((n_shapes, n_classes, len(labels)), "f4"), np.empty(len(labels), "f4")
    left_out_evidence(bags, labels, amounts, (table, table.sum(axis=0), centre), 0.3, 2.0, found)
    evidence, length = oracle(bags, labels, amounts, table, centre, 0.3, 2.0)
    assert np.allclose(found[0], evidence[:n_shapes], rtol=1e-6, atol=1e-4)
    assert np.allclose(found[1], length)
    assert 0 < 2 * length[1] ** 2 < bags.part(1, 2).items()[2].sum()


@pytest.mark.parametrize(("n_tokens", "n_classes"), [(0, 2), (1, 1), (17, 2), (100, 19)])
def test_fuzz_of_the_scores_of_counts(n_tokens, n_classes):
    rng = np.random.default_rng(0)
    shape = n_tokens, n_classes
    counts = 10 ** rng.uniform(-9, 9, shape) * rng.integers(2, size=shape)
    base, parts = rng.normal(size=n_classes), rng.uniform(0.01, 1, (3, 3, n_classes))
    expected, totals = np.tile(base, (n_tokens, 1)), counts.sum(axis=1).repeat(n_classes)
    for gain, (alphas, centre, weights) in zip(Gain, parts, strict=True):
        gained = gain_of(gain, counts, alphas)
        found = gains(gain, np.tile(alphas, n_tokens), counts.ravel(), totals)
        assert np.allclose(found, gained.ravel(), rtol=1e-14, atol=1e-14)
        assert not found[counts.ravel() == 0].any()
        expected += (gained - (gained @ centre)[:, None]) * weights
    score_counts(counts, base, np.array(list(Gain)), parts)
    assert np.allclose(counts, expected, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("share", [0, 0.02, 0.9, 1])
def test_fuzz_of_steps_against_a_dense_table(share):
    rng = np.random.default_rng(0)
    listed = np.flatnonzero(rng.random(300) < share).astype(np.int32)
    steps, dense = rng.integers(-9, 9, (len(listed), 3), np.int16), np.zeros((400, 3))
    dense[listed], ids = steps / 2, rng.integers(-1, 350, 500, np.int32)
    take_steps(listed, steps, 0.5, ids, found := np.zeros((500, 3)))
    assert np.array_equal(found, dense[ids])


@pytest.mark.parametrize("n_classes", [1, 2, 35])
@pytest.mark.parametrize("length", [0, 1, 5, 2000])
def test_fuzz_of_the_sum_of_one_text(n_classes, length):
    rng = np.random.default_rng(0)
    table = np.column_stack([rng.normal(size=(900, n_classes)), np.ones(900)])
    ids = rng.integers(-1, 900, length, np.int32)
    known = ids[ids >= 0]
    assert np.allclose(sum_lines(table, ids, 0), table[known].sum(axis=0))
    ids = ids[: drop_repeats(ids)]
    assert ids.tolist() == list(dict.fromkeys(known.tolist()))
    expected = table[ids, :-1].sum(axis=0) / max(len(ids), 1) ** 0.5
    assert np.allclose(sum_lines(table, ids, 0.5), expected)
    assert np.allclose(sum_lines(table[ids, :-1], None, 0.5), expected)
