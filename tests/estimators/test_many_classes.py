"""Sparse counts give the answers of dense ones, in memory that follows the counts."""

import pickle
import tracemalloc

import numpy as np
import pyarrow as pa
import pytest

from deciban import NaiveBayes, TunedNaiveBayes, evaluate, load
from deciban.counts import entries
from deciban.estimators import base
from deciban.families import Bernoulli, Complement, Multinomial
from deciban.tables import Batch, Coded, Column, Notes
from deciban.tuning import growth, weighing
from deciban.views import tokens


def texts(n_rows, n_classes, seed=0):
    """Each class favours four words, and the others follow Zipf's law."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(n_rows) % n_classes
    own = 100 + (3 * labels[:, None] + rng.integers(0, 4, (n_rows, 6)))
    words = np.where(rng.random(own.shape) < 0.4, own, rng.zipf(1.3, own.shape) % 5000)
    return {"t": [" ".join(f"w{i}" for i in row) for row in words], "y": [f"c{c}" for c in labels]}


def is_sparse(model):
    tallies = [*model.model_.counts.statistics.values()][model.model_.weights is not None :]
    tallies = [*model.model_.counts.statistics.values()][model.model_.weights is not None :]
    return all(found.is_sparse for found in tallies)


MODELS = {
    "multinomial": NaiveBayes(columns="text", ngrams=2),
    "unsmoothed": NaiveBayes(columns="text", alpha=0),
    "min_count": NaiveBayes(columns=Multinomial(min_count=2, binary=True)),
    "own alphas": NaiveBayes(columns=Multinomial(alpha={"w1": 5})),
    "complement": NaiveBayes(columns=Complement()),
    "bernoulli": NaiveBayes(columns=Bernoulli()),
    "levels": NaiveBayes(columns="category"),
    "tuned": TunedNaiveBayes(columns="text"),
}


@pytest.mark.filterwarnings("ignore::deciban.DecibanWarning")
@pytest.mark.parametrize("name", MODELS)
def test_sparse_counts_give_the_answers_of_dense_ones(name, monkeypatch, tmp_path):
    rows, more, new = texts(400, 40), texts(9, 45, seed=1), texts(30, 40, seed=2)
    more["y"][0] = "a new one"
    new["t"][:3] = [None, "unknown", more["t"][0]]

    def answers():
        model = MODELS[name].snapshot().fit(rows, "y")
        found = [model.predict_proba(new), model.partial_fit(more).predict_proba(new)]
        model.save(tmp_path / "model")
        model = pickle.loads(pickle.dumps(load(tmp_path / "model").forget(more)))
        found += [model.predict_proba(new), model.merge(model).predict_proba(new)]
        found.append(list(model.predict_proba_one({"t": new["t"][5]}).values()))
        found.append(model.explain_rows(new, label="c1", against="c2")["decibans"].to_numpy())
        return is_sparse(model), found

    was_sparse, expected = answers()
    monkeypatch.setattr(entries, "_FEW_COUNTS", 0)
    monkeypatch.setattr(tokens, "_COUNTS_AT_ONCE", 50_000)
    monkeypatch.setattr(base, "_SCORES_AT_ONCE", 500)
    now_sparse, found = answers()
    assert now_sparse and not was_sparse
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("family", [Multinomial, Complement, Bernoulli])
def test_memory_follows_the_counts(family, tmp_path):
    rows = texts(4000, 2000)
    NaiveBayes(columns=family).fit(texts(400, 400), "y").predict(texts(9, 9))  # For its imports.
    tracemalloc.start()
    model = NaiveBayes(columns=family(ngrams=2), n_jobs=1).fit(rows, "y")
    model.partial_fit(texts(50, 2100, seed=1)).save(tmp_path / "model")
    load(tmp_path / "model").predict(texts(100, 100))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    dense = sum(8 * found.size * 2000 for found in model.model_.counts.statistics.values())
    assert peak < dense / 4


def test_equal_models_give_equal_files_however_they_were_counted(tmp_path):
    rows = texts(1200, 600)
    whole = NaiveBayes(columns="text").fit(rows, "y")
    parts = whole.blank()
    for first in range(0, 1200, 100):
        parts.partial_fit({name: cells[first : first + 100] for name, cells in rows.items()})
    whole.save(tmp_path / "whole")
    parts.save(tmp_path / "parts")
    assert is_sparse(whole) and is_sparse(parts)
    assert (tmp_path / "whole").read_bytes() == (tmp_path / "parts").read_bytes()


def test_common_weights_are_calibrated_where_each_class_cannot_have_its_own(monkeypatch):
    rows, new = texts(1500, 150), texts(1500, 150, seed=1)
    # Where classes share their weights, words get none of their own.
    own = evaluate(TunedNaiveBayes(columns="text", word_weights=False).fit(rows, "y"), new, "y")
    monkeypatch.setattr(weighing, "EVIDENCE_BYTES", 4 << 20)
    model = TunedNaiveBayes(columns="text").fit(rows, "y")
    assert not np.ptp(model.model_.view_weights, axis=0).any()
    common = evaluate(model, new, "y")
    assert common.log_loss < own.log_loss + 0.03
    assert abs(model.predict_proba(new).max(axis=1).mean() - common.accuracy) < 0.04


def test_the_size_of_ngrams_is_foreseen_beyond_32_bits(monkeypatch):
    # 40,000 bigrams in 10,000 classes are 3.2 GB if they are kept densely.
    monkeypatch.setattr(entries, "_FEW_CLASSES", 10_000)
    cells = pa.array([f"a{i} b{i} c{i} d{i} e{i}" for i in range(10_000)], pa.large_string())
    labels = Coded(np.arange(10_000, dtype=np.int32), list(range(10_000)))
    batch, notes = Batch(10_000, {"t": cells}, labels), Notes()
    assert growth.affordable_order(Column("t", "text"), batch, 1.0, 2, notes) == 1
    assert "about 3.0 GB" in notes.messages()[0]
    monkeypatch.undo()
    assert growth.affordable_order(Column("t", "text"), batch, 1.0, 2, Notes()) == 2
