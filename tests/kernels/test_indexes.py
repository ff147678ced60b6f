import pickle
import random

import numpy as np
import pyarrow as pa

from deciban.kernels.indexes import PairIndex, WordIndex


def test_fuzz_of_words_against_a_dict():
    """AddressSanitizer watches this in CI."""
    rng = random.Random(0)
    for _ in range(60):
        index, numbers = WordIndex(), {}
        for _ in range(25):
            lengths = rng.choices([0, 1, 2, 7, 8, 9, 16, 17, 300], k=rng.choice([0, 1, 5, 200]))
            words = ["".join(rng.choices("a\0é\ud800", [30, 3, 1, 0.1], k=n)) for n in lengths]
            known = [numbers.get(word, -1) for word in words]
            assert index.ids(WordIndex(words), grow=False).tolist() == index.few_ids(words) == known
            expected = [numbers.setdefault(word, len(numbers)) for word in words]
            assert index.ids(WordIndex(words), grow=True).tolist() == expected
            index = rng.choice([index, index.copy(), pickle.loads(pickle.dumps(index))])
        assert index.words == list(numbers)


def test_fuzz_of_arrow_buffers_against_a_dict():
    rng = random.Random(0)
    for _ in range(500):
        cells = [bytes(rng.choices(b"a\0", k=rng.randrange(20))) for _ in range(rng.randrange(40))]
        data = np.frombuffer(b"".join(cells), np.uint8).copy()
        offsets = np.cumsum([0, *map(len, cells)], dtype=rng.choice([np.int32, np.int64]))
        index, ids, numbers = WordIndex(), np.empty(len(cells), np.int32), {}
        index.learn(data, offsets, ids)
        assert ids.tolist() == [numbers.setdefault(cell.decode(), len(numbers)) for cell in cells]
        assert index.strings(pa.string()).to_pylist() == list(numbers)


def test_a_copy_grows_apart():
    index = WordIndex(["a", "b"])
    twin = index.copy()
    assert twin.ids(WordIndex(["c", "b"]), grow=True).tolist() == [2, 1]
    assert (index.words, twin.words, index.few_ids("c")) == (["a", "b"], ["a", "b", "c"], [-1])


def test_fuzz_of_pairs_against_a_dict():
    rng, index, numbers = np.random.default_rng(0), PairIndex(), {}
    for size in [0, 1, 3, 30, 30_000, 5, 300]:
        left, right = rng.integers(-1, 250, (2, size))
        pairs = list(zip(left.tolist(), right.tolist(), strict=True))
        known = [numbers.get(pair, -1) for pair in pairs]
        assert index.ids(left, right, grow=False).tolist() == index.few_ids(left, right) == known
        expected = [-1 if min(p) < 0 else numbers.setdefault(p, len(numbers)) for p in pairs]
        assert index.ids(left, right, grow=True).tolist() == expected
        index = index.copy() if size % 2 else pickle.loads(pickle.dumps(index))
    assert list(zip(*index.pairs(), strict=True)) == list(numbers)
