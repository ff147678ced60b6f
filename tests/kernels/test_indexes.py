import pickle
import random

import numpy as np
import pyarrow as pa
import pytest

from deciban.counts import Saved, Vocabulary
from deciban.kernels.indexes import RunIndex, WordIndex, WordList


def test_fuzz_of_words_against_a_dict():
    """AddressSanitizer watches this in CI."""
    rng = random.Random(0)
    for _ in range(60):
        index, numbers = WordIndex(), {}
        for _ in range(25):
            lengths = rng.choices([0, 1, 2, 7, 8, 9, 16, 17, 300], k=rng.choice([0, 1, 5, 200]))
            words = ["".join(rng.choices("a\0é\ud800", [30, 3, 1, 0.1], k=n)) for n in lengths]
            known = [numbers.get(word, -1) for word in words]
            assert index.ids(WordList(words), grow=False).tolist() == known
            expected = [numbers.setdefault(word, len(numbers)) for word in words]
            assert index.ids(WordList(words), grow=True).tolist() == expected
            index = rng.choice([index.fork(0), index.copy(), pickle.loads(pickle.dumps(index))])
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
    assert (index.words, twin.words, index.ids(twin, grow=False).tolist()[2:]) == (
        ["a", "b"],
        ["a", "b", "c"],
        [-1],
    )


def test_a_fork_grows_apart_and_lists_all_its_words():
    index = WordIndex(words := list(map(str, range(100))))
    fork = index.fork(2)
    assert fork.ids(WordList(["c", "7"]), grow=True).tolist() == [100, 7]
    assert index.words == words
    assert fork.words == fork.strings(pa.string()).to_pylist() == [*words, "c"]
    assert index.ids(fork).tolist() == [*range(100), -1]


def runs_in(words, starts, order):
    """The run at each word, or None where it is unknown or cut short."""
    ends = starts[1:].repeat(np.diff(starts)).tolist()
    found = [tuple(words[at : min(at + order, end)].tolist()) for at, end in enumerate(ends)]
    return [run if len(run) == order and min(run) >= 0 else None for run in found]


@pytest.mark.parametrize("largest", [99, 2**31 - 1])
@pytest.mark.parametrize("order", [2, 3, 5, 9])
def test_fuzz_of_runs_against_a_dict(order, largest):
    rng, index, numbers = np.random.default_rng(0), RunIndex(), {}
    choices = np.array([-1, largest, *range(round(30_000 ** (1 / order)))], np.int32)
    for size in [0, 1, 3, 30, 30_000, 5, 300, 0, 257]:
        words = rng.choice(choices, size)
        starts = np.sort([0, size, *rng.integers(0, size + 1, size // 9)])
        runs, given = runs_in(words, starts, order), (words, order, starts, 1)
        assert index.run_ids(*given, False).tolist() == [numbers.get(x, -1) for x in runs]
        expected = [numbers.setdefault(run, len(numbers)) if run else -1 for run in runs]
        index = index.fork(size)
        assert index.run_ids(*given, True).tolist() == expected
    listed = index.runs(order, slice(None))
    assert list(map(tuple, listed.tolist())) == list(numbers)
    assert index.run_ids(listed.ravel(), order, None, order, False).tolist() == [*numbers.values()]


@pytest.mark.parametrize(("order", "n_words"), [(2, 400), (3, 60), (9, 400)])
def test_a_restored_vocabulary_answers_alike_before_and_after_it_has_an_index(order, n_words):
    rng, words = np.random.default_rng(0), [f"{i:03}" for i in range(n_words)]
    text, first = rng.integers(n_words, size=60_000), Vocabulary(words, order)
    first.sequence_ids(text, grow=True)
    arrays, listed = first.dump(np.arange(len(first)))
    found = Vocabulary.restore(Saved(arrays), order)
    for size in [0, 1, 40, 60_000, 40]:
        some = np.where(rng.random(size) < 0.1, rng.integers(-1, 9, size), text[:size])
        given = some, np.array([0, size // 2, size])
        assert np.array_equal(
            np.append(listed, -1)[found.sequence_ids(*given)], first.sequence_ids(*given)
        )
        assert len(found) == len(first)
