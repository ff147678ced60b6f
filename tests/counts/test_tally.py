import pickle
import tracemalloc
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deciban import NaiveBayes, TunedNaiveBayes
from deciban.counts import Saved, TokensOf, entries, tally
from deciban.tables import Batch

N_CLASSES = 16


def count(measure, rows):
    batch = Batch(len(rows), {"t": pa.array([text for text, _ in rows], pa.large_string())})
    return measure.count(batch, np.array([label for _, label in rows], np.int32), N_CLASSES)


def id_of(vocabulary, token):
    return vocabulary.sequence_ids(vocabulary.word_ids(token.split()))[0]


def assert_holds(found, rows, order):
    expected = Counter(
        (" ".join(run), label)
        for text, label in rows
        for run in zip(*(text.split()[k:] for k in range(order)), strict=False)
    )
    held, tokens = found.entries(), sorted({token for token, _ in expected})
    keys = zip(found.vocabulary.spell(held.items), held.classes.tolist(), strict=True)
    assert dict(zip(keys, held.counts.tolist(), strict=True)) == expected
    ids = np.array([id_of(found.vocabulary, token) for token in tokens], np.int32)
    table = [[expected[token, label] for label in range(N_CLASSES)] for token in tokens]
    assert found.take(ids).tolist() == found.entries(ids).dense(len(ids)).tolist() == table
    assert found.totals.tolist() == found.table.sum(axis=0).tolist()
    assert found.n_seen == len(tokens)
    assert np.flatnonzero(found.seen()).tolist() == sorted(ids.tolist())


@pytest.mark.parametrize("sparse", [False, True])
@settings(max_examples=10)
@given(st.integers(0, 2**31), st.integers(1, 3))
def test_every_version_keeps_its_counts_through_small_and_large_changes(sparse, seed, order):
    rng, measure = np.random.default_rng(seed), TokensOf("t", order=order)

    def draw(n):
        texts = [" ".join(f"w{i}" for i in rng.zipf(1.2, rng.integers(1, 6))) for _ in range(n)]
        return list(zip(texts, rng.integers(0, N_CLASSES, n).tolist(), strict=True))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tally, "_CHEAP_TO_COPY", 0)
        patch.setattr(entries, "_FEW_COUNTS", 0)
        patch.setattr(entries, "_FEW_CLASSES", 0 if sparse else N_CLASSES)
        rows = draw(100)
        versions = [(count(measure, rows), rows)]
        assert versions[0][0].is_sparse == sparse
        for n in rng.choice([1, 1, 2, 40], 8):
            last, rows = versions[-rng.integers(1, min(len(versions), 2) + 1)]
            if rng.random() < 0.6:
                more = draw(n)
                versions.append((last.plus(count(measure, more)), rows + more))
            else:
                versions.append((last.minus(count(measure, rows[-n:])), rows[:-n]))
        (first, ours), (last, theirs) = versions[0], versions[-1]
        versions.append((first.plus(last), ours + theirs))
        versions.append((pickle.loads(pickle.dumps(last)), theirs))
        versions.append((measure.restore(Saved(last.dump()), N_CLASSES), theirs))
    for found, rows in versions:
        assert_holds(found, rows, order)


@pytest.mark.parametrize("estimator", [NaiveBayes, TunedNaiveBayes])
def test_a_small_update_copies_nothing_large(estimator):
    texts = [
        " ".join(["ab"[i % 2], *(f"w{j}" for j in range(i, 200_000, 100))]) for i in range(100)
    ]
    model = estimator(columns="text").fit({"t": [t[:30] for t in texts]}, list("ab" * 50))
    model.partial_fit({"t": texts}, list("ab" * 50))

    def learn_and_forget(word):
        row = {"t": [f"a w1 {word}"]}
        model.partial_fit(row, ["a"]).predict_proba(row)
        model.forget(row, ["a"]).predict_proba_one({"t": word})

    learn_and_forget("first")
    tracemalloc.start()
    learn_and_forget("second")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200_000  # One byte for each word.
